"""Cheap features of a matrix: a handful of passes over its entries, and no transposed copy."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

FEATURES = (
    "log_rows",
    "log_entries",
    "log_row_length",
    "log_longest_row",
    "row_length_spread",
    "log_row_width",
    "zero_diagonal_share",
    "mixed_diagonal_share",
    "dominant_share",
    "mean_dominance",
    "least_dominance",
    "opposing_share",
    "cancellation",
    "row_scale_decades",
    "row_scale_spread",
    "asymmetry",
)
TINY = 1e-300
ROUNDING = 1e-12


def _asymmetry(A: csr_array) -> float:
    """0 for a symmetric matrix and 1 for a skew one, judged by one fixed vector."""
    vector = np.random.default_rng(0).random(A.shape[0]) - 0.5
    forward, backward = A @ vector, A.T @ vector
    skew, symmetric = np.abs(forward - backward).sum(), np.abs(forward + backward).sum()
    return skew / max(skew + symmetric, TINY)


def _shape_features(A: csr_array) -> dict[str, float]:
    lengths = np.diff(A.indptr)
    filled = lengths > 0
    widths = A.indices[A.indptr[1:][filled] - 1] - A.indices[A.indptr[:-1][filled]] + 1
    mean_length = max(A.nnz, 1) / A.shape[0]
    return {
        "log_rows": np.log10(A.shape[0]),
        "log_entries": np.log10(max(A.nnz, 1)),
        "log_row_length": np.log10(mean_length),
        "log_longest_row": np.log10(max(lengths.max(), 1) / mean_length),
        "row_length_spread": lengths.std() / mean_length,
        "log_row_width": np.log10(widths.mean()),
    }


def _value_features(A: csr_array) -> dict[str, float]:
    ones: NDArray[np.float64] = np.ones(A.shape[0])
    diagonal, sums = A.diagonal(), A @ ones
    magnitudes = csr_array((np.abs(A.data), A.indices, A.indptr), shape=A.shape) @ ones
    scales = np.maximum(magnitudes, TINY)
    dominance = np.abs(diagonal) / scales
    signed_sums = np.sign(diagonal) * sums / scales
    log_scales = np.log10(magnitudes[magnitudes > 0]) if magnitudes.any() else ones
    return {
        "zero_diagonal_share": np.mean(diagonal == 0),
        "mixed_diagonal_share": min(np.mean(diagonal > 0), np.mean(diagonal < 0)),
        "dominant_share": np.mean(dominance >= 0.5 - ROUNDING),
        "mean_dominance": dominance.mean(),
        "least_dominance": np.log10(max(dominance.min(), ROUNDING)),
        # Of the weight off the diagonal, the share whose sign is not the diagonal's: 1 in an M-matrix.
        "opposing_share": np.mean(1 - signed_sums) / 2 / max(1 - dominance.mean(), ROUNDING),
        "cancellation": np.log10(max(np.mean(np.abs(sums) / scales), ROUNDING)),
        "row_scale_decades": np.ptp(log_scales),
        "row_scale_spread": log_scales.std(),
        "asymmetry": _asymmetry(A),
    }


def matrix_features(A: csr_array) -> dict[str, float]:
    """The FEATURES of a square matrix in canonical form. One that is undefined or overflows is 0."""
    if not A.nnz:
        return dict.fromkeys(FEATURES, 0.0)
    with np.errstate(all="ignore"):
        found = _shape_features(A) | _value_features(A)
    return {name: float(found[name]) if np.isfinite(found[name]) else 0.0 for name in FEATURES}
