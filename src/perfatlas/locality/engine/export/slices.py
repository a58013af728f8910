"""Slices as Dinero traces. Traces are not stored, so these come from a second run of the program."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.recorder import ProcessNames, chunk_of
from perfatlas.locality.engine.request import CACHE_LINE_SIZE
from perfatlas.locality.tracers.receiver import Batch, Process, Receiver

ADDRESS_BITS = 48
WRITE_BIT = 63
# By what share the second run may be longer or shorter than the first.
MAX_DRIFT = 0.01
DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def slice_files(profile: Profile) -> Iterator[tuple[str, range]]:
    """The name of each file, with the instructions that it covers."""
    for number, part in enumerate(profile.phases):
        start = part.start_instruction
        if part.warmup_instructions:
            yield f"slice-{number}.warmup.din", range(start - part.warmup_instructions, start)
        yield f"slice-{number}.din", range(start, start + part.instructions)


class SliceWriter(Receiver):
    """Writes the slices of `profile` into `folder`, where none of their files may exist yet."""

    def __init__(self, profile: Profile, folder: Path) -> None:
        assert profile.timeline
        self._whose, self._names = (profile.timeline.process, profile.timeline.thread), ProcessNames()
        self._files = {folder / name: covered for name, covered in slice_files(profile)}
        threads = {(part.process, part.thread): part for part in profile.parts}
        self._instructions, self._expected = 0, threads[self._whose].instructions or 0
        for path in self._files:
            path.touch()

    def batch(self, process: Process, batch: Batch) -> None:
        if (self._names[process], batch.thread) != self._whose:
            return
        start, self._instructions = self._instructions, self._instructions + batch.instructions
        for path, covered in self._files.items():
            if covered.start < self._instructions and start < covered.stop:
                chunk = chunk_of(batch)
                part = slice(chunk.place_of(covered.start - start), chunk.place_of(covered.stop - start))
                with path.open("ab") as file:
                    file.write(dinero_text(chunk.words[part]))

    def finish(self) -> Profile:
        return Profile({})

    def check_same_run(self) -> None:
        if abs(self._instructions - self._expected) > MAX_DRIFT * self._expected:
            raise InputError(
                f"no slices were written: the second run had {self._instructions:,} instructions, and the "
                f"first {self._expected:,}. The program must repeat itself, so give it a fixed seed, and its "
                "input in a file."
            )


def dinero_text(records: NDArray[np.uint64]) -> bytes:
    """The format has no sizes, so an access is written once for each 64-byte line that it touches."""
    tops = (records >> ADDRESS_BITS).astype(np.int64)
    starts = (records & (1 << ADDRESS_BITS) - 1).astype(np.int64)
    writes, sizes = np.divmod(tops, 1 << WRITE_BIT - ADDRESS_BITS)
    counts = (starts % CACHE_LINE_SIZE + np.maximum(sizes, 1) - 1) // CACHE_LINE_SIZE + 1
    later = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = np.repeat(starts, counts)
    addresses = np.where(later, (starts // CACHE_LINE_SIZE + later) * CACHE_LINE_SIZE, starts)
    text = np.empty((len(addresses), ADDRESS_BITS // 4 + 3), np.uint8)
    text[:, 0], text[:, 1], text[:, -1] = DIGITS[np.repeat(writes, counts)], ord(" "), ord("\n")
    text[:, 2:-1] = DIGITS[addresses[:, None] >> np.arange(ADDRESS_BITS - 4, -1, -4) & 0xF]
    return text.tobytes()
