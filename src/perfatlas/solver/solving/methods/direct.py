"""The candidates that factorise: CHOLMOD and UMFPACK from cvxopt, and SuperLU from SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu, splu

from perfatlas.solver.solving import costs
from perfatlas.solver.solving.candidates import Candidate
from perfatlas.solver.solving.libraries.installed import is_installed
from perfatlas.solver.solving.libraries.suitesparse import Cholesky, Multifrontal
from perfatlas.solver.solving.methods.factorised import Factorised, Inverse
from perfatlas.solver.solving.methods.krylov import Iterated
from perfatlas.solver.solving.outcome import Answer, GaveUp, Goal, Solver
from perfatlas.solver.solving.system import System

# A pivot may be this share of the largest on offer: for sparsity, and to stay on the diagonal.
PIVOT_SHARE, DIAGONAL_PIVOT_SHARE = 0.1, 0.001
# SuperLU's own minimum degree takes time quadratic in a dense row's length, so AMD orders from here on.
AMD_ROWS = 2000
# Balances the change to the matrix against the growth of rounding errors that a small pivot brings.
STATIC_PIVOT = 1e-8
DROP_TOLERANCE, FILL_FACTOR = 1e-5, 15
REGULARISATION = 1e-10
SCALING_PASSES = 3


def _check_rank(system: System) -> None:
    """SuperLU can crash on a structurally singular matrix, so it never sees one."""
    if system.structurally_singular:
        raise GaveUp("the matrix is structurally singular")


def _superlu(A: sparse.csc_array, factorise: Any = splu, **options: Any) -> Any:
    try:
        return factorise(A, **options)
    except RuntimeError as error:
        raise GaveUp("the matrix is singular" if "singular" in str(error) else str(error).strip()) from None


def _by_columns(factors: Any, trans: str = "N") -> Inverse:
    return lambda rows: np.ascontiguousarray(factors.solve(rows.T, trans).T)


def cholmod(system: System, candidate: Candidate, **_: Any) -> Factorised:
    if system.diagonal[0].real > 0:
        return Factorised(system, Cholesky(system.A, system.order, supernodal=True))
    inverse = Cholesky(-system.A, system.order, supernodal=True)
    return Factorised(system, lambda rows: -inverse(rows))


def ldl(system: System, candidate: Candidate, **_: Any) -> Factorised:
    """LDLᵀ without pivoting. A small entry for each zero on a saddle point's diagonal makes it exist.

    CHOLMOD's works column by column, so UMFPACK takes over where the factor has large dense blocks.
    """
    _check_rank(system)
    A, diagonal = system.A, system.diagonal.real
    if not system.has("diagonal"):
        eliminated = system.magnitudes.power(2) @ (
            1 / system.weights
        )  # about the Schur complement's diagonal
        sign = -1 if np.sign(diagonal).sum() >= 0 else 1
        A = A + sparse.diags_array(np.where(diagonal == 0, sign * STATIC_PIVOT * eliminated, 0), format="csr")
    if costs.ldl_in_blocks(system):
        return Factorised(system, Multifrontal(A, system.order, pivoting=False))
    return Factorised(system, Cholesky(A, system.order, supernodal=False))


def umfpack(system: System, candidate: Candidate, **_: Any) -> Factorised:
    _check_rank(system)
    return Factorised(system, Multifrontal(system.A, system.order if system.suits_diagonal_pivots else None))


def lu(system: System, candidate: Candidate, **_: Any) -> Factorised:
    """Factorises Aᵀ, whose columns are A's rows as they lie. The scale of A's rows then cannot mislead."""
    _check_rank(system)
    factors = _superlu(system.A.T, diag_pivot_thresh=PIVOT_SHARE, relax=1, panel_size=2)
    return Factorised(system, _by_columns(factors, "T"))


def symmetric_lu(system: System, candidate: Candidate, **_: Any) -> Factorised:
    """Orders for the pattern of A + Aᵀ, and keeps to the diagonal where it can."""
    _check_rank(system)
    options = {"diag_pivot_thresh": DIAGONAL_PIVOT_SHARE, "relax": 1, "panel_size": 4}
    options["options"] = {"SymmetricMode": True}  # type: ignore[assignment]
    if system.rows < AMD_ROWS or not is_installed("cvxopt"):
        return Factorised(
            system, _by_columns(_superlu(system.A.T, permc_spec="MMD_AT_PLUS_A", **options), "T")
        )
    order = system.order
    place = np.empty_like(order)
    place[order] = np.arange(system.rows, dtype=order.dtype)
    rows = system.A[order]
    permuted = sparse.csc_array((rows.data, place[rows.indices], rows.indptr), shape=rows.shape)
    inverse = _by_columns(_superlu(permuted, permc_spec="NATURAL", **options), "T")
    return Factorised(
        system, lambda right_hand_sides: inverse(right_hand_sides.take(order, axis=1)).take(place, axis=1)
    )


def _equilibrated(system: System) -> tuple[sparse.csc_array, np.ndarray, np.ndarray]:
    """Ruiz's scaling, so that pivots and dropped entries are compared in like units; and its factors."""
    scaled = system.A.copy()
    scaled.eliminate_zeros()
    rows = np.repeat(np.arange(system.rows), np.diff(scaled.indptr))
    left, right = np.ones(system.rows), np.ones(system.rows)
    for _ in range(SCALING_PASSES):
        largest, sizes = np.zeros((2, system.rows)), np.abs(scaled.data)
        np.maximum.at(largest[0], rows, sizes)
        np.maximum.at(largest[1], scaled.indices, sizes)
        by_row, by_column = 1 / np.sqrt(np.where(largest > 0, largest, 1))
        scaled.data *= by_row[rows]
        scaled.data *= by_column[scaled.indices]
        left, right = left * by_row, right * by_column
    return scaled.tocsc(), left, right


