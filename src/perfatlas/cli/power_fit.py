"""The work of `perfatlas power fit` and `calibrate`. Each returns its text for people and its JSON result."""

import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import track

from perfatlas.cli.output import check_outputs
from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.files import to_json, write_text
from perfatlas.power.analysis import summary
from perfatlas.power.analysis.study import Results, error_summary, train, validate, worst_cases
from perfatlas.power.analysis.validation import MIN_ROWS
from perfatlas.power.config import MAX_LEVEL, MIN_LEVEL
from perfatlas.power.data.gather import read_own_table
from perfatlas.power.data.samples import event_columns
from perfatlas.power.data.source import Source, prepare
from perfatlas.power.models import open_model
from perfatlas.power.models.calibrate import MIN_RUNS_FOR_ERROR, calibrate
from perfatlas.power.models.names import REGRESSORS, STORABLE

SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about any hardware."


def _check_choice(option: str, name: str, valid: Collection[str]) -> None:
    if name not in valid:
        raise InputError(f"{option}: '{name}' is not known. {suggestion(name, valid)}")


def _open_table(table: Path, output: Path | None, level: float, json_file: str | None) -> Source:
    if not MIN_LEVEL <= level <= MAX_LEVEL:
        raise InputError(f"--interval-level: {level:g} is not a share from {MIN_LEVEL} to {MAX_LEVEL}.")
    check_outputs([output, json_file], table=table)
    return prepare(table.stem, str(table), read_own_table(table))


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


def _fit_text(source: Source, results: Results, level: float) -> list[str]:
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
    verdict = summary.verdict(results.errors, source.held_out, level)
    return [*lines, "", *summary.cautions(results, level), verdict[0].upper() + verdict[1:]]


def _fit_result(source: Source, results: Results, level: float) -> dict[str, Any]:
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
) -> tuple[str, dict[str, Any]]:
    _check_choice("--model", model, STORABLE)
    for name in regressors:
        _check_choice("--regressor", name, (*REGRESSORS, "all"))
    source = _open_table(table, output, level, json_file)
    if len(source.runs) < MIN_ROWS:
        notes = " ".join(source.notes) if len(source.left_out) else ""
        problem = f"too few usable runs ({len(source.runs)}) to validate a model, which needs {MIN_ROWS}."
        raise InputError(f"{table}: {problem} {notes}".strip())
    chosen = [name for name in REGRESSORS if name in regressors or "all" in regressors]
    results = validate(source, chosen, level, seed, _progress)
    lines = _fit_text(source, results, level)
    if output is not None:
        write_text(output, to_json(train(source, model, level, seed, results)))
        lines.append(f"Wrote the {model} model to {output}.")
    return "\n".join(lines), _fit_result(source, results, level)


def calibrate_model(
    model: str, table: Path, output: Path | None, level: float, json_file: str | None
) -> tuple[str, dict[str, Any]]:
    check_outputs([json_file], model=model)
    stored, source = open_model(model), _open_table(table, output, level, json_file)
    document = calibrate(stored, source, level)
    record = document["calibration"]
    after = f"With fewer than {MIN_RUNS_FOR_ERROR} runs, the new error is unknown and there is no interval."
    if record["leave_one_out"] is not None:
        after = f"It is now {record['leave_one_out']:.1f}%, with each run held out in turn."
    lines = [
        *([SYNTHETIC_NOTE] if document["synthetic"] else []),
        *(source.notes if len(source.left_out) else []),
        f"Calibrated watts = {record['gain']:.3f} × the model's {record['offset_watts']:+.3f} W.",
        f"The error on these runs was {record['error_before']:.1f}%. {after}",
    ]
    if output is not None:
        write_text(output, to_json(document))
        lines.append(f"Wrote the calibrated model to {output}.")
    return "\n".join(lines), record | {"synthetic": document["synthetic"]}
