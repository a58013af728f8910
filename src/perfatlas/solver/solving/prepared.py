"""`solve` for one system, and `prepare` for many with the same matrix or a changing one."""

import copy
import math
import os
import threading
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError
from perfatlas.solver.solving.calls.new_values import own_copy, with_new_values
from perfatlas.solver.solving.calls.null_spaces import checked_vectors
from perfatlas.solver.solving.calls.problem import Problem
from perfatlas.solver.solving.calls.right_hand_sides import RightHandSides
from perfatlas.solver.solving.calls.settings import Settings
from perfatlas.solver.solving.calls.verdict import solution_of, warn_unless_accurate
from perfatlas.solver.solving.operators import as_system
from perfatlas.solver.solving.outcome import MAX_ERROR, Answer, Solution
from perfatlas.solver.solving.search import Findings
from perfatlas.solver.solving.system import System, scatter

TIME_LIMIT = 60.0
# `prepare` chooses as if for this many right-hand sides.
MANY_SOLVES = 100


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
    nullspace: Any = None,
    near_nullspace: Any = None,
) -> Solution:
    """Solve A x = b by whichever method looks quickest, and estimate how far x is from the solution.

    It goes on until the error is at most `max_error`, and either ‖b − Ax‖ ≤ `rtol` ‖b‖ or x is right to
    working precision. Any other outcome is a Solution that is not `accurate`, with an AccuracyWarning.

    Args:
        A: A square SciPy sparse matrix of any format, a dense array or a LinearOperator; real or complex.
        b: One value per row, or a column of them for each right-hand side.
        restart: Iterations per cycle of GMRES.
        rtol: The relative residual to reach.
        threads: The most threads to use.
        time_limit: Seconds for everything; None for no limit.
        selector: A ranker.npz from the workflow, whose first choice comes first; or a selector.npz, whose
            ranking of GMRES's preconditioners orders the iterations. By default, PERFATLAS_SELECTOR's.
        x0: Where iterations start, in the shape of `b`. They also resolve the change from x0 to x, however
            small it is beside x.
        method: The only candidate to use, such as "lu" or "cg+ic0"; or "cg", "bicgstab" or "gmres", with
            `preconditioner` or none.
        preconditioner: Applies about A⁻¹: a function, a LinearOperator or matrix as SciPy's M, or an object
            with `.solve`.
        max_error: The relative error in x up to which it is accurate.
        nullspace: A vector that A takes to zero, or several as columns. x is then the solution that is
            orthogonal to them. If every row of A sums to zero, the constants are recognised without it.
        near_nullspace: Vectors that A takes nearly to zero, such as rigid-body modes, for multigrid.

    Returns:
        x with its residual, its estimated error and the method that gave it.

    Raises:
        ValueError: The system is rectangular or not finite, or an option is not valid.

    Example:
        >>> solve([[0, 2], [1, 0]], [4, 3]).x.round(6)
        array([3., 2.])
        >>> solve([[1, 1], [1, 1]], [2, 2], nullspace=[1, -1]).x.round(6)
        array([1., 1.])
    """
    began = monotonic()
    settings = Settings(1, restart, rtol, threads, time_limit, selector, method, preconditioner, max_error)
    solution = Prepared(as_system(A), settings, nullspace, near_nullspace)._solve(b, x0, "N", began)
    warn_unless_accurate(solution)
    return solution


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
    nullspace: Any = None,
    near_nullspace: Any = None,
) -> "Prepared":
    """Choose a method for A and set it up, once for many right-hand sides.

    Args:
        A: As for `solve`, as are the options. A matrix is copied.
        time_limit: Seconds for this call, and again for each later solve.

    Returns:
        The prepared matrix, which solves for any b and takes new values.

    Example:
        >>> prepared = prepare([[2, 0], [0, 4]])
        >>> prepared.solve([2, 2]).x.round(6)
        array([1. , 0.5])
    """
    began = monotonic()
    settings = Settings(
        MANY_SOLVES, restart, rtol, threads, time_limit, selector, method, preconditioner, max_error
    )
    prepared = Prepared(own_copy(A), settings, nullspace, near_nullspace)
    prepared._set_up(began)
    return prepared


class _Turns:
    """A lock that refuses the thread which holds it, where a plain one would wait for ever."""

    def __init__(self) -> None:
        self._lock, self._holder = threading.Lock(), 0

    def __enter__(self) -> None:
        if self._holder == threading.get_ident():
            raise InputError("An operator or preconditioner must not use the prepared matrix that calls it.")
        self._lock.acquire()
        self._holder = threading.get_ident()

    def __exit__(self, *_: object) -> None:
        self._holder = 0
        self._lock.release()


