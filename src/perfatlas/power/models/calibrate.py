"""Makes a stored model fit another board or frequency, from a few metered runs there."""

from dataclasses import replace
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError
from perfatlas.power.analysis.transfer import calibration
from perfatlas.power.analysis.validation import likely_miss, percent_errors, relative_misses
from perfatlas.power.data.samples import Floats, Samples
from perfatlas.power.data.source import Source, listed
from perfatlas.power.models.store import from_document, to_document
from perfatlas.power.models.terms import LinearModel, Term
from perfatlas.power.onboard.model import CONDITIONS, PowerModel

# With fewer runs, none can be held out of a fit of offset and gain.
MIN_RUNS_FOR_ERROR = 3
MAX_HELD_OUT_RUNS = 200


def _for_one_board(model: LinearModel, board: str) -> LinearModel:
    """The model without terms by board: it keeps this board's own, or else the mean of all."""
    stranger = 0 if board in model.boards else 1 / max(len(model.boards), 1)
    shares = [1 if term.board in (None, board) else stranger for term in model.terms]
    terms = [term._replace(board=None) for term in model.terms]
    return LinearModel(terms, model.coefficients * shares, (), model.floor_watts)


def _held_out(predicted: Floats, watts: Floats) -> tuple[Floats, Floats]:
    """Calibrated predictions of runs that their calibration hasn't seen, and those runs' watts."""
    rows = np.unique(np.linspace(0, len(watts) - 1, MAX_HELD_OUT_RUNS).astype(int))
    lines = np.array([calibration(np.delete(predicted, row), np.delete(watts, row)) for row in rows])
    return lines[:, 0] + lines[:, 1] * predicted[rows], watts[rows]


def calibrate(stored: PowerModel, source: Source, level: float) -> dict[str, Any]:
    """The stored form of the calibrated model. Its key `calibration` says what changed."""
    runs = source.runs
    if runs["board"].nunique() != 1:
        found = listed(runs["board"].unique()) or "no usable run"
        raise InputError(f"{source.about}: calibration needs the runs of one board, and this has {found}.")
    if missing := [event for event in stored.events if event not in runs]:
        raise InputError(f"{source.about}: the model needs counts of {', '.join(missing)}.")
    board, trained = runs["board"].iloc[0], stored.document.get("trained") or {}
    samples = Samples.of(runs)
    if "volts" in stored.needs and "volts" not in runs:
        volts = [stored.usual_volts(ghz, board) for ghz in samples.ghz]
        if None in volts:
            raise InputError(f"{source.about}: the model needs the column 'volts'.")
        source = replace(source, runs=runs.assign(volts=volts))
        samples = Samples.of(source.runs)

    model = _for_one_board(from_document(stored.document), board)
    predicted, watts = model.predict(samples), samples.watts
    offset, gain = calibration(predicted, watts)
    if gain <= 0:
        raise InputError(
            f"{source.about}: the measured power falls as the model's rises, so the model can't be carried "
            "over. Check the runs, or train a new model with `perfatlas power fit`."
        )
    error, reach = None, None
    if len(runs) >= MIN_RUNS_FOR_ERROR:
        held_out = _held_out(predicted, watts)
        error = percent_errors(*held_out).mean()
        reach = likely_miss(relative_misses(*held_out), runs["workload"].nunique(), level)
        # A few runs can agree by luck, and calibration never makes a model better than it was at home.
        reach = max(reach, (stored.interval(1) or (1, 1))[1] - 1)
    coefficients = np.append(gain * model.coefficients, offset)
    carried = LinearModel([*model.terms, Term()], coefficients, (), offset + gain * model.floor_watts)
    document = to_document(stored.name, carried, source, level, reach)
    # The loads that the model knows are still those of its first training.
    for name, (low, high) in trained.get("ranges", {}).items():
        if name == "threads" or name not in (*CONDITIONS, "watts"):
            ends = document["trained"]["ranges"].get(name, [low, high])
            document["trained"]["ranges"][name] = [min(low, ends[0]), max(high, ends[1])]
    document["trained"]["scope"] = document["trained"]["scope"] or stored.scope
    record = {
        "runs": len(runs),
        "offset_watts": offset,
        "gain": gain,
        "error_before": percent_errors(predicted, watts).mean(),
        "leave_one_out": error,
    }
    return document | {"synthetic": stored.synthetic or source.synthetic, "calibration": record}
