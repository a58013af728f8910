"""The work of `power fit`, `calibrate` and `score`. Each returns its text for people and its JSON result."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from perfatlas.cli.output import check_outputs
from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.files import to_json, write_text
from perfatlas.power.data.datasets import DATASETS, dataset_at
from perfatlas.power.data.samples import Samples, event_columns
from perfatlas.power.data.source import Source, prepare
from perfatlas.power.models import open_model
from perfatlas.power.models.calibrate import MIN_RUNS_FOR_ERROR, calibrate
from perfatlas.power.models.fitting.validation import MIN_ROWS
from perfatlas.power.models.names import CHOOSING, NEEDED_INPUT, REGRESSORS, STORABLE, check_regressor
from perfatlas.power.models.predict import predict_table, score
from perfatlas.power.onboard.model import CYCLES, PowerModel
from perfatlas.power.own_tables import read_own_table
from perfatlas.power.study.analysis import advice, summary
from perfatlas.power.study.analysis.energy import EnergyTables, energy_tables
from perfatlas.power.study.analysis.study import (
    WORST_CASES,
    Results,
    error_summary,
    fitted_models,
    train,
    validate,
    worst_cases,
)
from perfatlas.power.study.config import MAX_LEVEL, MIN_LEVEL

SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about any hardware."


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


def _open_table(
    table: Path, output: Path | None, level: float, json_file: str | None, model: PowerModel | None = None
) -> Source:
    """With `model`, the runs that it can predict."""
    if not MIN_LEVEL <= level <= MAX_LEVEL:
        raise InputError(f"--interval-level: {level:g} is not a share from {MIN_LEVEL} to {MAX_LEVEL}.")
    check_outputs([output, json_file], table=table)
    held_out = DATASETS[name].held_out if (name := dataset_at(table)) else "workloads"
    runs = read_own_table(table)
    if model is None:
        return prepare(table.stem, str(table), runs, held_out)
    # A gap in one of the model's inputs costs the run and not the column; one in another event costs nothing.
    lacking = runs["usable"].copy()
    lacking[runs["usable"]] = np.isnan(predict_table(model, runs[runs["usable"]], str(table)))
    reasons = runs.get("reason", pd.Series("", runs.index)).mask(lacking, "an input of the model is missing")
    unused = [event for event in event_columns(runs) if event not in (*model.events, CYCLES)]
    runs = runs.drop(columns=unused).assign(usable=runs["usable"] & ~lacking, reason=reasons)
    source = prepare(table.stem, str(table), runs, held_out)
    if silent := [event for event in model.events if event not in source.runs]:
        raise InputError(f"{table}: the model needs counts of {', '.join(silent)}, which is 0 in every run.")
    return source


def _progress(names: Sequence[str]) -> Iterable[str]:
    shown = sys.stderr.isatty()
    return track(names, "Validating", console=Console(stderr=True), transient=True, disable=not shown)


def _plain(frame: pd.DataFrame) -> str:
    """A table whose first column is set flush left, under headers of two lines."""
    columns = []
    for index, (title, values) in enumerate(frame.items()):
        top, _, bottom = str(title).rpartition(" ")
        cells = [top, bottom] + [
            "-" if pd.isna(v) else f"{v:g}" if isinstance(v, float) else str(v) for v in values
        ]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if index else cell.ljust(width) for cell in cells])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _fit_text(source: Source, results: Results, energy: EnergyTables, level: float) -> list[str]:
    runs = source.runs
    lines = [
        f"{source.about}: runs {len(runs):,}, workloads {runs['workload'].nunique():,}, "
        f"boards {runs['board'].nunique()}; events {', '.join(event_columns(runs)) or 'none'}",
        *([SYNTHETIC_NOTE] if source.synthetic else []),
        *source.notes,
        "\nMean absolute percentage error on held-out runs",
        _plain(summary.error_table(results.errors)),
        "\nWorst runs of the recommended model",
        _plain(summary.worst_table(results.predictions)),
    ]
    if len(results.transfer):
        lines.append("\nIts error elsewhere, by the number of runs given to `perfatlas power calibrate`")
        lines.append(_plain(summary.transfer_table(results.transfer)))
    if len(choice := results.event_choice):
        lines.append("\nIts error by the number of events beside the cycles, chosen in each fold")
        lines += [_plain(summary.choice_table(choice)), summary.chosen_events(choice)]
    if len(energy.advice):
        lines += [
            "\nThe best settings by the meter, against the fastest",
            _plain(advice.advice_table(energy.advice)),
        ]
        lines += ["\nPicks without the meter", _plain(advice.picks_table(energy.picks))]
        lines.append(advice.energy_verdict(energy.advice, energy.picks))
    verdict = summary.verdict(results.errors, source.held_out, level)
    return [*lines, "", *summary.cautions(results, level), verdict[0].upper() + verdict[1:]]


def _fit_result(source: Source, results: Results, energy: EnergyTables, level: float) -> dict[str, Any]:
    choice, used = results.event_choice, event_columns(source.runs)
    if len(choice):
        used = list(filter(None, choice.loc[choice["selected"], "chosen"].item().split(", ")))
    rows = summary.headline(results.errors).dropna(subset="coverage_percent")
    return {
        "errors": error_summary(results.errors),
        "validation": results.errors.to_dict("records"),
        "intervals": {
            "level": level,
            "models": rows[["coverage_percent", "half_width_percent"]].to_dict("index"),
        },
        "worst_cases": worst_cases(results.predictions).to_dict("records"),
        "collinearity": results.collinearity.to_dict("records"),
        "transfer": results.transfer.to_dict("records"),
        "selected_events": [event for event in used if event != CYCLES],
        "event_choice": results.event_choice.to_dict("records"),
        **{
            name: table.astype(object).where(table.notna(), None).to_dict("records")
            for name, table in energy._asdict().items()
        },
        "rows": len(source.runs),
        "events": event_columns(source.runs),
        "missing_events": source.missing_events,
        "synthetic": source.synthetic,
        "notes": [*source.notes, *summary.cautions(results, level)],
    }


def fit_table(
    table: Path,
    output: Path | None,
    model: str,
    regressors: list[str],
    level: float,
    seed: int,
    json_file: str | None,
    max_events: int | None = None,
    fixed_work: Sequence[str] = (),
) -> tuple[str, dict[str, Any]]:
    if model not in STORABLE:
        raise InputError(
            f"--model: '{model}' is not a model that can be stored. {suggestion(model, STORABLE)}"
        )
    if max_events is not None and model.startswith("paper"):
        raise InputError(
            f"--max-events: the paper's events are fixed. Only {' and '.join(CHOOSING)} choose theirs."
        )
    for name in regressors:
        check_regressor(name, "all")
    source = _open_table(table, output, level, json_file)
    if len(source.runs) < MIN_ROWS:
        notes = " ".join(source.notes) if len(source.left_out) else ""
        problem = f"too few usable runs ({len(source.runs)}) to validate a model, which needs {MIN_ROWS}."
        raise InputError(f"{table}: {problem} {notes}".strip())
    if model not in fitted_models(Samples.of(source.runs)):
        raise InputError(f"{table}: the model {model} needs the column {NEEDED_INPUT[model]}.")
    chosen = [name for name in REGRESSORS if name in regressors or "all" in regressors]
    chosen += [name for name in dict.fromkeys(regressors) if name not in (*REGRESSORS, "all")]
    results = validate(source, chosen, level, seed, _progress, max_events)
    energy = energy_tables(source.runs, fixed_work, results.predictions)
    lines = _fit_text(source, results, energy, level)
    if output is not None:
        write_text(output, to_json(train(source, model, level, seed, results, max_events)))
        lines.append(f"Wrote the {model} model to {output}.")
    return "\n".join(lines), _fit_result(source, results, energy, level)


def _changes(record: dict[str, Any]) -> list[str]:
    before, after, rejected = (record[key] for key in ("error_before", "leave_one_out", "rejected_error"))
    lines = [f"The error on {_runs(record['runs'])} was {before:.1f}%."]
    if rejected is not None:
        lines.append(
            f"The watts are unchanged: a correction would not lower that (held out, {rejected:.1f}%)."
        )
    elif not record["changed"]:
        lines.append(
            "The watts are unchanged: the model's known errors explain these runs. More workloads may tell."
        )
    else:
        lines.append(
            f"Calibrated watts = {record['gain']:.3f} × the model's {record['offset_watts']:+.3f} W."
        )
        unknown = f"With fewer than {MIN_RUNS_FOR_ERROR} runs, the new error is unknown."
        lines.append(
            unknown if after is None else f"It is now {after:.1f}%, on runs that are held out in turn."
        )
    old, new = (
        f"±{width:.1f}%" if width else "none"
        for width in (record["half_width_percent_before"], record["half_width_percent"])
    )
    return [
        *lines,
        f"The interval stays {old}." if old == new else f"The interval was {old}, and is now {new}.",
    ]


def calibrate_model(
    model: str, table: Path, output: Path | None, level: float, json_file: str | None
) -> tuple[str, dict[str, Any]]:
    check_outputs([json_file], model=model)
    stored = open_model(model)
    source = _open_table(table, output, level, json_file, stored)
    document = calibrate(stored, source, level)
    record = document["calibration"]
    lines = [
        *([SYNTHETIC_NOTE] if document["synthetic"] else []),
        *(note for note in source.notes if "left out" in note),
        *_changes(record),
    ]
    if output is not None:
        write_text(output, to_json(document))
        lines.append(f"Wrote the calibrated model to {output}.")
    return "\n".join(lines), record | {"synthetic": document["synthetic"]}


def score_model(model: str, table: Path, json_file: str | None) -> tuple[str, dict[str, Any]]:
    check_outputs([json_file], model=model, table=table)
    result = score(open_model(model), read_own_table(table), str(table))
    worst = pd.DataFrame(result["workloads"].items(), columns=["Workload", "Error (%)"]).head(WORST_CASES)
    lines = [
        *[SYNTHETIC_NOTE] * result["synthetic"],
        *(f"Warning: {sentence}" for sentence in result["warnings"]),
        *[f"Left out, as not usable or without an input: {_runs(result['left_out'])}."]
        * bool(result["left_out"]),
        _plain(worst.round(2)),
        f"The model {result['model']} errs by {result['error']:.2f}% on {_runs(result['rows'])} (worst "
        f"{result['worst_percent']:.0f}%, bias {result['bias_percent']:+.1f}%). Their own median errs by "
        f"{result['constant_error_percent']:.1f}%.",
    ]
    if result["held_out_error_percent"] is not None:
        lines.append(f"In training it erred by {result['held_out_error_percent']:.2f}% on held-out runs.")
    if result["level"]:
        lines.append(
            f"Its {result['level']:.0%} intervals hold {result['coverage_percent']:.0f}% of these runs."
        )
    return "\n".join(lines), result
