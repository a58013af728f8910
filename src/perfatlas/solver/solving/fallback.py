"""One call that solves a system: the ranked GMRES choices, then a pivoting ILU, then a direct solve."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from perfatlas.core.errors import InputError
from perfatlas.solver.krylov.gmres import GmresResult, GmresRun
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.krylov.operands import checked_matrix, checked_vector
from perfatlas.solver.selection.features import matrix_features
from perfatlas.solver.selection.inputs import step_cost
from perfatlas.solver.selection.probes import PROBE_ITERATIONS, probe
from perfatlas.solver.selection.selector import Selector, load_selector
from perfatlas.solver.solving.race import Entrant, iterations_left, race, seed_costs
from perfatlas.solver.solving.residual import true_residual
from perfatlas.solver.solving.superlu.client import run_superlu

TIME_LIMIT = 60.0
# A probe that looks this many iterations from done goes on at once: the other probes would cost more.
NEARLY_DONE = 30
# GMRES gives way to the factorisations when no run looks within this many iterations of done; on a small
# matrix, within the cost of starting SuperLU's process.
PATIENT_ITERATIONS = 2000
LEAST_PATIENCE = 4e8
# Of the time left, the most that each stage takes. The last is GMRES again, if a run is still gaining.
RANKED_SHARE = 0.6
FACTORISATION_SHARES = {"ilutp": 0.25, "lu": 0.8, "regularised_lu": 0.8}
# In that last stage, a run that needs more iterations than this has stalled.
HOPELESS_ITERATIONS = 100_000
REASONS = {
    "converged": "",
    "time_limit": "the tolerance was not met in time",
    "stagnated": "every method stopped short; the system may have no solution that double precision can hold",
}


@dataclass(frozen=True, eq=False)
class Solution(GmresResult):
    """The outcome of `solve`. If nothing converged, `x` is the best that any method reached."""

    method: str = ""
    """What gave `x`: gmres+PRECONDITIONER, gmres+ilutp, lu or regularised_lu."""
    attempts: tuple[str, ...] = ()
    """What else was tried and given up, in words."""


@dataclass(frozen=True)
class _Candidate:
    method: str
    x: np.ndarray | None
    iterations: int
    remark: str
    """Why it ended, should `x` not do."""


def _of_run(name: str, run: GmresRun, remark: str = "") -> _Candidate:
    outcome = run.result()
    remark = remark or outcome.reason or "the residual does not hold up when checked"
    return _Candidate(f"gmres+{name}", outcome.x, outcome.iterations, remark)


class _Search:
    """The methods in turn. Each stage yields candidates, and goes no further than its caller asks."""

    def __init__(self, A: csr_array, b: np.ndarray, rtol: float, deadline: float) -> None:
        self.A, self.b, self.rtol, self.deadline = A, b, rtol, deadline
        self.entrants: list[Entrant] = []
        self.costs = step_cost(A.shape[0], A.nnz)
        self.patience = max(PATIENT_ITERATIONS * self.costs.max(), LEAST_PATIENCE)
        self.ranked_at = math.inf
        self.cut_short = False

    def seconds_left(self) -> float:
        return max(self.deadline - perf_counter(), 0)

    def rank(self, selector: Selector, **options: Any) -> Iterator[_Candidate]:
        described: dict[str, float] = {}
        for name, cost in zip(PRECONDITIONERS, self.costs, strict=True):
            tried = probe(self.A, self.b, name, rtol=self.rtol, time_limit=self.seconds_left(), **options)
            described |= tried.values
            if tried.run.status is None and iterations_left(tried.run.history, self.rtol) <= NEARLY_DONE:
                tried.run.advance(2 * NEARLY_DONE)
            if tried.run.status is None:
                self.entrants.append(Entrant(name, tried.run, cost))
            else:
                yield _of_run(name, tried.run, "" if tried.run.iterations else tried.finding)
            if not self.seconds_left():
                return
        by_kernel = selector.slowdowns(described | matrix_features(self.A))[0]
        slowdowns = dict(zip(PRECONDITIONERS, by_kernel.min(axis=1), strict=True))
        self.entrants.sort(key=lambda entrant: slowdowns[entrant.name])
        seed_costs(self.entrants, [slowdowns[entrant.name] for entrant in self.entrants], self.patience)
        self.ranked_at = perf_counter()

    def iterate(self, patience: float, share: float) -> Iterator[_Candidate]:
        for entrant in race(self.entrants, self.rtol, patience, perf_counter() + share * self.seconds_left()):
            yield _of_run(entrant.name, entrant.run)

    def factorise(self) -> Iterator[_Candidate]:
        for method, share in FACTORISATION_SHARES.items():
            if not (seconds := share * self.seconds_left()):
                return
            reply = run_superlu(method, self.A, self.b, self.rtol, seconds)
            self.cut_short |= reply.timed_out
            name = f"gmres+{method}" if method == "ilutp" else method
            yield _Candidate(name, reply.x, reply.iterations, reply.failure or "the residual stopped falling")
            if reply.timed_out and method == "lu":
                return  # the regularised system is twice the size

    def candidates(self, selector: Selector, **options: Any) -> Iterator[_Candidate]:
        yield from self.rank(selector, **options)
        yield from self.iterate(self.patience, RANKED_SHARE)
        yield from self.factorise()
        yield from self.iterate(HOPELESS_ITERATIONS * self.costs.max(), 1)
        while self.entrants:
            entrant = self.entrants.pop(0)
            yield _of_run(entrant.name, entrant.run, _left_behind(entrant))


def _left_behind(entrant: Entrant) -> str:
    return f"left at a residual of {entrant.run.history[-1]:.2g} after {entrant.run.iterations:,} iterations"


def solve(
    A: Any,
    b: Any,
    *,
    restart: int = 30,
    rtol: float = 1e-8,
    threads: int = 1,
    time_limit: float | None = TIME_LIMIT,
    selector: str | os.PathLike[str] | None = None,
) -> Solution:
    """Solves A x = b until ‖b − Ax‖ ≤ `rtol` ‖b‖, by whichever method gets there.

    GMRES follows the ranking of `advise`, and leaves a choice that stalls. Then come SuperLU's pivoting ILU,
    its LU, and a regularised LU for singular systems, all in another process, which may crash or be stopped
    without harm to this one. Failing is a status. A system that is complex, rectangular or not finite raises
    ValueError.

    Args:
        A: A square SciPy sparse matrix of any format, or a dense array.
        b: One value per row.
        restart: Iterations per cycle of GMRES.
        rtol: The relative residual to reach.
        threads: The most threads for GMRES to use.
        time_limit: Seconds for everything, advice included; None for no limit.
        selector: As for `advise`.

    Example:
        >>> solve([[0, 2], [1, 0]], [4, 3]).x.round(6)
        array([3., 2.])
    """
    began = perf_counter()
    seconds = math.inf if time_limit is None else time_limit
    if not (isinstance(seconds, Real) and seconds >= 0):
        raise InputError(f"time_limit must be a number of seconds, or None, not {time_limit!r}.")
    model, A = load_selector(selector), checked_matrix(A)
    b = checked_vector(b, A.shape[0])
    search = _Search(A, b, rtol, began + seconds)
    best, least, attempts = _Candidate("gmres+none", np.zeros(len(b)), 0, ""), float(b.any()), []
    for candidate in search.candidates(model, restart=restart, threads=threads):
        # A run that never moved needs no check, and there are often several.
        moved = candidate.x is not None and candidate.x.any()
        if moved and (residual := true_residual(A, b, candidate.x, rtol)) < least:
            best, least = candidate, residual
        if least <= rtol:
            break
        attempts.append(f"{candidate.method}: {candidate.remark}")
    left = (entrant for entrant in search.entrants if entrant.run.iterations > PROBE_ITERATIONS)
    attempts += [f"gmres+{entrant.name}: {_left_behind(entrant)}" for entrant in left]
    out_of_time = search.cut_short or not search.seconds_left()
    status = "converged" if least <= rtol else "time_limit" if out_of_time else "stagnated"
    ended = perf_counter()
    ranked = min(search.ranked_at, ended)
    timing = (ranked - began, ended - ranked)
    return Solution(
        best.x,
        least <= rtol,
        best.iterations,
        least,
        status,
        REASONS[status],
        *timing,
        best.method,
        tuple(attempts),
    )
