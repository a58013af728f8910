"""The order in which `solve` tries candidates: always the one that now looks cheapest.

Candidates stand in lines, of which only the heads compete: factorisations, iterations with a simple
preconditioner, multigrid, and the last resorts. A factorisation's cost is first guessed, and found by a
symbolic analysis only once it could win. An iteration's is first guessed, and then read from its own trend.
The selector, which has learnt from timings, can overrule that guess in favour of a factorisation.
"""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from perfatlas.solver.models.candidate_selector import MAX_SLOWDOWN, expected_slowdowns
from perfatlas.solver.solving import costs
from perfatlas.solver.solving.candidates import CANDIDATES, OURS, Candidate
from perfatlas.solver.solving.libraries.installed import is_installed
from perfatlas.solver.solving.outcome import GaveUp
from perfatlas.solver.solving.system import LIKE_DIFFUSION, System

# Up to these, a factorisation comes first without a look at the alternatives.
SMALL_ROWS, SMALL_ENTRIES = 4000, 400_000
# Below this many entries even the symbolic analysis would not pay.
TINY_ENTRIES = 15_000
# An iteration that looks dearer than so many orderings is weighed against the true cost of a factorisation.
# The guess of that cost is made for meshes; on other graphs it can be far too high.
MESH_ORDERINGS, GRAPH_ORDERINGS = 12, 1.5
# A running iteration is left only for a rival that looks this much quicker.
LOYALTY = 1.1
# The iterations of the preconditioners for which the size of the matrix matters little.
STRONG_ITERATIONS = {"amg": 13, "aggregation": 15, "ilutp": 30}
# Beyond this many entries a row, incomplete Cholesky saves too few iterations over SSOR for its dearer steps.
LONG_ROW = 10
LAST_RESORT_ITERATIONS = 3000
LAST_RESORTS = ("cg+ic0", "gmres100+ilut", "gmres+ilutp", "gmres+none", "gmres+jacobi", "gmres+ssor")

# The selector can put first a factorisation that looks up to so many times dearer than an iteration.
MAX_DOUBT = 12
# About how much longer the paper's kernels take than our own.
PAPER_SLOWDOWN = 1.5

SelectorPath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Hints:
    """What models that were trained on timings say of a system."""

    learnt: Callable[..., dict[str, float]] | None = expected_slowdowns
    """Gives each candidate's slowdown from the features, and from the `rule_pick` of the cost model."""
    preferred: Callable[[System], list[str]] | None = None
    """Gives the iterations with a simple preconditioner to use, in order, in place of ours."""
    trusted: bool = False
    """Whether the candidate that `learnt` likes best comes first, whatever the cost model expects."""


def is_small(rows: int, entries: int) -> bool:
    return rows <= SMALL_ROWS and entries <= SMALL_ENTRIES


def is_tiny(system: System) -> bool:
    return system.rows <= SMALL_ROWS and system.entries <= TINY_ENTRIES


@dataclass
class Step:
    candidate: Candidate
    seconds: float
    """What it is expected to cost."""


def _usable(system: System, *names: str) -> list[Candidate]:
    usable = [CANDIDATES[name] for name in names if CANDIDATES[name].applies(system)]
    large = not is_small(system.rows, system.entries)
    return [each for each in usable if not ("definite" in each.needs and large and system.oscillatory)]


def _tiny_factorisations(system: System) -> Iterator[Candidate]:
    if system.symmetric and not system.zero_diagonals and is_installed("cvxopt"):
        yield CANDIDATES["ldl"]
    elif not system.zero_diagonals and system.pattern_symmetry >= 0.5:
        yield CANDIDATES["symmetric_lu"]
    else:
        yield CANDIDATES["lu"]
    yield CANDIDATES["scaled_lu"]


def factorisations(system: System, fill: tuple[float, float], solves: int) -> list[Step]:
    """The quickest that does not pivot, the quickest that does, and then the careful ones."""

    def quickest(*names: str) -> list[Step]:
        steps = [
            Step(each, costs.factorisation_seconds(system, each.name, fill, solves))
            for each in _usable(system, *names)
        ]
        return sorted(steps, key=lambda step: step.seconds)[:1]

    on_diagonal = system.weak_diagonal_share <= 0.01
    pivoting = quickest("umfpack", "symmetric_lu" if on_diagonal else "lu")
    unpivoted = quickest("cholmod", "ldl") if system.zero_diagonals < 0.8 * system.rows else []
    if unpivoted and unpivoted[0].seconds > pivoting[0].seconds:
        unpivoted = []
    return [*unpivoted, *pivoting, *quickest("scaled_lu"), *quickest("regularised_lu")]


