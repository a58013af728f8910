"""Restarted GMRES, with the paper's 24 implementations and a fast one of our own."""

from typing import Any

from perfatlas.solver.krylov.options import UNLIMITED, whole
from perfatlas.solver.krylov.runs import GmresResult, KrylovRun
from perfatlas.solver.krylov.setups import Setup

__all__ = ["GmresResult", "GmresRun", "gmres"]


def gmres(
    A: Any,
    b: Any,
    *,
    preconditioner: Any = "none",
    spmv: str = "auto",
    restart: int = 30,
    rtol: float = 1e-8,
    max_restarts: int = 1000,
    threads: int = 1,
    x0: Any = None,
    time_limit: float | None = None,
) -> GmresResult:
    """Solves A x = b by right-preconditioned GMRES(`restart`), until ‖b − Ax‖ ≤ `rtol` ‖b‖.

    Failing to converge is a status. A system that is complex, rectangular or not finite raises ValueError.
    The arguments are never changed, other threads run meanwhile, and Ctrl-C interrupts.

    Args:
        A: A square SciPy sparse matrix of any format, a dense array, or a LinearOperator.
        b: One value per row.
        preconditioner: none, jacobi, ssor, dilu, ilu0 or ilut. Or your own M⁻¹, as a function of a vector, a
            LinearOperator, a matrix, a factorisation with `solve`, or a PyAMG hierarchy.
        spmv: auto, the fastest; or one of the paper's rows, balanced, branchless_scan and segmented_scan.
        restart: Iterations per cycle.
        rtol: The relative residual to reach.
        max_restarts: The most cycles to run.
        threads: The most threads to use. Small systems use one.
        x0: The start vector; zero by default.
        time_limit: Seconds, set-up included.

    Example:
        >>> gmres([[4, 1], [1, 3]], [5, 4], preconditioner="ilu0").x.round(6)
        array([1., 1.])

    Saad and Schultz (1986), SIAM J. Sci. Stat. Comput. 7(3), 856-869.
    """
    return GmresRun(A, b, preconditioner, spmv, restart, rtol, max_restarts, threads, x0, time_limit).finish()


class GmresRun(KrylovRun):
    """`gmres`, paused before its first step.

    A factorisation that needs more than `max_setup_work` multiply-adds ends it as "time_limit".
    """

    def __init__(
        self,
        A: Any,
        b: Any,
        preconditioner: Any = "none",
        spmv: str = "auto",
        restart: int = 30,
        rtol: float = 1e-8,
        max_restarts: int = 1000,
        threads: int = 1,
        x0: Any = None,
        time_limit: float | None = None,
        keep_history: bool = True,
        max_setup_work: int = UNLIMITED,
    ) -> None:
        cycles = whole("max_restarts", max_restarts, 0)
        setup = Setup(A, "gmres", preconditioner, spmv, restart, threads, max_setup_work)
        steps = min(cycles * int(restart), UNLIMITED)
        KrylovRun.__init__(self, setup, b, x0, rtol, cycles, steps, time_limit, keep_history)
