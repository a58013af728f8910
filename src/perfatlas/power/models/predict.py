"""A stored model applied to whole tables: its predictions, and its score against a meter."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import column_key
from perfatlas.power.data.samples import UNNAMED_BOARD, Floats
from perfatlas.power.data.source import listed
from perfatlas.power.data.table import MAX_GHZ, QUANTITIES
from perfatlas.power.models import open_model
from perfatlas.power.models.store import training_record
from perfatlas.power.onboard.model import CONDITIONS, ModelError, PowerModel
from perfatlas.power.onboard.sensors.events import event_key
from perfatlas.power.own_tables import read_own_table

# Other headers of a frame's columns, and how many of their unit make ours.
OTHER_UNITS = {
    header: (name, unit)
    for name in ("seconds", "max_frequency_ghz", *CONDITIONS)
    for header, unit in QUANTITIES[name].spellings().items()
}
LIMITS = {"frequency_ghz": MAX_GHZ, "max_frequency_ghz": MAX_GHZ, "utilisation": 1}


def _inputs(model: PowerModel, table: pd.DataFrame, place: str) -> pd.DataFrame:
    """The columns that the model reads, as numbers."""
    own = ("seconds", "max_frequency_ghz", "TOT_CYC", *CONDITIONS, *model.events)
    wanted = {column_key(name): (name, 1.0) for name in own}
    keys = [column_key(str(header)).removeprefix("papi_") for header in table]
    found = {}
    for key, (header, cells) in zip(keys, table.items(), strict=True):
        name, unit = wanted.get(key) or OTHER_UNITS.get(key, ("", 1))
        if not name or (key not in wanted and column_key(name) in keys):  # its own name goes first
            continue
        if cells.dtype.kind == "m":
            cells, unit = cells.dt.total_seconds(), 1
        if name == "utilisation" and "%" in str(header):
            unit = 100
        found[name] = values = pd.to_numeric(cells, errors="coerce").astype(float) / unit
        if (wrong := cells.notna() & ~values.between(0, LIMITS.get(name, np.inf))).any():
            row = int(wrong.argmax())
            raise InputError(f"{place}, row {row + 1}: {header} cannot be {str(cells.iloc[row])[:40]!r}.")
    if (top := found.pop("max_frequency_ghz", None)) is not None and model.takes_top_clock:
        found["frequency_ghz"] = top.where(top.notna(), found.get("frequency_ghz", np.nan))
    if missing := [name for name in model.events if name not in found]:
        raise InputError(
            f"{place}: the model needs counts of {', '.join(missing)}, and there is no such column."
        )
    if model.events and "seconds" not in found:
        raise InputError(f"{place}: the model needs each run's seconds, and there is no such column.")
    boards = table["board"].mask(table["board"] == UNNAMED_BOARD) if "board" in table else None
    return pd.DataFrame(found, table.index).assign(board=boards)


def _calls(model: PowerModel, table: pd.DataFrame, place: str) -> list[tuple[Any, float, dict[str, Any]]]:
    rows = [
        {k: v for k, v in row.items() if pd.notna(v)}
        for row in _inputs(model, table, place).to_dict("records")
    ]
    return [
        (
            row,
            row.get("seconds", np.nan if model.events else 1),
            {k: row.get(k) for k in ("board", *CONDITIONS)},
        )
        for row in rows
    ]


def predict_table(model: PowerModel, table: pd.DataFrame, place: str = "the table") -> Floats:
    """Watts for each row; NaN for one that lacks an input, unless all do."""
    watts, problem = np.full(len(table), np.nan), ""
    for index, (counts, seconds, given) in enumerate(_calls(model, table, place)):
        try:
            watts[index] = model.predict(counts, seconds, **given)
        except ModelError as error:
            problem = str(error)
    if problem and np.isnan(watts).all():
        raise InputError(f"{place}: {problem}")
    return watts


def _differences(model: PowerModel, runs: pd.DataFrame, place: str) -> list[str]:
    """How the runs differ from those that the model was trained on."""
    record, found = training_record(runs), []
    if model.cores and (others := set(record["cores"].values()) - set(model.cores.values())):
        found.append(
            f"The core is {listed(sorted(others))}; the model's is {listed(set(model.cores.values()))}."
        )
    for column in model.events:
        if column in runs and not runs[column].any():
            found.append(f"{column} is 0 in every run; this core may lack such an event.")
        trained = model.trained_events(column)
        for spec in {specs[column] for specs in record["event_specs"].values() if column in specs}:
            if trained and event_key(spec) not in map(event_key, trained):
                found.append(f"{column} is counted as {spec}, and the model was trained on {trained[0]}.")
    outside: dict[str, list[str]] = {}
    for counts, seconds, given in _calls(model, runs, place):
        with suppress(ModelError):
            for key, sentence in model.outside(counts, seconds, **given).items():
                outside.setdefault(key, []).append(sentence)
    return found + [f"In {len(lines)} of {len(runs)} runs, such as: {lines[0]}" for lines in outside.values()]


def score(model: PowerModel, table: pd.DataFrame, place: str) -> dict[str, Any]:
    """The model's errors in percent on the usable runs of a power table."""
    runs = table[table["usable"]]
    runs = runs.assign(predicted=predict_table(model, runs, place)).dropna(subset="predicted")
    if runs.empty:
        raise InputError(f"{place}: there is no usable run to score.")
    watts = runs["watts"]
    misses = 100 * (runs["predicted"] / watts - 1)
    low, high = np.transpose([model.interval(each) or (np.nan, np.nan) for each in runs["predicted"]])
    inside = watts.between(low, high)
    return {
        "error": misses.abs().mean(),
        "worst_percent": misses.abs().max(),
        "bias_percent": misses.mean(),
        "constant_error_percent": 100 * (watts.median() / watts - 1).abs().mean(),
        "held_out_error_percent": model.error_percent,
        "level": model.level,
        "coverage_percent": 100 * inside.mean() if model.level else None,
        "rows": len(runs),
        "left_out": len(table) - len(runs),
        "workloads": misses.abs().groupby(runs["workload"]).mean().sort_values(ascending=False).to_dict(),
        "model": model.name,
        "synthetic": model.synthetic or bool(runs.get("synthetic", pd.Series()).any()),
        "warnings": _differences(model, runs.drop(columns="predicted"), place),
    }


class TableModel:
    """What `load_model` gives. `error_percent` is its held-out error, or None if that is unknown."""

    def __init__(self, model: PowerModel) -> None:
        self._model = model
        self.name, self.events, self.error_percent = model.name, tuple(model.events), model.error_percent

    def predict(self, table: pd.DataFrame | str | os.PathLike[str]) -> Floats:
        """Watts for each row of a power table, given as a DataFrame or a file. It needs no `watts` column.

        A row that lacks one of the model's inputs gets NaN. If all do, that is a ValueError.
        """
        if not isinstance(table, str | os.PathLike):
            frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
            return predict_table(self._model, frame)
        return predict_table(self._model, read_own_table(Path(table), needs_watts=False), os.fspath(table))


def load_model(path: str | os.PathLike[str]) -> TableModel:
    """The model in a file from `perfatlas power fit -o`, or one that perfatlas knows by name."""
    return TableModel(open_model(os.fspath(path)))