def expected_iterations(system: System, candidate: Candidate) -> float:
    """A guess, which includes the solve that estimates the error.

    News must cross the matrix's graph, unless rows that do not sum to zero damp it on the way.
    """
    if candidate.preconditioner in STRONG_ITERATIONS:
        return (
            STRONG_ITERATIONS[candidate.preconditioner]
            * (2 - system.symmetric)
            * (1 if system.regular and not system.uneven else 1.6)
        )
    damping = system.damping
    jacobi = min(30 + 3.2 * system.depth, 25 / math.sqrt(damping) if damping > 0.03 else math.inf)
    if system.opposing_share < LIKE_DIFFUSION and damping <= 0.03:
        jacobi *= 3  # coupled unknowns or higher derivatives
    if system.oscillatory:
        jacobi *= 2
    share = {"none": 1, "jacobi": 1, "ilut": 0.15}.get(candidate.preconditioner, 0.36)
    return jacobi * share * {"cg": 1, "bicgstab": 0.6}.get(candidate.method, 2)


def _iterations(system: System, solves: int, *names: str) -> list[Step]:
    return [
        Step(each, costs.iteration_seconds(system, each, solves * expected_iterations(system, each)))
        for each in _usable(system, *names)
    ]


def _simple_iterations(system: System, solves: int) -> list[Step]:
    def quickest(*names: str) -> list[Step]:
        return sorted(_iterations(system, solves, *names), key=lambda step: step.seconds)[:1]

    if not system.symmetric:
        first = (
            ("bicgstab+ilut",) if system.flat and system.mesh_like else ("bicgstab+ilu0", "bicgstab+jacobi")
        )
        return quickest(*first) + quickest("gmres100+ilu0")
    if system.one_signed:
        long_rows = system.entries > LONG_ROW * system.rows
        return quickest("cg+ssor" if long_rows else "cg+ic0", "cg+jacobi") + quickest("gmres100+ilu0")
    return []  # a saddle point, which none of our preconditioners suits


def _multigrid(system: System, solves: int) -> list[Step]:
    if system.opposing_share < LIKE_DIFFUSION or system.oscillatory:
        return []
    if not system.symmetric:
        return _iterations(system, solves, "gmres+amg") if system.mesh_like else []
    return _iterations(system, solves, "cg+aggregation") if system.mesh_like else []


def _last_resorts(system: System, solves: int) -> list[Step]:
    steps = []
    for each in _usable(system, *LAST_RESORTS):
        iterations = STRONG_ITERATIONS.get(each.preconditioner, LAST_RESORT_ITERATIONS)
        steps.append(Step(each, costs.iteration_seconds(system, each, solves * iterations)))
    return steps


