"""What a run is compared by: the paper's vector, or its miss-ratio curve."""

import numpy as np
from numpy.typing import NDArray

from perfatlas.locality.engine.histogram import Histogram

Floats = NDArray[np.float64]

PAPER_BINS = 99
CURVE_LINE_SIZE = 64
POINTS_PER_DOUBLING = 4
# From one line to 1 GiB, evenly spaced in the logarithm.
CURVE_BYTES = 2.0 ** np.arange(6, 30 + 1 / POINTS_PER_DOUBLING, 1 / POINTS_PER_DOUBLING)


def paper_vector(histogram: Histogram, bins: int = PAPER_BINS) -> Floats:
    """log10(1 + count) for `bins` equal bins up to the largest distance, and then for first accesses."""
    return np.log10(1.0 + np.append(histogram.binned(bins), histogram.cold))


def curve_line_size(line_size: int) -> int:
    """Line size 1 counts start addresses, which fill no known number of bytes, so curves then use 64."""
    return CURVE_LINE_SIZE if line_size == 1 else line_size


def miss_ratio_curve(histogram: Histogram, line_size: int, sizes: Floats = CURVE_BYTES) -> Floats:
    """The miss ratios of fully associative LRU caches of `sizes` bytes."""
    return histogram.miss_ratios(np.maximum(np.round(sizes / line_size), 1).astype(np.int64))


def pairwise(rows: Floats, others: Floats, order: int) -> Floats:
    """The distance from each of `rows` to each of `others`: summed gaps for order 1, Euclidean for 2."""
    return np.array([np.linalg.norm(others - row, order, axis=1) for row in rows])


def curve_distances(curves: Floats, others: Floats) -> Floats:
    """The area between each of `curves` and each of `others`, in miss ratio times doublings of cache size."""
    return pairwise(curves, others, 1) / POINTS_PER_DOUBLING


def summed_error(estimate: Floats, truth: Floats) -> Floats:
    """Absolute errors summed over the last axis, as a share of the summed true ratios."""
    return np.abs(estimate - truth).sum(axis=-1) / truth.sum()
