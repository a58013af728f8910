"""CG and BiCGStab, and any iterative method with a set-up that is kept."""

from typing import Any

from perfatlas.solver.krylov.options import UNLIMITED, whole
from perfatlas.solver.krylov.runs import GmresResult, KrylovRun
from perfatlas.solver.krylov.setups import Setup

MAX_ITERATIONS = 30_000


def cg(
    A: Any,
    b: Any,
    *,
    preconditioner: Any = "none",
    rtol: float = 1e-8,
    max_iterations: int = MAX_ITERATIONS,
    threads: int = 1,
    x0: Any = None,
    time_limit: float | None = None,
) -> GmresResult:
    """Solves a symmetric positive definite A x = b by conjugate gradients, until ‖b − Ax‖ ≤ `rtol` ‖b‖.

    The arguments and the result are those of `gmres`. The preconditioners with names are none, jacobi, ssor
    and ic0, which is incomplete Cholesky. Your own must be symmetric and definite too.

    Example:
        >>> cg([[4, 1], [1, 3]], [5, 4], preconditioner="ic0").x.round(6)
        array([1., 1.])

    Hestenes and Stiefel (1952), J. Res. Natl. Bur. Stand. 49(6), 409-436.
    """
    solver = KrylovSolver(A, "cg", preconditioner, threads=threads)
    return solver.start(b, x0=x0, rtol=rtol, max_iterations=max_iterations, time_limit=time_limit).finish()


def bicgstab(
    A: Any,
    b: Any,
    *,
    preconditioner: Any = "none",
    rtol: float = 1e-8,
    max_iterations: int = MAX_ITERATIONS,
    threads: int = 1,
    x0: Any = None,
    time_limit: float | None = None,
) -> GmresResult:
    """Solves A x = b by right-preconditioned BiCGStab, until ‖b − Ax‖ ≤ `rtol` ‖b‖.

    The arguments, the preconditioners and the result are those of `gmres`. An iteration takes two products.

    Example:
        >>> bicgstab([[4, 1], [2, 3]], [5, 5], preconditioner="jacobi").x.round(6)
        array([1., 1.])

    Van der Vorst (1992), SIAM J. Sci. Stat. Comput. 13(2), 631-644.
    """
    solver = KrylovSolver(A, "bicgstab", preconditioner, threads=threads)
    return solver.start(b, x0=x0, rtol=rtol, max_iterations=max_iterations, time_limit=time_limit).finish()


class KrylovSolver:
    """A method and a preconditioner for one real matrix, set up by the first run and then kept.

    A factorisation that needs more than `max_setup_work` multiply-adds ends its run as "time_limit".
    A checked CSR matrix is not copied: after changing its values, call `update`.
    """

    def __init__(
        self,
        A: Any,
        method: str,
        preconditioner: Any = "none",
        *,
        spmv: str = "auto",
        restart: int = 30,
        threads: int = 1,
        max_setup_work: int = UNLIMITED,
    ) -> None:
        self._options = method, preconditioner, spmv, restart, threads, max_setup_work
        self._setup = Setup(A, *self._options)

    def update(self, A: Any) -> None:
        """Takes new values. A named preconditioner is computed anew; one that was given stays."""
        self._setup = Setup(A, *self._options)

    def start(
        self,
        b: Any,
        *,
        x0: Any = None,
        rtol: float = 1e-8,
        max_iterations: int | None = None,
        max_cycles: int = UNLIMITED,
        time_limit: float | None = None,
        keep_history: bool = True,
    ) -> KrylovRun:
        """A paused run, which takes the place of the one before."""
        most = MAX_ITERATIONS if max_iterations is None else whole("max_iterations", max_iterations, 0)
        return KrylovRun(self._setup, b, x0, rtol, max_cycles, most, time_limit, keep_history)

    def solve(self, b: Any, **options: Any) -> GmresResult:
        """Starts a run, with the options of `start`, and finishes it."""
        return self.start(b, **options).finish()
