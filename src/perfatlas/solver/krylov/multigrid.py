"""A multigrid hierarchy that PyAMG has built, as a preconditioner that runs on our kernels."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from perfatlas.solver.krylov.operands import Arrays, arrays_of, checked_matrix, transfer_arrays

MAX_INVERTED_ROWS = 2000
# Singular values below this share of the largest are taken for a null space, as of a floating domain.
NULL_SHARE = 1e-13


class Cycle:
    """A V-cycle with a forward Gauss-Seidel sweep before each coarsening and a backward one after it.

    Only the matrices of `hierarchy.levels` count: each one's A, P and R. The finest level smooths with the
    solver's own matrix, so a cycle can outlive a modest change of values. The coarsest is solved through its
    pseudo-inverse or, above MAX_INVERTED_ROWS, only smoothed.
    """

    def __init__(self, hierarchy: Any) -> None:
        coarsest = hierarchy.levels[-1].A
        self.arrays = (
            tuple(
                (transfer_arrays(fine.R), transfer_arrays(fine.P), arrays_of(checked_matrix(coarse.A)))
                for fine, coarse in pairwise(hierarchy.levels)
            ),
            _inverse(checked_matrix(coarsest).toarray()) if coarsest.shape[0] <= MAX_INVERTED_ROWS else None,
        )


def _inverse(dense: np.ndarray) -> Arrays:
    """Scaling keeps rows of small entries from passing for the null space."""
    largest = np.maximum(np.abs(dense), np.abs(dense.T)).max(axis=1, initial=0)
    size = np.sqrt(np.where(largest > 0, largest, 1))
    inverse = np.linalg.pinv(dense / size / size[:, None], NULL_SHARE)
    return transfer_arrays(sp.csr_array(inverse / size / size[:, None]))
