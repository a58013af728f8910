"""All that one pass over a program's accesses yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.locality.engine.histogram import Histogram

KIB = 1 << 10
MIB = 1 << 20
CACHE_LINE_SIZE = 64
MAX_LINE_SIZE = 1 << 30


@dataclass(frozen=True)
class Cache:
    """A simulated cache: LRU, write-allocate, 64-byte lines, sets chosen by virtual address."""

    size_bytes: int
    ways: int

    @property
    def sets(self) -> int:
        return self.size_bytes // CACHE_LINE_SIZE // self.ways


CACHES = (
    *(Cache(size * KIB, 4) for size in (4, 8, 16)),
    *(Cache(size * KIB, 8) for size in (32, 64, 128, 256, 512, 1024)),
    *(Cache(size * MIB, 16) for size in (2, 4, 8, 16, 32)),
)


def check_line_size(line_size: int) -> int:
    if not 1 <= line_size <= MAX_LINE_SIZE or line_size & (line_size - 1):
        raise InputError(f"the line size must be a power of two from 1 to 2^30 bytes, not {line_size}")
    return line_size


def line_sizes_for(line_size: int) -> tuple[int, ...]:
    """The line sizes that a profile holds if `line_size` is asked for."""
    return tuple(dict.fromkeys((1, CACHE_LINE_SIZE, check_line_size(line_size))))


@dataclass(frozen=True)
class Profile:
    """The locality of one thread, or the sum over a workload's threads."""

    histograms: Mapping[int, Histogram]
    """By line size. At 1 an access is its start address; otherwise it counts once per line it touches."""
    cache_misses: tuple[int, ...] = ()
    """One count for each of CACHES, or none if they were not simulated."""
    parts: tuple["Profile", ...] = ()
    """The threads that this is the sum of, compact."""
    process: str = ""
    thread: int = 0
    cut: str = ""
    """Why the profile covers only the start of the run, if it does."""
    failure: str = ""
    """Why there is no profile, if there is none."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON-like notes, such as the tracer and the command."""

    @staticmethod
    def failed(reason: str, **fields: Any) -> "Profile":
        return Profile({}, failure=reason, **fields)

    @staticmethod
    def combine(parts: Sequence["Profile"], **fields: Any) -> "Profile":
        """The sum of threads' profiles, as if each thread had caches of its own."""
        fields.setdefault("cut", next((part.cut for part in parts if part.cut), ""))
        line_sizes = parts[0].histograms if parts else ()
        return Profile(
            {size: Histogram.combine([part.histograms[size] for part in parts]) for size in line_sizes},
            tuple(map(sum, zip(*(part.cache_misses for part in parts), strict=True))),
            tuple(part.compact() for part in parts),
            **fields,
        )

    @property
    def status(self) -> Literal["ok", "cut", "failed"]:
        return "failed" if self.failure else "cut" if self.cut else "ok"

    @property
    def accesses(self) -> int:
        """The accesses at the smallest line size held: at line size 1, the reads and writes."""
        return self.histograms[min(self.histograms)].accesses if self.histograms else 0

    def cache_miss_ratios(self) -> NDArray[np.float64]:
        """For each of CACHES, misses per line touched."""
        return np.array(self.cache_misses, float) / max(self.histograms[CACHE_LINE_SIZE].accesses, 1)

    def by_process(self) -> dict[str, "Profile"]:
        """Each process's sum over its threads."""
        threads: dict[str, list[Profile]] = {}
        for part in self.parts or (self,):
            threads.setdefault(part.process, []).append(part)
        return {name: Profile.combine(parts, process=name) for name, parts in threads.items()}

    def compact(self) -> "Profile":
        """The profile in some tens of kilobytes. `Histogram.compact` states the error."""
        return replace(self, histograms={size: held.compact() for size, held in self.histograms.items()})

    def summary(self, line_size: int) -> dict[str, Any]:
        """What the commands write under --json."""
        histogram = self.histograms[line_size]
        caches = zip(CACHES, self.cache_misses, strict=False)
        return {
            "accesses": histogram.accesses,
            "distinct": histogram.distinct,
            "max_distance": histogram.max_distance,
            "line_size": line_size,
            "status": self.status,
            "caches": [
                {"size_bytes": cache.size_bytes, "ways": cache.ways, "misses": misses}
                for cache, misses in caches
            ],
        }
