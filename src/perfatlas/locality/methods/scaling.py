"""Predicting a program's miss-ratio curve at one problem size from its curves at others.

On logarithmic axes a curve is a staircase. As the problem grows, each step slides right (a working set grows
by a power of the size) and up or down (so does its share of the accesses). Dynamic time warping pairs the
points of two staircases, and each pair's slide is carried on to the wanted size.
"""

from collections.abc import Mapping

import numpy as np

from perfatlas.locality.histogram import Histogram
from perfatlas.locality.methods.features import Floats

POINTS_PER_DOUBLING = 16
PATH_POINTS = 200
# Pairing two points costs their difference in direction, and this much per doubling that lies between them.
SHIFT_COST = 0.1
DROP_COST = 0.3


def _staircase(histogram: Histogram) -> Floats:
    """Points (log2 lines, log2 miss ratio) at equal steps along the curve, from one line to the footprint."""
    doublings = np.log2(histogram.distinct + 1)
    lines = np.unique(np.round(2 ** np.linspace(0, doublings, int(doublings * POINTS_PER_DOUBLING) + 2)))
    points = np.log2(np.column_stack([lines, histogram.miss_ratios(lines.astype(np.int64))]))
    along = np.append(0, np.cumsum(np.abs(np.diff(points, axis=0)).sum(axis=1)))
    steps = np.linspace(0, along[-1], PATH_POINTS)
    return np.column_stack([np.interp(steps, along, axis) for axis in points.T])


def _steepness(path: Floats) -> Floats:
    """0 on a tread, 1 on a riser."""
    run, fall = np.abs(np.gradient(path, axis=0)).T
    return fall / (run + fall)


def _pairs(smaller: Floats, larger: Floats) -> tuple[list[int], list[int]]:
    """The cheapest order-keeping pairing of two paths' points, from end to end."""
    shift, drop = np.abs(smaller[:, None] - larger).transpose(2, 0, 1)
    cost = np.abs(_steepness(smaller)[:, None] - _steepness(larger)) + SHIFT_COST * shift + DROP_COST * drop
    total = np.full((len(smaller) + 1, len(larger) + 1), np.inf)
    total[0, 0] = 0
    for i, row in enumerate(cost):
        # total[j] = row[j] + min(from_above[j], total[j - 1]) unrolls into a running minimum.
        summed, from_above = np.cumsum(row), np.minimum(total[i, 1:], total[i, :-1])
        total[i + 1, 1:] = summed + np.minimum.accumulate(from_above + row - summed)
    i, j, pairs = len(smaller), len(larger), []
    while i:
        pairs.append((i - 1, j - 1))
        i, j = min(((i - 1, j - 1), (i - 1, j), (i, j - 1)), key=lambda cell: total[cell])
    return [i for i, _ in pairs[::-1]], [j for _, j in pairs[::-1]]


def predict_curve(histograms: Mapping[float, Histogram], size: float, lines: Floats) -> Floats:
    """Miss ratios of caches of `lines` lines at problem size `size`, from the two known sizes nearest to it."""
    low, high = sorted(sorted(histograms, key=lambda known: abs(np.log(known / size)))[:2])
    smaller, larger = _staircase(histograms[low]), _staircase(histograms[high])
    on_smaller, on_larger = _pairs(smaller, larger)
    reach = np.log(size / high) / np.log(high / low)
    x, y = (larger[on_larger] + reach * (larger[on_larger] - smaller[on_smaller])).T
    # Slides of different lengths can cross. Sorting each axis restores a falling curve.
    return 2 ** np.minimum(np.interp(np.log2(lines), np.sort(x), np.sort(y)[::-1]), 0)
