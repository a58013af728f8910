"""Algebraic multigrid: PyAMG builds the hierarchy, and our kernels run the cycle."""

from collections.abc import Callable
from typing import Any

import pyamg

from perfatlas.solver.krylov.multigrid import Cycle
from perfatlas.solver.solving.candidates import Candidate
from perfatlas.solver.solving.methods.krylov import Iterated
from perfatlas.solver.solving.outcome import GaveUp
from perfatlas.solver.solving.system import System

COARSEST_ROWS = 100
MAX_LEVELS = 25
# The last level is solved as a dense matrix.
MAX_DENSE_ROWS = 2000


def _iterated(
    build: Callable[..., Any], system: System, candidate: Candidate, restart: int, **options: Any
) -> Iterated:
    A = system.A.copy()  # PyAMG may change its argument
    A.eliminate_zeros()
    hierarchy = build(
        A, presmoother=None, postsmoother=None, max_coarse=COARSEST_ROWS, max_levels=MAX_LEVELS, **options
    )
    if hierarchy.levels[-1].A.shape[0] > MAX_DENSE_ROWS:
        raise GaveUp("the matrix does not coarsen")
    return Iterated(system, candidate, Cycle(hierarchy), restart, threads=1)


def classical(system: System, candidate: Candidate, restart: int, threads: int) -> Iterated:
    """Ruge and Stüben's, for matrices like a scalar diffusion's."""
    strength = "classical", {"theta": 0.25, "norm": "min" if system.diagonal[0] > 0 else "abs"}
    return _iterated(pyamg.ruge_stuben_solver, system, candidate, restart, strength=strength)


def aggregation(system: System, candidate: Candidate, restart: int, threads: int) -> Iterated:
    """Smoothed aggregation, whose coarse levels stay sparse in three dimensions and on graphs."""
    smooth = "jacobi", {"omega": 4 / 3, "weighting": "local"}  # needs no estimate of an eigenvalue
    return _iterated(
        pyamg.smoothed_aggregation_solver, system, candidate, restart, smooth=smooth, improve_candidates=None
    )
