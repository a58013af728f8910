"""Makes a stored model fit another board or frequency, from a few metered runs there."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from perfatlas.core.errors import InputError
from perfatlas.power.data.samples import Codes, Floats
from perfatlas.power.data.source import Source, listed
from perfatlas.power.models.correction import SCATTER_PER_ERROR, Correction, Prior, correction
from perfatlas.power.models.fitting.folds import deal
from perfatlas.power.models.fitting.validation import (
    MIN_INTERVAL_WORKLOADS,
    likely_miss,
    percent_errors,
    relative_misses,
)
from perfatlas.power.models.predict import predict_table
from perfatlas.power.models.store import from_document, to_document
from perfatlas.power.models.terms import LinearModel, Term
from perfatlas.power.onboard.model import SAME_FREQUENCY, PowerModel

# With fewer runs, none can be held out of a fit of offset and gain.
MIN_RUNS_FOR_ERROR = 3
MAX_FOLDS = 200
WORST_PER_SCATTER = 8
"""For a model that does not record its worst run."""
UNKNOWN_ERROR_PERCENT = 8
# A correction that moves no run by this share of the model's usual error is left out.
NEGLIGIBLE = 0.1


def _for_one_board(model: LinearModel, board: str) -> LinearModel:
    """The model without terms by board: it keeps this board's own, or else the mean of all."""
    stranger = 0 if board in model.boards else 1 / max(len(model.boards), 1)
    shares = [1 if term.board in (None, board) else stranger for term in model.terms]
    terms = [term._replace(board=None) for term in model.terms]
    return LinearModel(terms, model.coefficients * shares, (), model.floor_watts)


def _reach(stored: PowerModel, level: float) -> float | None:
    """The half-width of the stored model's interval, at `level`."""
    bounds = stored.interval(1)
    return (
        (bounds[1] - 1) * ndtri((1 + level) / 2) / ndtri((1 + stored.level) / 2)
        if bounds and stored.level
        else None
    )


def _prior(stored: PowerModel, runs: pd.DataFrame, predicted: Floats) -> Prior:
    one_deviation = _reach(stored, level=0.683) or SCATTER_PER_ERROR * UNKNOWN_ERROR_PERCENT / 100
    scatter = SCATTER_PER_ERROR * stored.error_percent / 100 if stored.error_percent else one_deviation
    low, high = stored.ranges.get("frequency_ghz", (0, np.inf))
    ghz = runs.get("frequency_ghz", pd.Series())
    same_clocks = ghz.between(low * (1 - SAME_FREQUENCY), high * (1 + SAME_FREQUENCY)).all()
    at_home = same_clocks and runs["board"].iloc[0] in stored.boards
    known = [row.get("worst_percent") for row in stored.document.get("validation") or ()]
    worst = max(filter(None, known), default=100 * WORST_PER_SCATTER * scatter) / 100
    least, most = stored.ranges.get("watts", (predicted.min(), predicted.max()))
    return Prior(scatter, np.sqrt(least * most), worst, at_home)


def _held_out(predicted: Floats, watts: Floats, workloads: Codes, prior: Prior) -> Floats:
    """Each run's calibrated prediction, made without its workload; without the run alone if there are few."""
    groups = workloads if workloads.max() + 1 >= MIN_RUNS_FOR_ERROR else np.arange(len(watts))
    folds, held = deal(groups, MAX_FOLDS, seed=0), np.empty(len(watts))
    for fold in range(folds.max() + 1):
        rest = folds != fold
        held[~rest] = correction(predicted[rest], watts[rest], workloads[rest], prior)(predicted[~rest])
    return held


def checked_correction(
    predicted: Floats, watts: Floats, workloads: Codes, prior: Prior
) -> tuple[Correction, Floats | None, float | None]:
    """The correction, its held-out predictions, and the error of one that was rejected as no better."""
    change = correction(predicted, watts, workloads, prior)
    if np.abs(change(predicted) - predicted).max() < NEGLIGIBLE * prior.scatter * watts.mean():
        change = Correction()
    if len(watts) < MIN_RUNS_FOR_ERROR:
        return change, None, None
    if change == Correction():
        return change, predicted, None
    held = _held_out(predicted, watts, workloads, prior)
    error = percent_errors(held, watts).mean()
    return (
        (change, held, None)
        if error < percent_errors(predicted, watts).mean()
        else (Correction(), predicted, error)
    )


