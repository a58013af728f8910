"""The paper's two images of a square sparse matrix. Neither makes a dense copy of it.

The paper gives no colour scales. Ours are logarithmic wherever a quantity spans orders of magnitude, and
start above black, so that a set pixel always differs from an empty one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

DARKEST, BRIGHTEST = 32, 255
SIZE_DECADES = 6  # a million rows or more is the brightest
DENSITY_DECADES = 6  # a block with one entry in a million or fewer is the darkest
WIDE_RANGE = 255  # values that differ by more than a channel can count are replaced by log2|x|

Image = NDArray[np.uint8]


def _level(share: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.asarray(DARKEST + (BRIGHTEST - DARKEST) * np.clip(share, 0, 1))


def _size_level(rows: int) -> NDArray[np.float64]:
    return _level(np.log10(rows) / SIZE_DECADES)


def _bilinear_weights(rows: int, size: int) -> csr_array:
    """The size × rows matrix that resizes one axis as OpenCV's default does: two taps, no smoothing."""
    centres = np.clip((np.arange(size) + 0.5) * rows / size - 0.5, 0, rows - 1)
    below = centres.astype(np.int64)
    taps = np.column_stack([below, np.minimum(below + 1, rows - 1)])
    weights = np.column_stack([1 - (centres - below), centres - below])
    return csr_array((weights.ravel(), (np.repeat(np.arange(size), 2), taps.ravel())), shape=(size, rows))


def resized_image(A: csr_array, size: int) -> Image:
    """Image 1, size × size × 1: the resized pattern of non-zeros, in a grey that grows with the row count."""
    weights = _bilinear_weights(A.shape[0], size)
    pattern = csr_array((A.data != 0, A.indices, A.indptr), shape=A.shape)
    coverage = (weights @ pattern @ weights.T).toarray()
    return np.rint(coverage * _size_level(A.shape[0])).astype(np.uint8)[..., np.newaxis]


def nonzero_blocks(A: csr_array, size: int) -> NDArray[np.int64]:
    """For each non-zero in storage order, the row-major number of its block in a size × size grid."""
    rows = A.shape[0]
    block_of_line = np.arange(rows, dtype=np.int64) * size // rows
    blocks = np.repeat(block_of_line * size, np.diff(A.indptr)) + block_of_line[A.indices]
    return blocks[A.data != 0]


def _value_shares(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where each value lies between the least and the greatest, after the paper's equation 1 if needed."""
    if float(values.max()) - float(values.min()) > WIDE_RANGE:
        values = np.log2(np.abs(values))
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread else np.ones_like(values)


def block_image(A: csr_array, size: int) -> Image:
    """Image 2, size × size × RGB: a block with a non-zero shows its mean value, its density and the size."""
    image = np.zeros((size * size, 3))
    blocks = nonzero_blocks(A, size)
    if blocks.size:
        rows = A.shape[0]
        counts = np.bincount(blocks, minlength=size * size)
        filled = counts > 0
        sides = np.diff(-(-np.arange(size + 1) * rows // size))
        density = counts[filled] / np.outer(sides, sides).ravel()[filled]
        sums = np.bincount(blocks, _value_shares(A.data[A.data != 0]), minlength=size * size)
        image[filled, 0] = _level(sums[filled] / counts[filled])
        image[filled, 1] = _level(1 + np.log10(density) / DENSITY_DECADES)
        image[filled, 2] = _size_level(rows)
    return np.rint(image).astype(np.uint8).reshape(size, size, 3)
