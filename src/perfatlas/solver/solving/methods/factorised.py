"""Solves with a factorisation, refines the answer, and estimates its error.

The error is A⁻¹r for the residual r, plus what rounding A and b to double precision does to x. The second
part is estimated by solving for a random right-hand side of that size.
"""

import math
from collections.abc import Callable

import numpy as np

from perfatlas.solver.solving.outcome import Answer, Goal
from perfatlas.solver.solving.system import EPSILON, System, norm, scatter

Inverse = Callable[[np.ndarray], np.ndarray]
"""Applies about A⁻¹ to each row of an array."""

# The quick estimate rests on one random vector, so it is believed only this far below the allowed error.
QUICK_MARGIN = 0.01
# The factors are taken for exact if they solve for the random vector with this residual.
EXACT = 1e-6
# Refinement goes on while each step leaves at most this share of the error.
CONTRACTION = 0.5
MAX_STEPS = 12
# Bounds what products that underflow can hide of a residual.
UNDERFLOW = 1e-300
# Two random vectors underestimate by more than this factor about one time in twenty.
SAFETY = 4


class Factorised:
    """`Solver` for an `inverse`, which may be that of a nearby matrix.

    `transposed` applies about A⁻ᵀ, not conjugated, from the same factors. `refactorise` takes new values in
    the same pattern, reusing what it can of these factors, and may raise GaveUp.
    """

    def __init__(
        self,
        system: System,
        inverse: Inverse,
        transposed: Inverse | None = None,
        refactorise: "Callable[[System], Factorised] | None" = None,
    ) -> None:
        self.system, self.inverse = system, inverse
        self._transposed, self._refactorise = transposed, refactorise
        self.amplification: float | None = None

    def updated(self, system: System) -> "Factorised | None":
        return self._refactorise(system) if self._refactorise else None

    def transposed(self, system: System) -> "Factorised | None":
        return Factorised(system, self._transposed) if self._transposed else None

    def solve(self, right_hand_sides: np.ndarray, starts: np.ndarray | None, goal: Goal) -> list[Answer]:
        system = self.system
        if self.amplification is None:
            probe = system.weights * scatter(system.rows)
            solved = self.inverse(np.concatenate([right_hand_sides, probe[None]]))
            self.amplification = self._amplification(probe, solved[-1])
        else:
            solved = self.inverse(right_hand_sides)
        return [self._refined(b, x, goal) for b, x in zip(right_hand_sides, solved, strict=False)]

    def _amplification(self, probe: np.ndarray, y: np.ndarray) -> float:
        """How much A⁻¹ enlarges a residual that is measured in units of each row's weight."""
        system = self.system
        size, left = math.sqrt(system.rows), probe - system.A @ y
        if norm(left / system.weights) <= EXACT * size:
            return norm(y) / size
        contracts = norm(self.inverse(left[None])[0]) < CONTRACTION * norm(y)
        return norm(y) / size / (1 - CONTRACTION) if contracts else math.inf

    def _refined(self, b: np.ndarray, x: np.ndarray, goal: Goal) -> Answer:
        system, before, change, steps = self.system, math.inf, 0.0, 0
        assert self.amplification is not None
        while (size := norm(x)) and self.amplification * EPSILON <= QUICK_MARGIN * goal.max_error:
            left = b - system.A @ x
            error = self.amplification * (norm(left / system.weights) / size + EPSILON)
            error = max(error, change / size)  # refining leaves the part that the random vector sees least
            if error <= QUICK_MARGIN * goal.max_error:
                gap, scale = norm(left), norm(b)
                plain = gap + system.rounding * size + UNDERFLOW <= min(goal.rtol, 0.5) * scale
                if (residual := gap / scale if plain else system.residual(b, x, goal.rtol)) <= goal.rtol:
                    return Answer(x, residual, error, steps)
            if not error < CONTRACTION * before or steps == MAX_STEPS:
                break
            correction = self.inverse(left[None])[0]
            before = error if steps else math.inf
            x, change, steps = x + correction, norm(correction), steps + 1
        return self._scrutinised(b, x, goal, steps)

    def _scrutinised(self, b: np.ndarray, x: np.ndarray, goal: Goal, steps: int) -> Answer:
        """Refines with residuals in twice the precision, and estimates the error for this very x."""
        system = self.system
        if not 0 < norm(x) < math.inf:
            return Answer(np.zeros_like(b), 1.0, remark="the solution overflows or vanishes")
        residual, change = system.residual(b, x, goal.rtol), math.inf
        for _ in range(MAX_STEPS):
            correction = self.inverse(system.precise_left(b, x)[None])[0]
            before, change = change, norm(correction)
            small = change <= QUICK_MARGIN * goal.max_error * norm(x)
            if (small and residual <= goal.rtol) or not 0 < change < CONTRACTION * before:
                break
            after = system.residual(b, x + correction, goal.rtol)
            if not after <= max(residual / CONTRACTION, goal.rtol) or (residual <= goal.rtol < after):
                break
            x, residual, steps = x + correction, after, steps + 1
        if not residual <= goal.rtol:
            return Answer(x, residual, iterations=steps, remark="the residual stopped falling")
        noise, proven_noise = self._noise(b, x)
        error = (change / (1 - CONTRACTION) + SAFETY * noise) / norm(x)
        final = SAFETY * proven_noise > goal.max_error * norm(x)
        return Answer(x, residual, error if error < 1 else math.inf, steps, final=final)

    def _noise(self, b: np.ndarray, x: np.ndarray) -> tuple[float, float]:
        """How far rounding A and b moves x, and how much of that holds however poor the factors are."""
        system = self.system
        terms = system.magnitudes @ np.abs(x) + np.abs(b) + EPSILON * np.abs(x).max() * system.weights
        probes = (terms * scatter(2 * system.rows).reshape(2, -1) * np.array([[1], [-1]])).astype(b.dtype)
        probes[1, ::2] *= -1  # the first has a mean, which finds smooth modes, and the second has none
        y, probe = max(zip(self.inverse(probes), probes, strict=True), key=lambda pair: norm(pair[0]))
        left = system.precise_left(probe, y)
        noise = EPSILON / 2 * norm(y)
        proven = noise / (1 + norm(left / terms) / math.sqrt(system.rows))
        contracts = norm(self.inverse(left[None])[0]) < CONTRACTION * norm(y)
        return noise if contracts else math.inf, proven