def _new_reach(before: float | None, misses: Floats, workloads: int, level: float) -> float | None:
    """Enough workloads speak for themselves. Fewer are pooled with the old interval, and never narrow it."""
    if workloads >= MIN_INTERVAL_WORKLOADS:
        return max(likely_miss(misses, workloads, level), before or 0)
    if before is None:
        return None
    seen = ndtri((1 + level) / 2) ** 2 * np.mean(misses**2)
    return max(before, np.sqrt(np.average([before**2, seen], weights=[MIN_INTERVAL_WORKLOADS, workloads])))


def _keep_training(stored: PowerModel, trained: dict[str, Any], board: str) -> None:
    """A few runs add to what the model knows of loads, volts and events, and replace none of it."""
    for name, (low, high) in stored.ranges.items():
        if name != "watts" and (
            name != "frequency_ghz" or stored.takes_top_clock or name not in trained["ranges"]
        ):
            ends = trained["ranges"].get(name, [low, high])
            trained["ranges"][name] = [min(low, ends[0]), max(high, ends[1])]
    before = stored.document.get("trained") or {}
    curves = before.get("volts") or {}
    curve = dict(
        map(tuple, [*curves.get(board, next(iter(curves.values()), [])), *trained["volts"].get(board, [])])
    )
    trained["volts"] = {board: sorted(curve.items())} if curve else {}
    for key in ("cores", "event_specs"):
        trained[key] = trained[key] or before.get(key) or {}
    trained["scope"] = trained["scope"] or stored.scope
    trained.update({key: before[key] for key in ("clock", "cpus") if key in before})


def calibrate(stored: PowerModel, source: Source, level: float) -> dict[str, Any]:
    """The stored form of the calibrated model. Its key `calibration` says what changed."""
    runs = source.runs
    if runs["board"].nunique() != 1:
        found = listed(runs["board"].unique()) or "no usable run"
        raise InputError(f"{source.about}: calibration needs the runs of one board, and this has {found}.")
    board, watts, workloads = (
        runs["board"].iloc[0],
        runs["watts"].to_numpy(),
        pd.factorize(runs["workload"])[0],
    )
    predicted = predict_table(stored, runs, source.about)
    change, held, rejected = checked_correction(predicted, watts, workloads, _prior(stored, runs, predicted))
    if change.gain <= 0:
        raise InputError(
            f"{source.about}: the measured power falls as the model's rises, so the model can't be carried "
            "over. Check the runs, or train a new model with `perfatlas power fit`."
        )
    old_reach = _reach(stored, level)
    reach = old_reach if change == Correction() else None
    if held is not None:
        reach = _new_reach(old_reach, relative_misses(held, watts), workloads.max() + 1, level)

    model = _for_one_board(from_document(stored.document), board)
    coefficients = np.append(change.gain * model.coefficients, change.offset_watts)
    floor = change.offset_watts + change.gain * model.floor_watts
    document = to_document(
        stored.name, LinearModel([*model.terms, Term()], coefficients, (), floor), source, level, reach
    )
    _keep_training(stored, document["trained"], board)
    record = {
        "runs": len(runs),
        **change._asdict(),
        "changed": change != Correction(),
        "error_before": percent_errors(predicted, watts).mean(),
        "leave_one_out": None if held is None else percent_errors(held, watts).mean(),
        "rejected_error": rejected,
        "half_width_percent_before": old_reach and 100 * old_reach,
        "half_width_percent": reach and 100 * reach,
    }
    about = f"Calibrated on {len(runs)} runs. Before that: {stored.about}" if stored.about else ""
    validation = [] if record["changed"] else stored.document.get("validation", [])
    return document | {
        "about": about,
        "synthetic": stored.synthetic or source.synthetic,
        "validation": validation,
        "calibration": record,
    }
