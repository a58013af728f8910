"""The parts of a profile that are measured on request."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality.engine.costs import Costs
from perfatlas.locality.engine.request import Cache, in_units

# A cache is worth a note if it misses this many times as often as predicted, and this much more.
CONFLICT_FACTOR = 1.5
CONFLICT_EXCESS = 0.02


@dataclass(frozen=True)
class LevelCounts:
    """A level of a hierarchy. Its accesses are the misses of the level before it."""

    size_bytes: int
    ways: int
    shared: bool
    accesses: int
    misses: int


@dataclass(frozen=True)
class Estimate:
    """A cache's miss ratio over a whole run, from a sample, with an interval meant to hold the exact one."""

    size_bytes: int
    ways: int
    miss_ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Sharing:
    lines: int
    """Distinct 64-byte lines, each counted once in its process."""
    shared_lines: int
    """Those that more than one thread touched."""


@dataclass(frozen=True)
class Conflict:
    """A set-associative cache that misses far more often than a fully associative one of its size."""

    size_bytes: int
    ways: int
    miss_ratio: float
    predicted: float

    @property
    def is_notable(self) -> bool:
        return self.miss_ratio >= max(CONFLICT_FACTOR * self.predicted, self.predicted + CONFLICT_EXCESS)

    @property
    def note(self) -> str:
        cache = Cache(self.size_bytes, self.ways)
        return (
            f"The {cache} cache misses {self.miss_ratio:.1%} where the curve predicts {self.predicted:.1%}: "
            f"addresses a multiple of {in_units(self.size_bytes // self.ways)} apart compete for one set."
        )


@dataclass(frozen=True)
class Site:
    """A source line, a function or a piece of data, with the accesses that are its own."""

    name: str
    file: str
    line: int
    accesses: int
    misses: Mapping[int, int]
    """By size in bytes, a power of two: the misses in a private, fully associative LRU cache."""
    cache_misses: int = 0
    """The misses in the profile's `site_cache`."""
    conflict_misses: int = 0
    """Those of `cache_misses` that a fully associative cache of that size would not have had."""
    object: str = ""
    """The program or library."""
    costs: Costs | None = None


def merged_sites(sites: Iterable[Site], kind: str) -> tuple[Site, ...]:
    """Adds up the sites that are one of this kind, under the name of the busiest. The worst come first."""
    groups: dict[Hashable, list[Site]] = {}
    for site in sites:
        groups.setdefault(SITE_KEYS[kind](site), []).append(site)
    sums = [group[0] if len(group) == 1 else _sum_of(group) for group in groups.values()]
    return tuple(sorted(sums, key=_rank))


def _rank(site: Site) -> tuple[int, int, int, str]:
    stall_cycles = site.costs.stall_cycles if site.costs else 0
    return -stall_cycles, -site.cache_misses, -sum(site.misses.values()), site.name


def _sum_of(group: list[Site]) -> Site:
    return replace(
        max(group, key=lambda site: site.accesses),
        accesses=sum(site.accesses for site in group),
        misses={size: sum(site.misses[size] for site in group) for size in group[0].misses},
        cache_misses=sum(site.cache_misses for site in group),
        conflict_misses=sum(site.conflict_misses for site in group),
        costs=sum((site.costs for site in group if site.costs), Costs()) if group[0].costs else None,
    )


SITE_KEYS: dict[str, Callable[[Site], Hashable]] = {
    "code": lambda site: (site.object, site.name, site.file, site.line),
    "line": lambda site: (site.file, site.line) if site.line else (site.object, site.name),
    "function": lambda site: (site.object, site.name),
    "data": lambda site: (site.name, site.file, site.line),
}


@dataclass(frozen=True)
class Slice:
    """A stretch of a thread's instructions that stands for `weight` of them all."""

    start_instruction: int
    instructions: int
    weight: float
    warmup_instructions: int = 0
    """How many instructions before its start to simulate, without counting them."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """A thread's run, in intervals of equally many instructions. The last may be shorter."""

    interval_instructions: int
    accesses: NDArray[np.int64]
    cache_misses: NDArray[np.int64]
    """A row for each interval, and a column for each of CACHES."""
    labels: NDArray[np.int64]
    """For each interval, the place among the profile's `phases` of the slice that stands for it."""
    process: str = ""
    thread: int = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Timeline) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

    def miss_ratios(self) -> NDArray[np.float64]:
        return self.cache_misses / np.maximum(self.accesses, 1)[:, None]
