"""Restarted GMRES, with the paper's 24 implementations and a fast one of our own."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError, suggestion
from perfatlas.solver import _native
from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS, STATUSES
from perfatlas.solver.krylov.operands import (
    check_finite,
    checked_matrix,
    checked_vector,
    is_native_csr,
    real_vector,
)

MAX_RESTART = 10_000
MAX_THREADS = 256

_UNLIMITED = 2**62
_SPMV_CHOICES = (*SPMV_KERNELS, "auto")
_STATUS_BY_CODE = (None, *STATUSES)
_REASONS = {
    "converged": "",
    "breakdown": "the iteration overflowed, or the preconditioned matrix is singular",
    "stagnated": "the residual stopped falling",
    "restart_limit": "the tolerance was not met within the allowed iterations",
    "time_limit": "the tolerance was not met in time",
}
_SETUP_FAILURES = {
    "jacobi": "a missing or vanishing diagonal entry",
    "ssor": "a missing or vanishing diagonal entry",
    "dilu": "a missing diagonal entry or a vanishing pivot",
    "ilu0": "a missing diagonal entry or a zero pivot",
    "ilut": "no non-zero entry",
}

Preconditioner = str | Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class GmresResult:
    """The outcome of a solve, successful or not."""

    x: np.ndarray
    """The iterate with the smallest true residual. Always finite."""
    converged: bool
    """Whether `residual` is at most `rtol`."""
    iterations: int
    residual: float
    """The true ‖b − Ax‖/‖b‖ of `x`; 0 for b = 0."""
    status: str
    """converged, setup_failed, breakdown, stagnated, restart_limit or time_limit."""
    reason: str = ""
    """Why it did not converge, in words."""
    setup_seconds: float = 0.0
    """Checking the input and building the preconditioner."""
    solve_seconds: float = 0.0


def gmres(
    A: Any,
    b: Any,
    *,
    preconditioner: str = "none",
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
        A: A square SciPy sparse matrix of any format, or a dense array.
        b: One value per row.
        preconditioner: none, jacobi, ssor, dilu, ilu0 or ilut.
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
    return GmresRun(
        A, b, preconditioner, spmv, restart, rtol, max_restarts, threads, x0, time_limit, False
    ).finish()


class GmresRun:
    """One solve, set up once and advanced in slices. Slicing does not change the paper's iterates.

    Beyond `gmres`: `preconditioner` may be a function that returns M⁻¹v, and a factorisation that needs more
    than `max_setup_work` multiply-adds ends as "time_limit". Only time spent in the run counts as its time.
    """

    status: str | None
    """None while the run can go on."""
    iterations: int
    residual: float
    """The true residual of `x`. Both change at the end of a cycle, and in `result`."""

    def __init__(
        self,
        A: Any,
        b: Any,
        preconditioner: Preconditioner = "none",
        spmv: str = "auto",
        restart: int = 30,
        rtol: float = 1e-8,
        max_restarts: int = 1000,
        threads: int = 1,
        x0: Any = None,
        time_limit: float | None = None,
        keep_history: bool = True,
        max_setup_work: int = _UNLIMITED,
    ) -> None:
        began = perf_counter()
        self._preconditioner = preconditioner
        self._time_limit = math.inf if time_limit is None else _real("time_limit", time_limit, math.inf)
        options = _options(preconditioner, spmv, restart, rtol, max_restarts, threads)
        if not is_native_csr(A):
            A = checked_matrix(A)
        rows = len(A.indptr) - 1
        if restart > MAX_RESTART and rows > MAX_RESTART:
            raise InputError(f"restart is {restart:,}; the limit is {MAX_RESTART:,}.")
        b = real_vector(b, rows)
        self.x = np.empty(rows) if x0 is None else checked_vector(x0, rows, "The start vector").copy()
        rest: tuple[Any, ...]
        rest = self.x, x0 is None, *options, self._time_limit, max_setup_work, keep_history
        handle = _native.start(A.indptr, A.indices, A.data, b, *rest)
        if isinstance(handle, int):  # a flaw, which these mend or name
            A, b = checked_matrix(A), checked_vector(b, rows)
            handle = _native.start(A.indptr, A.indices, A.data, b, *rest)
        if isinstance(handle, int):
            raise InputError("The system changed while it was being read.")
        self._handle = handle
        self._unchecked = A if spmv == "auto" else None
        self.setup_seconds, self.solve_seconds = perf_counter() - began, 0.0
        code, self.iterations, self.residual, self._failed_row = _native.advance(handle, 0, 0.0, False)
        self.status = _STATUS_BY_CODE[code]

    def advance(self, iterations: int = _UNLIMITED, seconds: float = math.inf) -> bool:
        """Goes on for at most `iterations` and `seconds` more. Returns whether the run has ended."""
        self._step(iterations, seconds, False)
        return self.status is not None

    def result(self) -> GmresResult:
        """The outcome so far, with the status "restart_limit" if the run can go on."""
        self._step(0, 0.0, True)
        return self._outcome(self.x.copy())

    def finish(self) -> GmresResult:
        """Runs to the end."""
        self._step(_UNLIMITED, math.inf, True)
        return self._outcome(self.x)

    @property
    def history(self) -> np.ndarray:
        """The relative residual before the first iteration and after each.

        It is GMRES's own estimate, but the true value where a cycle ends.
        """
        return np.frombuffer(_native.history(self._handle))

    @property
    def setup_work(self) -> int:
        """About the multiply-adds of an ILU(0) or ILUT factorisation; 0 for the other preconditioners."""
        return _native.setup_work(self._handle)

    def _step(self, iterations: int, seconds: float, settle: bool) -> None:
        began = perf_counter()
        left = self._time_limit - self.setup_seconds - self.solve_seconds
        code, self.iterations, self.residual, self._failed_row = _native.advance(
            self._handle, iterations, min(seconds, left), settle
        )
        spent = perf_counter() - began
        self.solve_seconds += spent
        self.status = "time_limit" if not code and spent >= left else _STATUS_BY_CODE[code]

    def _outcome(self, x: np.ndarray) -> GmresResult:
        status = self.status or "restart_limit"
        if self._unchecked is not None and not (status == "converged" and self.iterations):
            check_finite(self._unchecked)  # else the residual has shown it
            self._unchecked = None
        if status == "setup_failed":
            reason = (
                f"row {self._failed_row} (counted from 0) has {_SETUP_FAILURES[str(self._preconditioner)]}"
            )
        else:
            reason = _REASONS[status]
        seconds = self.setup_seconds, self.solve_seconds
        return GmresResult(x, status == "converged", self.iterations, self.residual, status, reason, *seconds)


def _options(preconditioner: Preconditioner, *others: Any) -> tuple[Any, ...]:
    """The options as the C code takes them. Checking them anew would be a fifth of a tiny solve."""
    if callable(preconditioner):
        return len(PRECONDITIONERS), _on_bytes(preconditioner), *_options("none", *others)[2:]
    try:
        return _checked_options(preconditioner, *others)
    except TypeError:  # unhashable
        return _checked_options.__wrapped__(preconditioner, *others)


@lru_cache(maxsize=256, typed=True)
def _checked_options(
    preconditioner: str, spmv: str, restart: int, rtol: float, max_restarts: int, threads: int
) -> tuple[Any, ...]:
    return (
        _choice("preconditioner", preconditioner, PRECONDITIONERS),
        None,
        _choice("spmv", spmv, _SPMV_CHOICES),
        min(_whole("restart", restart, 1), MAX_RESTART),
        _real("rtol", rtol, 1e300),
        _whole("max_restarts", max_restarts, 0),
        min(_whole("threads", threads, 1), MAX_THREADS),
    )


def _on_bytes(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[bytes], bytes]:
    return lambda vector: np.asarray(function(np.frombuffer(vector)), dtype=np.float64).tobytes()


def _choice(name: str, value: Any, valid: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in valid:
        raise InputError(f"Unknown {name} {value!r}. {suggestion(str(value), valid)}")
    return valid.index(value)


def _whole(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = int(value) if isinstance(value, float) and value.is_integer() else least - 1
    if number < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return min(number, _UNLIMITED)


def _real(name: str, value: Any, most: float) -> float:
    if not isinstance(value, float | int | np.floating | np.integer) or not 0 <= value <= most:
        kind = "number" if math.isinf(most) else "finite number"
        raise InputError(f"{name} must be a {kind} of at least 0, not {value!r}.")
    return float(value)
