"""Tries candidates on one matrix until an answer is good, and keeps the one that worked for the next time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from time import monotonic
from typing import Any

import numpy as np

from perfatlas.solver.solving import costs
from perfatlas.solver.solving.candidates import MATRIX_FREE, Candidate
from perfatlas.solver.solving.choice import Agenda, Hints, Step, is_tiny
from perfatlas.solver.solving.libraries.installed import is_installed
from perfatlas.solver.solving.libraries.isolation import Isolated
from perfatlas.solver.solving.methods.factorised import Factorised
from perfatlas.solver.solving.outcome import Answer, GaveUp, Goal, Indefinite, OutOfTime, Solver
from perfatlas.solver.solving.system import System

# A library factorises in this process on up to so many rows, if it is expected to end within so many seconds.
# A factorisation without pivoting holds no surprise, so for it only the seconds count.
IN_PROCESS_ROWS, IN_PROCESS_SECONDS = 10_000, 0.3
# The ordering before it stays in this process up to so many entries.
IN_PROCESS_ENTRIES = 1_000_000
# Of the time left, the most that a library's method gets while others wait, and the most for an ordering.
LIBRARY_SHARE, ORDERING_SHARE = 0.8, 0.3
# A factorisation never starts if it is expected to take this many times the time left.
HOPELESS = 1.5
# Once the residual is met, a method may take so many seconds for a better x, or times the cost so far.
AFFORDABLE_SECONDS, AFFORDABLE_RATIO = 1.0, 10
# At most so many iterations are tried for that.
MAX_RETRIES = 2
# After these, nothing is tried for it.
LAST_WORD = ("scaled_lu", "regularised_lu")


@dataclass
class Findings:
    """The best answer for each right-hand side, and how the search went."""

    answers: list[Answer]
    method: str = ""
    attempts: list[str] = field(default_factory=list)
    ready_at: float = 0.0
    """When the last candidate was set up, if any was."""
    out_of_time: bool = False
    unset: bool = True
    """No candidate got past its set-up."""


def _badness(answer: Answer, goal: Goal) -> tuple[float, float, float]:
    """An error of 1 or more says nothing of x, so between such answers the residual decides."""
    return max(answer.residual, goal.rtol), min(answer.error, 1), answer.residual


class Search:
    """`fixed` is the only candidate to use; `options` go to each one's set-up."""

    def __init__(
        self,
        system: System,
        fixed: Candidate | None,
        hints: Hints,
        solves: int,
        options: dict[str, Any],
    ) -> None:
        self.system, self.fixed, self.hints, self.solves, self.options = (
            system,
            fixed,
            hints,
            solves,
            options,
        )
        self.kept: Step | None = None
        self._solver: Solver | None = None
        self._exhausted = False

    @property
    def method(self) -> str:
        return self._name(self.kept) if self.kept else ""

    def change(self, system: System) -> None:
        """Go on with new values, and try the kept candidate first."""
        self.system, self._solver, self._exhausted = system, None, False

    def run(self, right_hand_sides: np.ndarray, starts: np.ndarray | None, goal: Goal) -> Findings:
        if isinstance(self._solver, Factorised) and goal.seconds_left():  # the path of a prepared matrix
            answers = self._solver.solve(right_hand_sides, starts, goal)
            if all(answer.settles(goal) for answer in answers):
                return Findings(answers)
        found = Findings([Answer(np.zeros_like(b), 1.0) for b in right_hand_sides])
        agenda = Agenda(
            self.system, self.hints, max(self.solves, len(right_hand_sides)), partial(self._analyse, goal)
        )
        winner, first, spent, retries = self.kept, self.kept, 0.0, 0
        for step in chain([first] if first else [], self._steps(agenda)):
            converged = all(answer.residual <= goal.rtol for answer in found.answers)
            if converged and step.seconds > max(AFFORDABLE_SECONDS, AFFORDABLE_RATIO * spent):
                break
            if first and step is not first and step.candidate is first.candidate:
                continue
            retries += converged and not step.candidate.direct
            if retries > MAX_RETRIES and not step.candidate.direct:
                continue
            if found.out_of_time and not goal.seconds_left():
                break
            spent += step.seconds if step.seconds < math.inf else 0
            if self._try(step, agenda, right_hand_sides, starts, goal, found):
                winner, found.method = step, self._name(step)
            if all(answer.settles(goal) for answer in found.answers):
                return found
            converged = all(answer.residual <= goal.rtol for answer in found.answers)
            if converged and (step.candidate.name in LAST_WORD or (step is first and self._exhausted)):
                break
        self._exhausted = not found.out_of_time
        if winner is not self.kept:
            self.kept, self._solver = winner, None
        return found

    def _steps(self, agenda: Agenda) -> Iterator[Step]:
        if self.fixed:
            yield Step(self.fixed, 0)
        elif self.system.matrix_free or "preconditioner" in self.options:
            names = ("cg",) * self.system.definite + ("gmres", "bicgstab", "gmres100")
            yield from (Step(MATRIX_FREE[name], 0) for name in names)
        else:
            yield from agenda

    def _analyse(self, goal: Goal) -> None:
        """Finds the system's `fill`. On a large graph the ordering itself can run away."""
        system = self.system

        def facts() -> dict[str, Any]:
            found = {"fill": system.fill} | system.pattern_facts()
            return {name: fact for name, fact in found.items() if name != "analyses"}

        if (
            system.entries > IN_PROCESS_ENTRIES
            and is_installed("cvxopt")
            and "fill" not in system.pattern_facts()
        ):
            share = replace(goal, deadline=monotonic() + ORDERING_SHARE * goal.seconds_left())
            system.adopt(Isolated(facts, share, hand_over=True).made)

    def _name(self, step: Step) -> str:
        return f"{step.candidate.method}+user" if "preconditioner" in self.options else step.candidate.name

    def _try(
        self,
        step: Step,
        agenda: Agenda,
        right_hand_sides: np.ndarray,
        starts: np.ndarray | None,
        goal: Goal,
        found: Findings,
    ) -> bool:
        """Gives whether the step improved on `found`, which it updates."""
        unsettled = [at for at, answer in enumerate(found.answers) if not answer.settles(goal)]
        if len(unsettled) < len(right_hand_sides):
            right_hand_sides, starts = (
                right_hand_sides[unsettled],
                None if starts is None else starts[unsettled],
            )
        try:
            answers = self._answers(step, agenda, right_hand_sides, starts, goal, found)
        except (GaveUp, MemoryError) as failure:
            self._solver = None
            found.out_of_time |= isinstance(failure, OutOfTime)
            agenda.indefinite |= isinstance(failure, Indefinite)
            found.attempts.append(f"{self._name(step)}: {str(failure) or 'out of memory'}")
            return False
        improved = False
        for at, answer in zip(unsettled, answers, strict=True):
            if _badness(answer, goal) < _badness(found.answers[at], goal):
                found.answers[at], improved = answer, True
        if poor := next((answer for answer in answers if not answer.settles(goal)), None):
            remark = poor.remark or "the residual is met, but the error " + (
                f"may be {poor.error:.1g}" if poor.error < 1 else "has no bound"
            )
            found.attempts.append(f"{self._name(step)}: {remark}")
            found.out_of_time |= not goal.seconds_left()
            agenda.indefinite |= poor.indefinite
            if poor.cost_left is not None:
                agenda.postpone(step, poor.cost_left)
        return improved

    def _answers(
        self,
        step: Step,
        agenda: Agenda,
        right_hand_sides: np.ndarray,
        starts: np.ndarray | None,
        goal: Goal,
        found: Findings,
    ) -> list[Answer]:
        candidate = step.candidate
        if step is not self.kept:
            self.kept, self._solver = step, None  # frees the last set-up before the next is made
        if not goal.seconds_left():
            raise OutOfTime
        if candidate.library and not self.fixed:
            goal = replace(goal, deadline=monotonic() + LIBRARY_SHARE * goal.seconds_left())
        if self._solver is None or (isinstance(self._solver, Isolated) and self._solver.lost):
            self._solver = self._set_up(step, goal)
            found.ready_at = monotonic()
        found.unset = False
        if not candidate.direct:
            apart = isinstance(self._solver, Isolated)
            goal = replace(
                goal, worth=partial(float.__ge__, agenda.firm_rival_seconds()) if apart else agenda.worth
            )
        return self._solver.solve(right_hand_sides, starts, goal)

    def _set_up(self, step: Step, goal: Goal) -> Solver:
        candidate, system = step.candidate, self.system
        if obstacle := candidate.obstacle(system):
            raise GaveUp(f"set-up fails: {obstacle}")
        seconds = 0.0
        if candidate.direct and not is_tiny(system):
            self._analyse(goal)
            seconds = costs.factorisation_seconds(system, candidate.name, system.fill, 1)
        if candidate.direct and system.fill_is_known and seconds >= HOPELESS * goal.seconds_left():
            if seconds == math.inf:
                raise GaveUp("not started, since its factors would not fit into memory")
            raise OutOfTime(f"not started, since it would take about {seconds:.2g} s")
        build = partial(candidate.load(), system, candidate, **self.options)
        estimated = candidate.direct or is_tiny(system)
        bounded = (estimated and system.rows <= IN_PROCESS_ROWS) or candidate.name in costs.UNPIVOTED
        if not candidate.library or (bounded and seconds <= min(IN_PROCESS_SECONDS, goal.seconds_left())):
            return build()
        return Isolated(build, goal)
