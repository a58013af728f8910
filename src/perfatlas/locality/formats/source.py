"""What every format's reader works from, and what it yields."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError

BLOCK_BYTES = 1 << 20

Blocks = Iterator[bytes]
Accesses = tuple[NDArray[np.uint64], NDArray[np.uint32]]
"""Start addresses, and sizes in bytes."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass
class Reading:
    """One reading of a trace: its name, and what has been learned of it."""

    name: str
    format: str = ""
    skipped_lines: int = 0
    warnings: list[str] = field(default_factory=list)

    def error(self, cause: str, place: str = "") -> InputError:
        return InputError(f"{self.name}, {place}: {cause}" if place else f"{self.name}: {cause}")

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warnings.warn(f"{self.name}: {message}", stacklevel=2)


def blocks_of(stream: Readable) -> Blocks:
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def peek(blocks: Blocks, size: int) -> tuple[bytes, Blocks]:
    """The first `size` bytes, or all if there are fewer, and the blocks from the start again."""
    head = bytearray()
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return bytes(head[:size]), chain([bytes(head)], blocks)
