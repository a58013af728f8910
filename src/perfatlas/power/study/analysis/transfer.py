"""Carries a model to another board or frequency with a few metered runs there, and measures how few do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from perfatlas.power.data.samples import Codes, Floats, Samples, frequency_levels
from perfatlas.power.models.correction import Prior, correction
from perfatlas.power.models.fitting.catalogue import method
from perfatlas.power.models.fitting.folds import deal
from perfatlas.power.models.fitting.validation import MIN_ROWS, percent_errors
from perfatlas.power.models.terms import LinearModel

CALIBRATION_RUNS = (0, 1, 2, 3, 5, 10)
DRAWS = 20
WORKLOAD_FOLDS = 5
MAX_TARGET_BOARDS = 6
COLUMNS = ["kind", "target", "runs", "error_percent", "trained_there_percent"]


def _spread_draw(predicted: Floats, count: int, random: np.random.Generator) -> Codes:
    """One random run from each of `count` bands of predicted power, from light load to heavy."""
    bands = np.array_split(np.argsort(predicted, kind="stable"), count) if count else []
    return np.array([random.choice(band) for band in bands], dtype=np.intp)


def _targets(samples: Samples) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    if len(boards := samples.present_boards) > 1:
        for board in boards[:MAX_TARGET_BOARDS]:
            yield "board", board, samples.on_board(board)
    levels = frequency_levels(samples.ghz)
    for ghz in sorted({levels[0], levels[len(levels) // 2], levels[-1]}) if levels else []:
        there = samples.at_frequency(ghz)
        # Where a frequency comes with a board of its own, the board's row says the same.
        if np.isin(samples.boards[there], samples.boards[~there]).any():
            yield "frequency", f"{ghz:g} GHz", there


@threadpool_limits.wrap(limits=1)
def _errors_by_runs(
    samples: Samples, there: NDArray[np.bool_], seed: int, max_events: int | None
) -> dict[int, float]:
    """The error on the target's runs of workloads that neither the model nor its calibration has seen."""
    folds, random = deal(samples.workloads, WORKLOAD_FOLDS, seed), np.random.default_rng(seed)
    errors: dict[int, list[Floats]] = {count: [] for count in CALIBRATION_RUNS}
    for fold in np.unique(folds[there]):
        training = samples.take(~there & (folds != fold))
        pool, tested = samples.take(there & (folds != fold)), samples.take(there & (folds == fold))
        if len(training) < MIN_ROWS:
            return {}
        model = method("recommended", max_events).fit(training, seed)
        assert isinstance(model, LinearModel) and model.held_out is not None
        prior = Prior.of(model.held_out, training.watts)
        on_pool, on_tested = model.predict(pool), model.predict(tested)
        errors = {count: found for count, found in errors.items() if count <= len(pool)}
        for count, found in errors.items():
            for _ in range(DRAWS if count else 1):
                drawn = _spread_draw(on_pool, count, random)
                change = correction(on_pool[drawn], pool.watts[drawn], pool.workloads[drawn], prior)
                found.append(percent_errors(change(on_tested), tested.watts))
    return {count: float(np.concatenate(found).mean()) for count, found in errors.items()}


def transfer_errors(
    samples: Samples, trained_everywhere: Floats, seed: int, max_events: int | None
) -> pd.DataFrame:
    """The recommended model's error on each target, by the number of calibration runs there.

    `trained_everywhere` holds each run's error when the model has trained on the target too.
    """
    rows = [
        (kind, target, count, error, trained_everywhere[there].mean())
        for kind, target, there in _targets(samples)
        for count, error in _errors_by_runs(samples, there, seed, max_events).items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)
