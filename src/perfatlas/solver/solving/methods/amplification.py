"""Finds how much A⁻¹ enlarges a residual, which turns an iteration's residual into an estimate of its error.

Residuals are measured in units of each row's weight. A small one cannot show a part of x that A all but
annihilates, and neither can the iteration's own coefficients, which see only what b holds. So unless the
matrix or b settles it, a rough solve for a random right-hand side measures it, and fails if A is singular.
"""

import math
from functools import cached_property

import numpy as np

from perfatlas.solver.krylov.runs import KrylovRun
from perfatlas.solver.solving.methods.driving import Driver, TooSlow
from perfatlas.solver.solving.methods.iterates import free_residual
from perfatlas.solver.solving.outcome import GaveUp, Goal, OutOfTime
from perfatlas.solver.solving.system import EPSILON, LIKE_DIFFUSION, System, norm, scatter

# The rough solve must leave less of its right-hand side than a null space that matters would hold. In a small
# system even one direction matters, and may hold little by chance, so the residual is so much for each row.
PROBE_RESIDUALS, PROBE_RESIDUAL_PER_ROW = (1e-5, 2e-3), 2e-8
# It gets this many iterations, or so many times those of the solve itself.
PROBE_ITERATIONS, PROBE_RATIO = 1500, 5
# It aims this far below that residual, since a run does not measure in units of weight.
OVERSHOOT = 0.8
MAX_PASSES = 8
# One random vector sees only part of the worst case. Its mean helps most in an even, definite matrix.
DEFINITE_SAFETY, SAFETY = 2, 10
# CG has found a null space once the eigenvalues that it has seen are this far apart.
SINGULAR = 1e-13
# A source is in every row if its weakest is this share of its strongest.
EVEN_SOURCE = 0.01
# A diagonal that outweighs its row by less than this share of the weight may do so only by rounding.
LEAST_MARGIN = 1e-12


class Amplification:
    """The factor for one real matrix, found when an answer first needs it."""

    def __init__(self, system: System, driver: Driver) -> None:
        self.system, self.driver = system, driver
        self.safety = DEFINITE_SAFETY if driver.method == "cg" and not system.uneven else SAFETY
        self.factor = system.known_amplification
        self.singular = self.factor == math.inf
        self.probed: np.ndarray | None = None
        """The rough solve's x. That of a similar matrix is a good start."""

    def find(
        self, b: np.ndarray, x: np.ndarray, left: np.ndarray, enough: float, goal: Goal, spent: int
    ) -> float:
        """Give the factor, or a cheap bound on it if that is at most `enough`.

        `left` is b − Ax, which took `spent` iterations.
        """
        if self.factor is None:
            self.factor = self._shown_by(b, x, left)
        if self.factor is None:
            if self._bound <= enough:
                return self._bound
            self.factor = self._probe(goal, max(PROBE_ITERATIONS, PROBE_RATIO * spent))
        return self.factor

    @cached_property
    def _bound(self) -> float:
        """Varah's, for a diagonal that outweighs every row, however little."""
        margin = 0 if self.system.matrix_free else 2 * float(self.system.dominance.min()) - 1
        return 1 / margin if margin > LEAST_MARGIN else math.inf

    def _shown_by(self, b: np.ndarray, x: np.ndarray, left: np.ndarray) -> float | None:
        """Give the factor, if `b` was itself a probe.

        What a diffusion's inverse enlarges most is of one sign, so a source in every row cannot miss it.
        """
        system = self.system
        if system.matrix_free or system.opposing_share < LIKE_DIFFUSION or system.oscillatory:
            return None
        sample = slice(None, None, 1 + system.rows // 100)
        if not self._least_source(b, left, sample) and system.dominance[sample].min() < 1 - EPSILON**0.5:
            return None
        least = self._least_source(b, left, slice(None))
        return self.safety * norm(x) / least if least else None

    def _least_source(self, b: np.ndarray, left: np.ndarray, rows: slice) -> float:
        """Give the norm of the largest even source that b − left holds in all free rows, or 0."""
        system = self.system
        source = (b[rows] - left[rows]) / np.copysign(system.weights[rows], system.diagonal[rows])
        source = source[system.dominance[rows] < 1 - EPSILON**0.5]
        if not source.size:
            return 0
        low, high = source.min(), source.max()
        least, most = (low, high) if low > 0 else (-high, -low)
        return least * math.sqrt(source.size) if least >= EVEN_SOURCE * most else 0

    def _probe(self, goal: Goal, most: int) -> float:
        system, size = self.system, math.sqrt(self.system.rows)
        probe = system.weights * scatter(system.rows)
        target = min(max(PROBE_RESIDUAL_PER_ROW * system.rows, PROBE_RESIDUALS[0]), PROBE_RESIDUALS[1])
        start, left, reached = self._start(probe)
        if reached <= target:
            return self.safety * norm(start) / size
        reduction = OVERSHOOT * target / reached
        run = self.driver.start(left, reduction, goal)
        try:
            for _ in range(MAX_PASSES):
                self.driver.finish(run, reduction, goal, most)
                y = start + run.x
                if (reached := free_residual(system, probe, y)[1] / size) <= target:
                    self.probed = y
                    return self.safety * norm(y) / size
                if run.status != "converged":
                    break
                reduction = OVERSHOOT**3 * run.residual * target / reached
                run.tighten(reduction)
        except OutOfTime:
            raise
        except GaveUp as failure:
            if isinstance(failure, TooSlow) and not self._shows_null_space(run):
                raise TooSlow("left while its error was being estimated", failure.seconds) from None
        self.singular = self._shows_null_space(run)
        return math.inf

    def _shows_null_space(self, run: KrylovRun) -> bool:
        if self.driver.method != "cg":
            return False
        smallest, largest = run.extremes
        return smallest <= SINGULAR * largest

    def _start(self, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Give the better of the last matrix's x and zero, its residual, and a typical row of that."""
        system, size = self.system, math.sqrt(self.system.rows)
        if self.probed is not None:
            left, weighted = free_residual(system, probe, self.probed)
            if weighted < size:
                return self.probed, left, weighted / size
        zero = np.zeros_like(probe)
        left = free_residual(system, probe, zero)[0] if system.pinned.size else probe
        return zero, left, math.sqrt(2)  # the scatter has a mean of 1 and a variance of 1
