"""Fits and validates every model on one source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfatlas.power.analysis.diagnostics import collinearity, correlations
from perfatlas.power.analysis.transfer import COLUMNS as TRANSFER_COLUMNS
from perfatlas.power.analysis.transfer import transfer_errors
from perfatlas.power.analysis.validation import (
    SCHEMES,
    HeldOut,
    half_width,
    hold_out,
    likely_miss,
    percent_errors,
    relative_misses,
)
from perfatlas.power.data.samples import Samples
from perfatlas.power.data.source import Source
from perfatlas.power.models.catalogue import LINEAR_METHODS
from perfatlas.power.models.folds import inner_groups
from perfatlas.power.models.names import STORABLE
from perfatlas.power.models.published import PUBLISHED
from perfatlas.power.models.store import from_document, to_document

RUN_COLUMNS = ["workload", "board", "threads", "frequency_ghz", "watts"]
# The models whose prediction for every run is kept.
DETAILED = ("no_counters", "paper", "physical", "recommended")
WORST_CASES = 5

Progress = Callable[[Sequence[str]], Iterable[str]]


@dataclass(frozen=True)
class Results:
    errors: pd.DataFrame
    """A row for each model and each scheme that the table allows."""
    predictions: pd.DataFrame
    """A row for each run and each model in `DETAILED`, under `scheme`."""
    correlations: pd.DataFrame
    collinearity: pd.DataFrame
    transfer: pd.DataFrame


def strictest_scheme(errors: pd.DataFrame) -> str:
    """The scheme that the headline figures use: whole workloads held out, if there are several."""
    return "leave_workload_out" if (errors["scheme"] == "leave_workload_out").any() else "leave_one_out"


def worst_cases(predictions: pd.DataFrame, count: int = WORST_CASES) -> pd.DataFrame:
    ours = predictions[predictions["model"] == "recommended"]
    return ours.sort_values("error_percent", ascending=False, kind="stable").head(count)


def _summary(held: HeldOut, samples: Samples) -> dict[str, Any]:
    errors = percent_errors(held.predicted, samples.watts)
    coverage = width = np.nan
    if held.half_width is not None:
        coverage = 100 * np.mean(relative_misses(held.predicted, samples.watts) <= held.half_width)
        width = 100 * np.mean(held.half_width)
    return {
        "method": held.method,
        "error_percent": errors.mean(),
        "deviation_percent": errors.std(),
        "worst_percent": errors.max(),
        "coverage_percent": coverage,
        "half_width_percent": width,
    }


def _predictions(source: Source, name: str, scheme: str, held: HeldOut) -> pd.DataFrame:
    reach = np.nan if held.half_width is None else held.half_width * np.abs(held.predicted)
    return source.runs[RUN_COLUMNS].assign(
        model=name,
        scheme=scheme,
        predicted_watts=held.predicted,
        low_watts=np.maximum(held.predicted - reach, 0),
        high_watts=held.predicted + reach,
        error_percent=percent_errors(held.predicted, source.runs["watts"].to_numpy()),
    )


def validate(
    source: Source, regressors: Sequence[str], level: float, seed: int, progress: Progress = iter
) -> Results:
    """Validate the storable models and `regressors`. The source must have `MIN_ROWS` runs."""
    samples = Samples.of(source.runs)
    errors, predictions = [], {}
    for name in progress([*STORABLE, *regressors]):
        for scheme in SCHEMES:
            with_intervals = name in DETAILED and scheme != "leave_one_out"
            if held := hold_out(name, samples, scheme, seed, level if with_intervals else None):
                errors.append({"model": name, "scheme": scheme, **_summary(held, samples)})
                if name in DETAILED and scheme != "leave_board_out":
                    predictions[name] = _predictions(source, name, scheme, held)
    ours = predictions["recommended"]
    transfer = pd.DataFrame(columns=TRANSFER_COLUMNS)
    if ours["scheme"].iloc[0] == "leave_workload_out":
        transfer = transfer_errors(samples, ours["error_percent"].to_numpy(), seed)
    for name, document in PUBLISHED.items() if not source.missing_events else ():
        printed = HeldOut(from_document(document).predict(samples), "not fitted")
        errors.append({"model": name, "scheme": "as_printed", **_summary(printed, samples)})
    return Results(
        pd.DataFrame(errors),
        pd.concat(predictions.values(), ignore_index=True),
        correlations(samples),
        collinearity(samples),
        transfer,
    )


def error_summary(errors: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    """Each fitted model's mean absolute percentage error under each scheme; None if it wasn't computed."""
    fitted = errors[errors["scheme"].isin(SCHEMES)]
    return {
        model: dict.fromkeys(SCHEMES) | dict(zip(rows["scheme"], rows["error_percent"], strict=True))
        for model, rows in fitted.groupby("model", sort=False)
    }


def train(source: Source, name: str, level: float, seed: int, results: Results) -> dict[str, Any]:
    """The stored form of the model `name`, fitted to all of the source's runs.

    Its interval is the one whose coverage `results` measures, widened if the held-out errors there need it.
    """
    samples, fitter = Samples.of(source.runs), LINEAR_METHODS[name]
    model = fitter.fit(samples, seed)
    reach = half_width(fitter, model, samples, level, seed)
    if len(held := results.predictions.loc[results.predictions["model"] == name, "predicted_watts"]):
        misses = relative_misses(held.to_numpy(), samples.watts)
        reach = max(reach, likely_miss(misses, inner_groups(samples).max() + 1, level))
    rows = results.errors.loc[results.errors["model"] == name, ["scheme", "method", "error_percent"]]
    return to_document(name, model, source, level, reach) | {"validation": rows.to_dict("records")}