class Agenda:
    """Yields the steps for one system. `solves` is how many right-hand sides to expect.

    `analyse` may find the system's `fill` its own way. Set `indefinite` once a method has shown that.
    """

    def __init__(
        self,
        system: System,
        hints: Hints | None = None,
        solves: int = 1,
        analyse: Callable[[], None] = lambda: None,
    ) -> None:
        self.system, self.hints, self.solves, self._before_analysis = (
            system,
            hints or Hints(),
            solves,
            analyse,
        )
        self._lines: list[list[Step]] = []
        self._direct: list[Step] = []
        self.indefinite = False
        self._analysed, self._guessed = True, math.inf

    def __iter__(self) -> Iterator[Step]:
        system = self.system
        if self.hints.trusted and (favourite := self._favourite()):
            yield Step(favourite, 0)
        if is_tiny(system):
            yield from (Step(each, 0) for each in _tiny_factorisations(system))
            yield Step(CANDIDATES["regularised_lu"], 0)
        elif is_small(system.rows, system.entries):
            yield from factorisations(system, system.fill, self.solves)
        else:
            self._guess_direct()
        self._lines += [*self._iteration_lines(), _last_resorts(system, self.solves)]
        self._heed_selector()
        while line := self._cheapest():
            if line is self._direct and not self._analysed:
                self._analyse()
            else:
                yield line.pop(0)

    def _favourite(self, rule_pick: str | None = None) -> Candidate | None:
        """The selector's first choice among the candidates that apply."""
        if not self.hints.learnt:
            return None
        learnt = self.hints.learnt(self.system.features, rule_pick=rule_pick)
        known = [each for each in _usable(self.system, *OURS) if each.name in learnt]
        return min(known, key=lambda each: learnt[each.name], default=None)

    def _heed_selector(self) -> None:
        """Puts a factorisation before an iteration if matrices like this one have shown that to be quicker.

        The guess of an iteration's cost is the weak part of the model, while that of a factorisation can be
        checked, so the selector is heeded only in this direction.
        """
        while (line := self._cheapest()) is self._direct and not self._analysed:
            self._analyse()
        if not line or line is self._direct or not self._direct or self.solves > 1 or self.hints.preferred:
            return
        most = MAX_DOUBT * line[0].seconds
        if (
            self._guessed <= most
            and (favourite := self._favourite(line[0].candidate.name))
            and favourite.direct
        ):
            if not self._analysed:
                self._analyse()
            if self._direct and self._direct[0].seconds <= most:
                for each in filter(None, self._lines):
                    each[0].seconds = max(each[0].seconds, self._direct[0].seconds)

    def _iteration_lines(self) -> list[list[Step]]:
        system, preferred = self.system, self.hints.preferred
        simple = (
            _iterations(system, self.solves, *preferred(system))
            if preferred
            else _simple_iterations(system, self.solves)
        )
        return [simple, _multigrid(system, self.solves)]

    def _guess_direct(self) -> None:
        system = self.system
        steps = factorisations(system, system.guessed_fill, self.solves)
        ordering = costs.ordering_seconds(system)
        trusted = system.mesh_like and (system.regular or not system.flat)
        most = (MESH_ORDERINGS if trusted else GRAPH_ORDERINGS) * ordering * math.sqrt(self.solves)
        self._guessed = ordering + steps[0].seconds
        self._direct[:] = [Step(steps[0].candidate, min(self._guessed, most))]
        self._lines, self._analysed = [self._direct], False

    def _analyse(self) -> None:
        self._direct[:], self._analysed = [], True
        with suppress(GaveUp, MemoryError):  # what cannot even be ordered is not factorised
            self._before_analysis()
            self._direct[:] = factorisations(self.system, self.system.fill, self.solves)

    def _cheapest(self) -> list[Step] | None:
        for line in self._lines if self.indefinite else ():
            if line is not self._direct or self._analysed:
                line[:] = [step for step in line if "definite" not in step.candidate.needs]
        return min(filter(None, self._lines), key=lambda line: line[0].seconds, default=None)

    def rival_seconds(self) -> float:
        """What an iteration may look like costing, for one right-hand side, before it is left."""
        line = self._cheapest()
        return LOYALTY * line[0].seconds / self.solves if line else math.inf

    def firm_rival_seconds(self) -> float:
        """The same for a process that cannot ask again: a factorisation counts with its full guess."""
        if self._analysed:
            return self.rival_seconds()
        others = (line[0].seconds for line in self._lines if line and line is not self._direct)
        return LOYALTY * min([self._guessed, *others]) / self.solves

    def worth(self, seconds: float) -> bool:
        """Whether an iteration that looks `seconds` from done should go on."""
        if seconds > self.rival_seconds() and self._cheapest() is self._direct and not self._analysed:
            self._analyse()
        return seconds <= self.rival_seconds()

    def postpone(self, step: Step, seconds: float) -> None:
        """Keep an iteration that was left, for when the others turn out no better."""
        if step.candidate.method == "cg":  # what waits behind it is for a matrix that is not definite
            for line in self._lines:
                line[:] = [each for each in line if each.candidate.name != "gmres100+ilu0"]
        self._lines.append([Step(step.candidate, self.solves * max(seconds, 2 * self.rival_seconds()))])


def expected_seconds(system: System, candidate: Candidate) -> float:
    """What the agenda expects of any candidate that applies."""
    if candidate.direct:
        return costs.ordering_seconds(system) + costs.factorisation_seconds(
            system, candidate.name, system.fill, 1
        )
    return costs.iteration_seconds(system, candidate, expected_iterations(system, candidate))


def ranking(system: System, selector: SelectorPath = None) -> list[tuple[Candidate, float]]:
    """Every candidate with its expected slowdown, the likely fastest first.

    That is the geometric mean of what the cost model expects and what the selector has learnt.
    """
    learnt = expected_slowdowns(system.features, selector, rule_pick=first_choice(system))
    scores = []
    for each in CANDIDATES.values():
        usable = bool(_usable(system, each.name))
        seconds = (expected_seconds(system, each) if system.entries else 1) if usable else math.inf
        slowdown = learnt.get(each.name.partition("/")[0], MAX_SLOWDOWN)
        scores.append(math.sqrt(seconds * slowdown) * (1 if each.spmv == "auto" else PAPER_SLOWDOWN))
    slowdowns = (each / min(scores) for each in scores)
    return sorted(zip(CANDIDATES.values(), slowdowns, strict=True), key=lambda pair: pair[1])


def order(system: System) -> list[str]:
    """The candidates that `solve` would try if each one failed."""
    return [step.candidate.name for step in Agenda(system)]


def first_choice(system: System, slowdowns: dict[str, float] | None = None) -> str:
    """The candidate that `solve` tries first if `slowdowns` are the selector's; else by the rules alone."""
    hints = Hints(learnt=(lambda *_, **__: slowdowns) if slowdowns else None)
    return next(iter(Agenda(system, hints))).candidate.name
