"""The residual by which `solve` judges an answer, computed apart from whatever method gave it."""

import math

import numpy as np
from scipy.sparse import csr_array

# Double precision is trusted while its rounding errors are below this share of the tolerance.
TRUSTED_SHARE = 0.01


def _norm(vector: np.ndarray) -> float:
    """The 2-norm, without overflow or underflow in the squares."""
    largest = np.abs(vector).max(initial=0)
    return float(largest * np.sqrt(np.square(vector / largest).sum())) if largest else 0.0


def true_residual(A: csr_array, b: np.ndarray, x: np.ndarray, rtol: float) -> float:
    """‖b − Ax‖/‖b‖ for b ≠ 0; infinite if anything overflows.

    With a huge x, as near-singular systems give, rounding alone can make the residual look small. A pass is
    then confirmed in extended precision, and the larger figure counts.
    """
    with np.errstate(all="ignore"):
        scale = np.abs(b).max()
        size = _norm(b / scale)
        residual = _norm((b - A @ x) / scale) / size
        if residual <= rtol:
            terms = csr_array((np.abs(A.data), A.indices, A.indptr), shape=A.shape) @ np.abs(x)
            if not np.finfo(float).eps * _norm(terms / scale) / size <= TRUSTED_SHARE * rtol:
                residual = max(_norm((b - A.astype(np.longdouble) @ x) / scale) / size, residual)
    return residual if math.isfinite(residual) else math.inf
