"""The accesses that a collector takes at a time."""

import weakref
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from perfatlas.locality import _native

# Memory that malloc got back would go to the kernel, and return one page fault at a time.
LEAST_RECYCLED_BYTES = 1 << 16
MOST_SPARE_BUFFERS = 64
_spare_buffers: dict[int, deque[bytearray]] = defaultdict(lambda: deque(maxlen=MOST_SPARE_BUFFERS))


def recycled_array(length: int, kind: DTypeLike) -> NDArray[Any]:
    """Make an array with any contents, whose memory serves another once the array and its views are gone."""
    size = length * np.dtype(kind).itemsize
    if size < LEAST_RECYCLED_BYTES:
        return np.empty(length, kind)
    capacity = 1 << (size - 1).bit_length()
    spare = _spare_buffers[capacity]
    try:
        buffer = spare.pop()
    except IndexError:
        buffer = bytearray(capacity)
    array = np.frombuffer(buffer, kind, length)
    weakref.finalize(array, spare.append, buffer)
    return array


def recycled_copy(array: NDArray[Any]) -> NDArray[Any]:
    copy = recycled_array(len(array), array.dtype)
    np.copyto(copy, array)
    return copy


@dataclass(frozen=True)
class Chunk:
    words: NDArray[Any]
    """Records as `native/accesses.h` packs them or, unless `packed`, 64-bit addresses."""
    packed: bool = True
    sizes: NDArray[np.uint32] | None = None
    sites: NDArray[np.uint32] | None = None
    owners: NDArray[np.uint32] | None = None
    miss_marks: NDArray[np.uint32] | None = None
    """Of each record: a bit for each of its lines that missed the simulated core's first level."""
    instructions: int = 0
    window: int = 0
    source: tuple[int, int] = (0, 0)
    """The numbers of the process and of its thread."""
    thinned_from: int | None = None
    """Between a sample's windows: the lines touched by all accesses, of which `words` holds a few."""
    is_lent: bool = False
    """Whether the arrays are a tracer's, which overwrites them as soon as the chunk has been taken."""

    def part(self, start: int, stop: int) -> "Chunk":
        arrays = {name: held[start:stop] for name, held in vars(self).items() if isinstance(held, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def place_of(self, instruction: int) -> int:
        """How many accesses precede the chunk's `instruction`, if they are spread evenly."""
        if instruction >= self.instructions:
            return len(self.words)
        return len(self.words) * max(instruction, 0) // max(self.instructions, 1)

    def feed(self, engine: _native.Engine) -> None:
        if self.packed:
            engine.feed_packed(self.words)
        else:
            engine.feed(self.words, self.sizes)

    def lines(self) -> NDArray[np.uint64]:
        """The 64-byte lines that are touched."""
        lines = np.empty(2 * len(self.words), np.uint64)
        while (count := _native.touched_lines(self.words, self.sizes, self.packed, lines)) > len(lines):
            lines = np.empty(count, np.uint64)
        return lines[:count]
