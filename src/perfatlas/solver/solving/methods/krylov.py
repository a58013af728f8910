"""Iterates until x is good and not just its residual, and leaves off when another method looks quicker.

A small residual cannot show a part of x that A all but annihilates. So a second, rough solve for a random
right-hand side measures how much A⁻¹ enlarges a residual, and fails if A is singular.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError
from perfatlas.solver.krylov.functions import preconditioner_function
from perfatlas.solver.krylov.iterative import KrylovSolver
from perfatlas.solver.solving.candidates import Candidate
from perfatlas.solver.solving.costs import step_seconds
from perfatlas.solver.solving.outcome import Answer, GaveUp, Goal, OutOfTime
from perfatlas.solver.solving.system import EPSILON, LIKE_DIFFUSION, System, norm, scatter

LONG_RESTART = 100
# A factorisation is abandoned after about as many multiply-adds as some hundreds of iterations take.
SETUP_WORK_PER_ENTRY = 1000
LEAST_SETUP_WORK = 10**7
# A run is judged after each slice. Late ones grow by a share of the iterations so far, to keep that cheap.
SLICE, SLICE_GROWTH = 10, 0.25
# Residuals often level off before they fall, so a trend may add only this many times the iterations so far.
BENEFIT_OF_DOUBT = 4
# Past the first of these numbers of iterations, a run whose trend needs more than the second has stalled.
PATIENT_ITERATIONS, HOPELESS_ITERATIONS = 2000, 100_000
# The rough solve must leave less of its right-hand side than a null space that matters would hold. In a small
# system even one direction matters, and may hold little by chance, so the residual is so much for each row.
PROBE_RESIDUALS, PROBE_RESIDUAL_PER_ROW = (1e-5, 2e-3), 2e-8
# It gets this many iterations, or so many times those of the solve itself.
PROBE_ITERATIONS, PROBE_RATIO = 1500, 5
# One random vector sees only part of the worst case. Its mean helps most in an even, definite matrix.
DEFINITE_SAFETY, SAFETY = 2, 10
# Each further pass aims this far below what is needed, and must leave at most a share of what it found.
OVERSHOOT, PROGRESS = 0.5, 0.5
# CG has found a null space once the eigenvalues that it has seen are this far apart.
SINGULAR = 1e-13
# A source is in every row if its weakest is this share of its strongest.
EVEN_SOURCE = 0.01
MAX_PASSES = 8
LEAST_REDUCTION = 1e-10


def iterations_left(history: np.ndarray, rtol: float) -> float:
    """How many more iterations reach `rtol`, if the residual falls on as over the later half of `history`."""
    span = len(history) // 2
    if not span:
        return math.inf
    then, now = history[:-span].min(), history[-span:].min()
    if not 0 < now < then < math.inf or not (rate := math.log(then / now) / span):
        return math.inf
    return max(math.log(now) - math.log(max(rtol, math.ulp(0))), 0) / rate


def _on_parts(preconditioner: Any, rows: int) -> Callable[[np.ndarray], np.ndarray]:
    """The preconditioner of a complex matrix, for vectors whose real and imaginary parts alternate."""
    function = preconditioner_function(preconditioner, rows)

    def apply(parts: np.ndarray) -> np.ndarray:
        answer = np.ascontiguousarray(function(np.array(parts, float).view(complex)), complex).ravel()
        if answer.size != rows:
            raise InputError(f"The preconditioner gave {answer.size:,} numbers for {rows:,} rows.")
        return answer.view(np.float64)

    return apply


class Iterated:
    """`Solver` for a Krylov method. `preconditioner` is whatever KrylovSolver takes."""

    def __init__(
        self, system: System, candidate: Candidate, preconditioner: Any, restart: int, threads: int
    ) -> None:
        if system.complex and not isinstance(preconditioner, str):
            preconditioner = _on_parts(preconditioner, system.rows)
        self.system = system = system.realified
        self.step_seconds = step_seconds(system, candidate)
        self.safety = DEFINITE_SAFETY if candidate.method == "cg" and not system.uneven else SAFETY
        self.singular = system.singular
        self.needs_definite = candidate.method == "cg"
        self.amplification = system.known_amplification
        # GMRES minimises the residual, so rows of very unequal weight are made equal first.
        scalable = candidate.method != "cg" and candidate.spmv == "auto" and isinstance(preconditioner, str)
        self.scale = 1 / system.weights if scalable and system.uneven else None
        long = candidate.method == "gmres100"
        self.solver = KrylovSolver(
            system.A if self.scale is None else system.scaled(self.scale),
            "gmres" if long or candidate.direct else candidate.method,
            preconditioner,
            spmv=candidate.spmv,
            restart=max(restart, LONG_RESTART) if long else restart,
            threads=threads,
            max_setup_work=LEAST_SETUP_WORK + SETUP_WORK_PER_ENTRY * system.entries,
        )

    def solve(self, right_hand_sides: np.ndarray, starts: np.ndarray | None, goal: Goal) -> list[Answer]:
        answers: list[Answer] = []
        for at, b in enumerate(right_hand_sides.view(np.float64)):
            answer = Answer(np.zeros_like(b) if starts is None else starts[at].view(np.float64).copy(), 1.0)
            answers.append(answer)
            if answers[0].cost_left is not None or answers[0].indefinite:
                answer.x[:] = 0  # the method has been left
                continue
            try:
                self._improve(b, answer, goal)
            except GaveUp as failure:
                answer.remark = str(failure)
                answer.residual = self.system.residual(b, answer.x, goal.rtol)
        for answer in answers:
            answer.x = answer.x.view(right_hand_sides.dtype)
        return answers

    def _improve(self, b: np.ndarray, answer: Answer, goal: Goal) -> None:
        """Adds corrections to `answer.x`, each for the residual that the last one left."""
        system, before = self.system, (math.inf, math.inf)
        for _ in range(MAX_PASSES):
            moved = answer.x.any()
            answer.residual = system.residual(b, answer.x, goal.rtol) if moved else 1.0
            left = self._left(b, answer.x) if moved or system.pinned.size else b
            if answer.residual > goal.rtol or not moved:
                reduction = goal.rtol / answer.residual * (OVERSHOOT if moved else 1)
                if answer.residual > 1:  # rounding keeps one pass from undoing a start that is far off
                    reduction = max(reduction, LEAST_REDUCTION)
            else:
                if self.amplification is None:
                    self.amplification = self._shown_by(b, answer.x, left) or self._probe(answer, goal)
                rounding = self.amplification * system.precision
                answer.error = rounding + self.amplification * norm(left / system.weights) / norm(answer.x)
                answer.final = self.singular
                if answer.error <= goal.max_error or rounding > goal.max_error:
                    return
                reduction = max(OVERSHOOT * goal.max_error / answer.error, LEAST_REDUCTION)
            sizes = norm(left), norm(left / system.weights)
            if not (sizes[0] < PROGRESS * before[0] or sizes[1] < PROGRESS * before[1]):
                break
            before, kept, passed = sizes, answer.x, answer.residual <= goal.rtol
            try:
                self._correct(left, reduction, answer, goal, norm(b))
            finally:
                if passed and not system.residual(b, answer.x, goal.rtol) <= goal.rtol:
                    answer.x = kept
        raise GaveUp("the residual stopped falling")

    def _left(self, b: np.ndarray, x: np.ndarray) -> np.ndarray:
        """b − Ax, once the rows that a penalty pins have been solved on their own, in `x` itself.

        Rounding leaves a residual in those rows that would swamp all the others, so it is taken as zero.
        """
        system, pinned = self.system, self.system.pinned
        left = b - system.A @ x
        if pinned.size:
            x[pinned] += left[pinned] / system.diagonal[pinned]
            left = b - system.A @ x
            left[pinned] = 0
        return left

    def _start(self, left: np.ndarray, reduction: float, goal: Goal) -> Any:
        side = left if self.scale is None else left * self.scale
        if not np.isfinite(side).all():
            raise GaveUp("the residual overflows")
        return self.solver.start(
            side, rtol=reduction, max_iterations=10 * HOPELESS_ITERATIONS, time_limit=goal.seconds_left()
        )

    def _correct(self, left: np.ndarray, reduction: float, answer: Answer, goal: Goal, size: float) -> None:
        run = self._start(left, reduction, goal)
        try:
            self._drive(run, reduction, answer, goal, math.inf)
        finally:
            answer.x = answer.x + run.result().x
            answer.iterations += run.iterations
            answer.history.append(run.history[bool(answer.history) :] * (norm(left) / size))

    def _drive(self, run: Any, reduction: float, answer: Answer, goal: Goal, most: float) -> None:
        """Advances `run` to its end, or raises why not."""
        while not run.advance(max(SLICE, round(SLICE_GROWTH * run.iterations))):
            done, trend = run.iterations, iterations_left(run.history, reduction)
            state = f"left at a residual of {run.history[-1]:.2g} after {done:,} iterations"
            if done > most or (done > PATIENT_ITERATIONS and trend > HOPELESS_ITERATIONS):
                raise GaveUp(state)
            if not goal.worth(self.step_seconds * min(trend, BENEFIT_OF_DOUBT * done)):
                answer.cost_left = self.step_seconds * (done + min(trend, HOPELESS_ITERATIONS))
                raise GaveUp(state)
        if run.status == "converged":
            return
        if run.status == "time_limit":
            raise GaveUp("set-up takes too long") if goal.seconds_left() else OutOfTime
        reason = run.result().reason
        answer.indefinite = self.needs_definite and run.status == "breakdown" and most == math.inf
        raise GaveUp(f"set-up fails: {reason}" if run.status == "setup_failed" else reason)

    def _shown_by(self, b: np.ndarray, x: np.ndarray, left: np.ndarray) -> float | None:
        """The amplification, if `b` was itself a probe.

        What a diffusion's inverse enlarges most is of one sign, so a source in every row cannot miss it.
        """
        system = self.system
        if system.matrix_free or system.opposing_share < LIKE_DIFFUSION or system.oscillatory:
            return None
        free = system.dominance < 1 - EPSILON**0.5
        source = ((b - left) / system.weights * np.sign(system.diagonal))[free]
        if (
            not source.size
            or (least := max(source.min(), -source.max())) < EVEN_SOURCE * np.abs(source).max()
        ):
            return None
        return self.safety * norm(x) / (least * math.sqrt(source.size)) if least else None

    def _probe(self, answer: Answer, goal: Goal) -> float:
        """How much A⁻¹ enlarges a residual that is measured in units of each row's weight."""
        system, size = self.system, math.sqrt(self.system.rows)
        probe = system.weights * scatter(system.rows)
        target = float(np.clip(PROBE_RESIDUAL_PER_ROW * system.rows, *PROBE_RESIDUALS))
        start, reduction = np.zeros_like(probe), OVERSHOOT * target
        left = self._left(probe, start) if system.pinned.size else probe
        run, most = self._start(left, reduction, goal), max(PROBE_ITERATIONS, PROBE_RATIO * answer.iterations)
        try:
            for _ in range(MAX_PASSES):
                self._drive(run, reduction, answer, goal, most)
                y = start + run.result().x
                if (reached := norm(self._left(probe, y) / system.weights) / size) <= target:
                    return self.safety * norm(y) / size
                reduction = OVERSHOOT * run.residual * target / reached
                run.tighten(reduction)
        except OutOfTime:
            raise
        except GaveUp:
            smallest, largest = run.extremes
            self.singular = self.needs_definite and smallest <= SINGULAR * largest
            if self.singular:
                answer.cost_left = None
            elif answer.cost_left is not None:
                raise GaveUp("left while its error was being estimated") from None
        return math.inf


def native(
    system: System, candidate: Candidate, restart: int, threads: int, preconditioner: Any = None
) -> Iterated:
    """One of our own preconditioners, or the user's."""
    chosen = candidate.preconditioner if preconditioner is None else preconditioner
    return Iterated(system, candidate, chosen, restart, threads)
