"""The offset and gain that carry a model's predictions to a meter's readings, shrunk towards no change.

The estimate is a posterior mean. Its prior mixes a model that fits as it is with models that are a little and
far off, and runs that scatter as they did in training with runs that scatter more. So a miss that the model's
usual error explains moves it little, and one that several runs agree on moves it all the way.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from perfatlas.power.data.samples import Codes, Floats

# How far off the model's level may be, in multiples of its usual error, and the odds of each.
MISFITS = {0.0: 0.7, 3.0: 0.05}
# Or it is off by this share of the power, which is less likely on the board and clocks of its training.
FAR_OFF = 0.5
FAR_OFF_ODDS, FAR_OFF_ODDS_AT_HOME = 0.1, 0.01
# How widely the new runs may scatter, in multiples of the usual error, and the odds of each.
SCATTERS = {0.5: 0.2, 1.0: 0.5, 2.0: 0.2, 4.0: 0.08, 10.0: 0.02}
# The spread of a trade between offset and gain, relative to that of the level.
TILT = 0.5
LEAST_SCATTER = 0.002
# Of a normal distribution: the standard deviation over the mean absolute error.
SCATTER_PER_ERROR = 1.25


class Prior(NamedTuple):
    """What is known of the model before the new runs."""

    scatter: float
    """Its usual relative error, as a standard deviation."""
    typical_watts: float
    """The geometric middle of its range, so that an offset stays in proportion to its lightest loads."""
    worst: float
    """The relative error of its worst held-out run."""
    at_home: bool = False

    @classmethod
    def of(cls, held_out: Floats, watts: Floats) -> "Prior":
        errors = np.abs(held_out / watts - 1)
        return cls(SCATTER_PER_ERROR * errors.mean(), np.sqrt(watts.min() * watts.max()), errors.max())


class Correction(NamedTuple):
    offset_watts: float = 0.0
    gain: float = 1.0

    def __call__(self, predicted: Floats) -> Floats:
        return self.offset_watts + self.gain * predicted


def correction(predicted: Floats, watts: Floats, workloads: Codes, prior: Prior) -> Correction:
    if not len(watts):
        return Correction()
    scatter, typical = max(prior.scatter, LEAST_SCATTER), prior.typical_watts
    # The runs of one workload err alike, so together they weigh as one.
    _, groups, sizes = np.unique(workloads, return_inverse=True, return_counts=True)
    # One workload cannot be told from one that the model gets wrong, unless it misses by more than any has.
    least_miss = np.abs(np.bincount(groups, predicted / watts - 1) / sizes).min()
    if len(sizes) < 3 and least_miss <= (prior.worst if len(sizes) == 1 else 2 * scatter):
        return Correction()
    weights = 1 / np.sqrt(sizes[groups]) / np.sqrt(watts * np.maximum(predicted, watts / 100))
    # The unknowns are the gain less 1, and a tilt that leaves the typical watts as they are.
    rows = np.column_stack([predicted, TILT * (typical - predicted)]) * weights[:, None]
    misses = (watts - predicted) * weights
    strengths, axes = np.linalg.eigh(rows.T @ rows)
    pulls = axes.T @ (rows.T @ misses)

    misfits = [(size * scatter, odds) for size, odds in MISFITS.items()]
    misfits.append((FAR_OFF, FAR_OFF_ODDS_AT_HOME if prior.at_home else FAR_OFF_ODDS))
    cases = np.array([(*misfit, *noise) for misfit, noise in product(misfits, SCATTERS.items())])
    variance = (cases[:, 2] * scatter) ** 2
    freedom = (cases[:, 0] ** 2 / variance)[:, None]
    solutions = freedom * pulls / (1 + freedom * strengths)
    log_odds = np.log(cases[:, 1] * cases[:, 3]) - 0.5 * (
        (misses @ misses - solutions @ pulls) / variance
        + len(sizes) * np.log(variance)
        + np.log1p(freedom * strengths).sum(axis=1)
    )
    shares = np.exp(log_odds - log_odds.max())
    level, tilt = axes @ (shares @ solutions) / shares.sum()
    return Correction(float(TILT * tilt * typical), float(1 + level - TILT * tilt))
