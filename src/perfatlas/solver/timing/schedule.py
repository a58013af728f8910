"""The order of a sweep's runs.

First each preconditioner is screened with one kernel. Then come rounds, each in a new shuffled order, so
that a drift of the machine's speed favours no implementation. What runs next follows from the runs so far
alone, which lets a sweep resume.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import product
from typing import Any

from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.timing.protocol import STOPPED, Protocol, Trial
from perfatlas.solver.timing.stopping import deadline

# The ones that converge most often lead, because the first to converge sets the others' deadline.
SCREENING_ORDER = ("ilu0", "ilut", "dilu", "ssor", "jacobi", "none")
SCREENING_KERNEL = "balanced"
# A better kernel helps every preconditioner, so it rarely makes up for one this much slower than the best.
FINALIST_SLOWDOWN = 1.25
# One cold run says too little about a solve as short as this.
LEAST_FINALIST_SECONDS = 0.002
SHUFFLE_SEED = 0

Implementation = tuple[str, str]
# Runs an implementation. Given seconds, it stops as soon as converging within them is out of reach.
Attempt = Callable[[str, str, float | None], Trial]


def replaying(rows: Sequence[Mapping[str, Any]], attempt: Attempt) -> Attempt:
    """Return an attempt that gives the stored outcome of an implementation in `rows`, and runs the others."""
    trials = (Trial(**{field.name: row[field.name] for field in fields(Trial)}) for row in rows)
    known = {(trial.preconditioner, trial.spmv): trial for trial in trials}

    def replay(preconditioner: str, spmv: str, seconds: float | None) -> Trial:
        trial = known.get((preconditioner, spmv))
        if trial is None or (trial.status == STOPPED and seconds is None):  # that is a second chance
            return attempt(preconditioner, spmv, seconds)
        return trial

    return replay


def by_implementation(runs: Sequence[Trial]) -> dict[Implementation, list[Trial]]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.preconditioner, run.spmv].append(run)
    return grouped


def _best_seconds(screenings: Sequence[Trial]) -> float:
    return min((run.seconds for run in screenings if run.converged), default=math.inf)


def _finalists(screenings: Sequence[Trial], protocol: Protocol) -> set[str]:
    """The preconditioners that are timed with every kernel."""
    slowest = math.inf
    if protocol.stopping == "early":
        slowest = max(FINALIST_SLOWDOWN * _best_seconds(screenings), LEAST_FINALIST_SECONDS)
    return {
        run.preconditioner
        for run in screenings
        if protocol.stopping == "exhaustive" or (run.converged and run.seconds <= slowest)
    }


def _wants_another(runs: Sequence[Trial], protocol: Protocol) -> bool:
    spent = sum(run.seconds for run in runs)
    return not runs or (runs[-1].converged and spent < protocol.repeat_seconds)


def _second_chance(screenings: Sequence[Trial], protocol: Protocol) -> Trial | None:
    """A forecast alone never declares a matrix unsolvable, if a run was half way there in digits."""
    if any(run.converged for run in screenings):
        return None
    halfway = [run for run in screenings if run.status == STOPPED and run.residual**2 <= protocol.rtol]
    return min(halfway, key=lambda run: run.residual, default=None)


def _screen(attempt: Attempt, protocol: Protocol, done: dict[Implementation, list[Trial]]) -> Iterator[Trial]:
    """Afterwards, each preconditioner's first run in `done` is the one that gives its outcome."""
    screenings: list[Trial] = []
    for preconditioner in SCREENING_ORDER:
        if not (runs := done[preconditioner, SCREENING_KERNEL]):
            seconds = deadline(_best_seconds(screenings), protocol) if protocol.stopping == "early" else None
            runs.append(attempt(preconditioner, SCREENING_KERNEL, seconds))
            yield runs[-1]
        screenings.append(runs[0])
    if stopped := _second_chance(screenings, protocol):
        runs = done[stopped.preconditioner, SCREENING_KERNEL]
        runs.remove(stopped)
        if not runs:
            runs.append(attempt(stopped.preconditioner, SCREENING_KERNEL, None))
            yield runs[-1]


def remaining_runs(attempt: Attempt, protocol: Protocol, earlier: Sequence[Trial] = ()) -> Iterator[Trial]:
    """Make the runs that a sweep still needs after `earlier`, and yield each as it ends."""
    done = by_implementation(earlier)
    yield from _screen(attempt, protocol, done)
    screenings = [done[preconditioner, SCREENING_KERNEL][0] for preconditioner in PRECONDITIONERS]
    finalists = _finalists(screenings, protocol)
    order, shuffler = list(product(PRECONDITIONERS, SPMV_KERNELS)), random.Random(SHUFFLE_SEED)
    for finished_rounds in range(1 + protocol.repeats):  # the first warms up
        shuffler.shuffle(order)
        for preconditioner, kernel in order:
            runs = done[preconditioner, kernel]
            if (
                preconditioner in finalists
                and len(runs) == finished_rounds
                and _wants_another(runs, protocol)
            ):
                runs.append(attempt(preconditioner, kernel, None))
                yield runs[-1]
