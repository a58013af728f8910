"""Estimates of a whole run's miss ratios, from the windows of a sample.

Two things are unknown. One is what happened between the windows, and the scatter among them tells how much
that matters. The other is what a cache held when a window began. The estimate lets it keep what the last
window left. For the bounds, a second set of caches starts each window empty: a miss that evicts a line there
is a miss in the real run too, a hit is a hit, and only a miss into an empty way could be either.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality import _native
from perfatlas.locality.engine.collectors.chunk import Chunk
from perfatlas.locality.engine.collectors.distances import new_engine
from perfatlas.locality.engine.request import CACHE_LINE_SIZE, CACHES
from perfatlas.locality.engine.results import Estimate

# What is counted for each cache: in the kept caches and in the emptied ones, the misses and the ways filled.
ACCESSES, KEPT_MISSES, KEPT_FILLS, EMPTIED_MISSES, EMPTIED_FILLS = COUNTS = range(5)
HALVES = 2
CONFIDENCE = 0.95
# The first half of each window only warms a cache in which more than this share of the misses is in doubt.
MAX_DOUBT = 0.1

Windows = dict[int, NDArray[np.int64]]
"""By number: an array of [half of the window, one of COUNTS, cache]."""


class WindowCounter:
    """Feeds `engine`, which simulates CACHES, and counts what happens in each half of each window."""

    def __init__(self, engine: _native.Engine, first_length: int) -> None:
        self._kept, self._emptied = engine, new_engine(CACHE_LINE_SIZE, caches=True, distances=False)
        self._windows: Windows = {}
        self._number, self._half, self._instructions, self._last_length = -1, 0, first_length, first_length
        self._before = np.zeros((len(COUNTS), len(CACHES)), np.int64)

    def take(self, chunk: Chunk) -> None:
        if chunk.window != self._number:
            self._end_half()
            self._emptied.empty_caches()
            self._before[EMPTIED_FILLS] = 0
            self._number, self._half = chunk.window, 0
            self._last_length, self._instructions = self._instructions, 0
        to_middle = self._last_length // HALVES - self._instructions
        self._instructions += chunk.instructions
        if not self._half and to_middle < chunk.instructions:
            middle = chunk.place_of(to_middle)
            self._feed(chunk.part(0, middle))
            self._end_half()
            self._half, chunk = 1, chunk.part(middle, len(chunk.words))
        self._feed(chunk)

    def finish(self) -> Windows:
        self._end_half()
        return self._windows

    def _feed(self, chunk: Chunk) -> None:
        chunk.feed(self._kept)
        chunk.feed(self._emptied)

    def _end_half(self) -> None:
        if self._number < 0:
            return
        (accesses, kept), (_, emptied) = self._kept.counts(), self._emptied.counts()
        now = np.array([[accesses] * len(CACHES), kept, self._kept.filled(), emptied, self._emptied.filled()])
        window = self._windows.setdefault(self._number, np.zeros((HALVES, *now.shape), np.int64))
        window[self._half] += now - self._before
        self._before = now


def estimates(processes: Sequence[Sequence[Windows]], share: float) -> tuple[Estimate, ...]:
    """From the windows of each process's threads. `share` of the instructions lay in windows."""
    windows = np.array(
        [
            sum(thread[number] for thread in threads if number in thread)
            for threads in processes
            for number in sorted(set().union(*threads))
        ]
    )
    return tuple(
        Estimate(cache.size_bytes, cache.ways, *_estimate(windows[..., place], share))
        for place, cache in enumerate(CACHES if len(windows) else ())
    )


def _estimate(halves: NDArray[np.int64], share: float) -> tuple[float, float, float]:
    whole, late = halves.sum(axis=1), halves[:, 1]
    total = whole.sum(axis=0)
    accesses = max(total[ACCESSES], 1)
    if share >= 1:
        return (float(total[KEPT_MISSES] / accesses),) * 3
    is_cold = total[EMPTIED_FILLS] > MAX_DOUBT * total[EMPTIED_MISSES]
    counts = late if is_cold and late[:, ACCESSES].any() else whole
    # A way is filled once in the whole run, and not once more for each stretch that was skipped.
    fills = share * total[KEPT_FILLS] / accesses
    middle, _ = _ratio(counts[:, KEPT_MISSES] - counts[:, KEPT_FILLS], counts[:, ACCESSES], share)
    least, below = _ratio(counts[:, EMPTIED_MISSES] - counts[:, EMPTIED_FILLS], counts[:, ACCESSES], share)
    most, above = _ratio(counts[:, EMPTIED_MISSES], counts[:, ACCESSES], share)
    middle = min(middle + fills, 1)
    return float(middle), float(np.clip(least - below, 0, middle)), float(np.clip(most + above, middle, 1))


def _ratio(misses: NDArray[np.int64], accesses: NDArray[np.int64], share: float) -> tuple[float, float]:
    """The ratio, and its margin. Each stretch has one window, so neighbours' differences give the scatter."""
    from scipy.special import stdtrit

    count, total = len(misses), max(accesses.sum(), 1)
    ratio = misses.sum() / total
    if count < 2:
        return ratio, 1
    variance = np.sum(np.diff(misses - ratio * accesses) ** 2) * count / (2 * (count - 1)) * (1 - share)
    return ratio, stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variance) / total
