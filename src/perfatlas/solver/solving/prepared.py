"""`solve` for one system, and `prepare` for many with the same matrix or pattern."""

import math
import os
import threading
import warnings
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError, suggestion
from perfatlas.solver.krylov.options import real, whole
from perfatlas.solver.models import candidate_selector
from perfatlas.solver.models.candidate_selector import load_candidate_selector
from perfatlas.solver.models.model_files import SELECTOR_VARIABLE
from perfatlas.solver.solving.candidates import CANDIDATES, MATRIX_FREE, OURS, Candidate
from perfatlas.solver.solving.choice import Hints
from perfatlas.solver.solving.operators import as_system
from perfatlas.solver.solving.outcome import MAX_ERROR, AccuracyWarning, Answer, Goal, Solution
from perfatlas.solver.solving.right_hand_sides import RightHandSides
from perfatlas.solver.solving.search import Findings, Search
from perfatlas.solver.solving.system import System, scatter

TIME_LIMIT = 60.0
# `prepare` chooses as if for this many right-hand sides.
MANY_SOLVES = 100
REASONS = {
    "converged": "",
    "time_limit": "the tolerance was not met in time",
    "stagnated": "every method stopped short; the system may have no solution that double precision can hold",
}


def solve(
    A: Any,
    b: Any,
    *,
    restart: int = 30,
    rtol: float = 1e-8,
    threads: int = 1,
    time_limit: float | None = TIME_LIMIT,
    selector: str | os.PathLike[str] | None = None,
    x0: Any = None,
    method: str | None = None,
    preconditioner: Any = None,
    max_error: float = MAX_ERROR,
) -> Solution:
    """Solves A x = b by whichever method looks quickest, and estimates how far x is from the solution.

    It goes on until ‖b − Ax‖ ≤ `rtol` ‖b‖ and the error is at most `max_error`. If only the first can be
    had, the result is `converged` but not `accurate`, and an AccuracyWarning says so. Failing is a status. A
    system that is rectangular or not finite raises ValueError.

    Args:
        A: A square SciPy sparse matrix of any format, a dense array or a LinearOperator; real or complex.
        b: One value per row, or a column of them for each right-hand side.
        restart: Iterations per cycle of GMRES.
        rtol: The relative residual to reach.
        threads: The most threads for our own iterations to use.
        time_limit: Seconds for everything; None for no limit.
        selector: A ranker.npz from the workflow, whose first choice comes first; or a selector.npz, whose
            ranking of GMRES's preconditioners orders the iterations. By default, PERFATLAS_SELECTOR's.
        x0: Where iterations start, in the shape of `b`.
        method: The only candidate to use, such as "cholmod" or "cg+ic0"; or "cg", "bicgstab" or "gmres", with
            `preconditioner` or none.
        preconditioner: Applies about A⁻¹: a function, a LinearOperator or matrix as SciPy's M, or an object
            with `.solve`.
        max_error: The relative error in x up to which it is accurate.

    Example:
        >>> solve([[0, 2], [1, 0]], [4, 3]).x.round(6)
        array([3., 2.])
    """
    began = monotonic()
    prepared = Prepared(
        as_system(A), 1, restart, rtol, threads, time_limit, selector, method, preconditioner, max_error
    )
    return prepared._solve(b, x0, began)


def prepare(
    A: Any,
    *,
    restart: int = 30,
    rtol: float = 1e-8,
    threads: int = 1,
    time_limit: float | None = TIME_LIMIT,
    selector: str | os.PathLike[str] | None = None,
    method: str | None = None,
    preconditioner: Any = None,
    max_error: float = MAX_ERROR,
) -> "Prepared":
    """Chooses a method for A and sets it up, once for many right-hand sides. The arguments are `solve`'s.

    A is copied. `time_limit` holds for this call, and again for each later one.

    Example:
        >>> prepared = prepare([[2, 0], [0, 4]])
        >>> prepared.solve([2, 2]).x.round(6)
        array([1. , 0.5])
    """
    prepared = Prepared(
        _own_copy(A),
        MANY_SOLVES,
        restart,
        rtol,
        threads,
        time_limit,
        selector,
        method,
        preconditioner,
        max_error,
    )
    prepared._set_up()
    return prepared