def scaled_lu(system: System, candidate: Candidate, **_: Any) -> Factorised:
    """The most careful: scaled, and with the largest pivot of each column."""
    _check_rank(system)
    scaled, left, right = _equilibrated(system)
    inverse = _by_columns(_superlu(scaled))
    return Factorised(system, lambda rows: right * inverse(left * rows))


def incomplete_lu(system: System, candidate: Candidate, restart: int, **_: Any) -> Iterated:
    _check_rank(system)
    scaled, left, right = _equilibrated(system)
    factors = _superlu(scaled, spilu, drop_tol=DROP_TOLERANCE, fill_factor=FILL_FACTOR)
    return Iterated(
        system, candidate, lambda vector: right * factors.solve(left * vector), restart, threads=1
    )


def regularised_lu(system: System, candidate: Candidate, restart: int, **_: Any) -> Solver:
    """GMRES with Aᴴ(AAᴴ + δ²I)⁻¹, near the pseudo-inverse, from a matrix that is regular whatever A is."""
    scaled, left, right = _equilibrated(system)
    shift, zeros = REGULARISATION * sparse.eye_array(system.rows), np.zeros(system.rows)
    factors = _superlu(sparse.block_array([[shift, scaled], [scaled.conj().T, -shift]], format="csc"))

    def inverse(vector: np.ndarray) -> np.ndarray:
        return right * factors.solve(np.concatenate([left * vector, zeros]))[system.rows :]

    return _Regularised(Iterated(system, candidate, inverse, restart, threads=1), inverse)


@dataclass
class _Regularised:
    """Starts from the least-squares answer, which GMRES would miss where the system has no solution."""

    iterated: Iterated
    inverse: Callable[[np.ndarray], np.ndarray]

    def solve(self, right_hand_sides: np.ndarray, starts: np.ndarray | None, goal: Goal) -> list[Answer]:
        starts = np.array([self.inverse(b) for b in right_hand_sides])
        return self.iterated.solve(right_hand_sides, starts if np.isfinite(starts).all() else None, goal)