class Prepared:
    """A matrix with a method that is set up for it. `prepare` makes one.

    It can be copied and pickled. A copy has the matrix, the options and the choice of method, and sets that
    up again in its first solve.
    """

    def __init__(
        self, system: System, settings: Settings, nullspace: Any = None, near_nullspace: Any = None
    ) -> None:
        given = checked_vectors(nullspace, system, "nullspace")
        near = checked_vectors(near_nullspace, system, "near_nullspace")
        self._problem = Problem(system, settings.plan(system), given, near)
        self._settings, self._lock = settings, _Turns()

    @property
    def method(self) -> str:
        """The candidate that is kept for the next solve; empty if none has worked."""
        return self._problem.search.method

    def solve(self, b: Any, *, x0: Any = None, trans: str = "N") -> Solution:
        """Solve for `b` as `solve` does. If the kept method falls short, another takes its place.

        Args:
            b: One value per row, or a column of them for each right-hand side.
            x0: Where iterations start, in the shape of `b`.
            trans: "N" solves with A, "T" with its transpose and "H" with its conjugate transpose.

        Returns:
            x with its residual, its estimated error and the method that gave it.

        Example:
            >>> prepare([[1, 2], [0, 1]]).solve([1, 5], trans="T").x.round(6)
            array([1., 3.])
        """
        solution = self._solve(b, x0, trans, monotonic())
        warn_unless_accurate(solution)
        return solution

    def update(self, A: Any) -> None:
        """Take a copy of new values, which the next solve sets the kept method up for.

        The analysis of the pattern is kept where entries have only vanished, and made anew if any appears.

        Args:
            A: A matrix of the same size, or an operator in place of an operator.

        Example:
            >>> prepared = prepare([[2, 0], [0, 4]])
            >>> prepared.update([[2, 1], [0, 4]])
            >>> prepared.solve([3, 4]).x.round(6)
            array([1., 1.])
        """
        with self._lock:
            old = self._problem.system
            new = with_new_values(old, A)
            if new.rows != old.rows:
                raise InputError(
                    f"The new matrix has another size: {new.rows:,} rows against {old.rows:,}. "
                    "Call prepare again."
                )
            if new.matrix_free != old.matrix_free:
                raise InputError("An operator and a matrix cannot replace each other. Call prepare again.")
            self._problem.change(new)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            problem = self._problem
            vectors = (None if rows is None else rows.T for rows in (problem.given, problem.near))
            return _restored, (problem.system.A, self._settings, *vectors, problem.search.kept)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Prepared":
        """Copy all but the caller's preconditioner, which may hold a library's factors."""
        A, settings, *rest = self.__reduce__()[1]
        return _restored(copy.deepcopy(A, memo), replace(settings), *rest)

    def _set_up(self, began: float) -> None:
        """Solve for a random x, since only solving shows whether a method works."""
        system, goal = self._problem.system, self._settings.goal(began)
        with np.errstate(all="ignore"):
            b = np.array(system.A @ scatter(system.rows), complex if system.complex else float)
            if b.any() and np.isfinite(b).all():
                self._problem.run(b[None], None, goal)
                self._problem.search.ready(goal)

    def _solve(self, b: Any, x0: Any, trans: str, began: float) -> Solution:
        if trans not in ("N", "T", "H"):
            raise InputError(f'trans must be "N", "T" or "H", not {trans!r}.')
        goal = self._settings.goal(began)
        with self._lock, np.errstate(all="ignore"):
            right_hand_sides = RightHandSides(self._problem.system, b, x0, conjugate=trans == "H")
            problem = self._problem if trans == "N" else self._problem.transposed(goal)
            if len(right_hand_sides.rows):
                found = problem.run(right_hand_sides.rows, right_hand_sides.starts, goal)
                x = right_hand_sides.solution([answer.x for answer in found.answers])
            else:
                found = _findings_for_zero(problem, x := right_hand_sides.solution([]))
            found.method = found.method or problem.search.method
        return solution_of(x, found, goal, began, self._settings.method is not None)


def _findings_for_zero(problem: Problem, x: np.ndarray) -> Findings:
    """Judge x = 0 for b = 0. A singular matrix has other solutions too, unless its null space is known."""
    if problem.null:
        return Findings([Answer(x, 0.0, 0.0)], nullity=problem.null.dimension)
    return Findings([Answer(x, 0.0, math.inf if x.size and problem.system.singular else 0.0)])


def _restored(A: Any, settings: Settings, nullspace: Any, near_nullspace: Any, kept: Any) -> Prepared:
    prepared = Prepared(as_system(A), settings, nullspace, near_nullspace)
    prepared._problem.search.kept = kept
    return prepared
