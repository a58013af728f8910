"""Follows a ranking of paused GMRES runs, and leaves one that is slow or stalls for the next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from perfatlas.solver.krylov.gmres import GmresRun

# A run is judged after each slice: a cycle or two, since GMRES slows down at its first restart.
SLICE = 60
# The next in the ranking gets a slice once the leader looks this many slices from done, times the ratio of
# their predicted slowdowns: a look then costs little beside what it may save.
SLICES_BEFORE_RIVAL = 6
# Late slices grow by this share of the iterations so far, which keeps judging cheap.
SLICE_GROWTH = 0.2


@dataclass
class Entrant:
    name: str
    run: GmresRun
    step_cost: float
    """The modelled cost of an iteration. Decisions rest on it, not on the clock, so that they repeat."""
    cost_left: float = math.inf
    """To reach the tolerance: a guess from the ranking until the run's first slice, then its own trend."""

    def take_slice(self, rtol: float, seconds: float) -> None:
        done = self.run.iterations
        self.run.advance(max(SLICE, round(SLICE_GROWTH * done)), seconds)
        self.cost_left = self.step_cost * iterations_left(self.run.history, rtol)


def iterations_left(history: np.ndarray, rtol: float) -> float:
    """How many more iterations reach `rtol`, if the residual falls on as over the later half of `history`."""
    span = len(history) // 2
    if not span or not 0 < history[-1] < history[-1 - span] < math.inf:
        return math.inf
    rate = (math.log(history[-1 - span]) - math.log(history[-1])) / span
    distance = math.log(history[-1]) - math.log(max(rtol, math.ulp(0)))
    return max(distance, 0) / rate if rate else math.inf


def seed_costs(entrants: list[Entrant], slowdowns: list[float], patience: float) -> None:
    """Order the first slices by the ranking. Each entrant gets one before the race gives up on them all."""
    for entrant, slowdown in zip(entrants, slowdowns, strict=True):
        guess = SLICES_BEFORE_RIVAL * SLICE * entrants[0].step_cost * slowdown / slowdowns[0]
        entrant.cost_left = min(guess, patience)


def race(entrants: list[Entrant], rtol: float, patience: float, deadline: float) -> Iterator[Entrant]:
    """Advance whichever run looks nearest to done, and yield each one that ends, removed from `entrants`.

    Stops at `deadline`, or when none looks within `patience`, a cost; the race can be taken up again.
    """
    while entrants and (seconds := deadline - perf_counter()) > 0:
        leader = min(entrants, key=lambda entrant: entrant.cost_left)
        if leader.cost_left > patience:
            return
        leader.take_slice(rtol, seconds)
        if leader.run.status is not None:
            entrants.remove(leader)
            yield leader