class Prepared:
    """A matrix with a method that is set up for it. `prepare` makes one."""

    def __init__(
        self,
        system: System,
        solves: int,
        restart: int,
        rtol: float,
        threads: int,
        time_limit: float | None,
        selector: str | os.PathLike[str] | None,
        method: str | None,
        preconditioner: Any,
        max_error: float,
    ) -> None:
        self._seconds = math.inf if time_limit is None else real("time_limit", time_limit, math.inf)
        self._tolerances = real("rtol", rtol), real("max_error", max_error)
        options = {"restart": whole("restart", restart, 1), "threads": whole("threads", threads, 1)}
        if isinstance(preconditioner, str):
            raise InputError(
                f"preconditioner is for one of your own. For ours, pass method='gmres+{preconditioner}'."
            )
        if preconditioner is not None:
            options["preconditioner"] = preconditioner
        fixed = None if method is None else _named(method, system.matrix_free or preconditioner is not None)
        self._search = Search(system, fixed, _hints(selector), solves, options)
        self._lock = threading.Lock()

    @property
    def method(self) -> str:
        """The candidate that is set up; empty if none worked."""
        return self._search.method

    def solve(self, b: Any, *, x0: Any = None) -> Solution:
        """As `solve`. If the kept method falls short for this `b`, another takes its place."""
        return self._solve(b, x0, monotonic())

    def update(self, A: Any) -> None:
        """Takes new values in the same pattern, keeping the method and the order of elimination."""
        old, new = self._search.system, _own_copy(A)
        if (old.rows, old.matrix_free) != (new.rows, new.matrix_free) or not old.same_pattern(new):
            raise InputError(
                f"The new matrix has another pattern: {new.rows:,} rows and {new.entries:,} stored entries, "
                f"against {old.rows:,} and {old.entries:,}. Keep its zeros stored, or call prepare again."
            )
        new.adopt(old.pattern_facts())
        with self._lock:
            self._search.change(new)
        self._set_up()

    def _set_up(self) -> None:
        """Only solving shows whether a method works, so this solves for a random x."""
        system = self._search.system
        with np.errstate(all="ignore"):
            b = np.asarray(system.A @ scatter(system.rows), complex if system.complex else float)
            if b.any() and np.isfinite(b).all():
                with self._lock:
                    self._search.run(b[None], None, Goal(*self._tolerances, monotonic() + self._seconds))

    def _solve(self, b: Any, x0: Any, began: float) -> Solution:
        goal = Goal(*self._tolerances, began + self._seconds)
        with self._lock, np.errstate(all="ignore"):
            right_hand_sides = RightHandSides(self._search.system, b, x0)
            found = (
                self._search.run(right_hand_sides.rows, right_hand_sides.starts, goal)
                if len(right_hand_sides.rows)
                else Findings([])
            )
            x = right_hand_sides.solution([answer.x for answer in found.answers])
        solution = self._solution(x, found, goal, began)
        if solution.converged and not solution.accurate:
            warnings.warn(doubt(solution.error), AccuracyWarning, stacklevel=3)
        return solution

    def _solution(self, x: np.ndarray, found: Findings, goal: Goal, began: float) -> Solution:
        answers = found.answers
        if not answers:  # b is zero, and so is x, but a singular matrix has other solutions too
            answers = [Answer(x, 0.0, math.inf if x.size and self._search.system.singular else 0.0)]
        worst = max(answers, key=lambda answer: answer.residual)
        converged, error = worst.residual <= goal.rtol, max(answer.error for answer in answers)
        status = "converged" if converged else "time_limit" if found.out_of_time else "stagnated"
        reason, ready_at = REASONS[status], max(found.ready_at, began)
        if status == "stagnated" and self._search.fixed:
            reason = found.attempts[-1].partition(": ")[2]
            status = "setup_failed" if found.unset or reason.startswith("set-up") else status
        return Solution(
            x,
            converged,
            sum(answer.iterations for answer in answers),
            worst.residual,
            status,
            reason,
            ready_at - began,
            monotonic() - ready_at,
            found.method or self._search.method or "none",
            tuple(found.attempts),
            error,
            converged and error <= goal.max_error,
            history=np.concatenate(worst.history) if worst.history else np.array([worst.residual]),
        )


def doubt(error: float) -> str:
    """What to tell the user of an answer that has converged but is not accurate."""
    if error < 1:
        return f"The residual is small, but x may be off by {error:.1g} of its size."
    return "The residual is small, but x may be far off: the matrix is singular, or too nearly so to tell."


def _own_copy(A: Any) -> System:
    system = as_system(A)
    if not system.matrix_free:
        system.A = system.A.copy()
    return system


def _named(method: str, matrix_free: bool) -> Candidate:
    table = MATRIX_FREE if matrix_free else MATRIX_FREE | CANDIDATES
    if isinstance(method, str) and method in table:
        return table[method]
    if matrix_free:
        raise InputError(
            f"With a LinearOperator or a preconditioner of your own, method is one of {', '.join(table)}; "
            f"not {method!r}."
        )
    raise InputError(f"Unknown method {method!r}. {suggestion(str(method), [*OURS, *MATRIX_FREE])}")


def _hints(selector: str | os.PathLike[str] | None) -> Hints:
    """The user's model is read at once, so that a bad file never goes unnoticed."""
    if not (named := selector or os.environ.get(SELECTOR_VARIABLE)):
        return Hints()
    shipped = candidate_selector.SHIPPED
    is_users_own = load_candidate_selector(selector) is not load_candidate_selector(shipped)
    if is_users_own or shipped.samefile(Path(named).expanduser()):
        return Hints(partial(candidate_selector.expected_slowdowns, selector=selector), trusted=True)
    from perfatlas.solver.models.gmres_selector import load_gmres_selector
    from perfatlas.solver.solving.advice import advise

    def ranked(system: System) -> list[str]:
        usable = (each for each in advise(system.realified.A, selector=selector) if each.slowdown < math.inf)
        return list(dict.fromkeys(f"gmres+{each.preconditioner}" for each in usable))

    load_gmres_selector(selector)
    return Hints(preferred=ranked)
