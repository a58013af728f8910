"""`perfatlas power`: `fit` and `score`. The other commands are in `power_calibrate` and `power_live`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from perfatlas.cli import power_calibrate, power_live
from perfatlas.cli.output import JsonOption, emit_json, say
from perfatlas.core.errors import InputError

power = typer.Typer(help="Measure or estimate watts, and model a board's power.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(power, name="power")

TableArgument = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE", help="A table of metered runs, a time series or a log of perf; or a folder of them."
    ),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write the model here, as JSON.")
]
LevelOption = Annotated[
    float,
    typer.Option("--interval-level", metavar="SHARE", help="The share of runs that intervals should hold."),
]


def _about_logs(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading logs", show_default=False)


def _pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in given or []]
    for name, mark, value in pairs:
        if not (name.strip() and value.strip()):
            raise InputError(f"{flag}: '{name}{mark}{value}' is not of the form NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}


@power.command()
def fit(
    table: TableArgument,
    output: OutputOption = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="What -o writes: recommended, physical, paper, cycles, root_cycles, utilisation, "
            "root_utilisation or no_counters.",
        ),
    ] = "recommended",
    regressor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Also validate svr, gaussian_process, bayesian_ridge, kernel_ridge, gradient_boosting, "
            "ridge_cv, all, or your scikit-learn estimator as MODULE:NAME. May be repeated.",
        ),
    ] = None,
    level: LevelOption = 0.9,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds the folds.")] = 0,
    max_events: Annotated[
        int | None,
        typer.Option(min=0, max=64, metavar="N", help="Choose at most N events to count, beside cycles."),
    ] = None,
    fixed_work: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Workloads that do the same work at every setting; '*' is all."),
    ] = None,
    json_file: JsonOption = None,
    meter: Annotated[
        str | None, _about_logs("--meter", "LOG", "The meter's log; in a folder, perhaps {name}.watts.csv.")
    ] = None,
    column: Annotated[
        list[str] | None, _about_logs("--column", "NAME=HEADER", "Which header holds what. May be repeated.")
    ] = None,
    value: Annotated[
        list[str] | None, _about_logs("--set", "NAME=VALUE", "What holds for all rows, such as cores=4.")
    ] = None,
    files: Annotated[
        str | None, _about_logs("--files", "PATTERN", "What the paths say: {board}/{workload}.csv.")
    ] = None,
    skip: Annotated[list[str] | None, _about_logs("--skip", "PATTERN", "Files to pass over.")] = None,
    counts: Annotated[
        str | None, _about_logs("--counts", "KIND", "totals of a row, rates a second, or cumulative.")
    ] = None,
    block: Annotated[
        float | None, _about_logs("--block", "SECONDS", "Average a series over blocks of this length.")
    ] = None,
    stretch: Annotated[
        float | None, _about_logs("--stretch", "SECONDS", "With one workload, hold out this much at a time.")
    ] = None,
    lag: Annotated[
        float | None, _about_logs("--lag", "SECONDS", "How much later the meter's log shows a moment.")
    ] = None,
    time_column: Annotated[
        str | None, _about_logs("--time-column", "HEADER", "The times, in the file with the watts.")
    ] = None,
    watts_column: Annotated[
        str | None, _about_logs("--watts-column", "HEADER", "The watts, or a product of two headers.")
    ] = None,
    time_unit: Annotated[str | None, _about_logs("--time-unit", "UNIT", "s, ms, us, ns, min or h.")] = None,
    watts_unit: Annotated[str | None, _about_logs("--watts-unit", "UNIT", "W, mW, uW or kW.")] = None,
    timezone: Annotated[str | None, _about_logs("--timezone", "ZONE", "The zone of the dates.")] = None,
    save_table: Annotated[
        Path | None, _about_logs("--save-table", "CSV", "Write the runs as read, for score and calibrate.")
    ] = None,
) -> None:
    """Train and validate power models on metered runs.

    A table of runs has the columns workload, seconds and watts; optionally threads, frequency_ghz,
    utilisation, board, volts and work; and event totals under perf's names, PAPI's or event_*. A time series
    has a time in place of workload and seconds. A log of perf stat needs --meter.
    """
    from perfatlas.cli.power_fit import fit_table
    from perfatlas.power.data.logs.settings import log_settings

    settings = {
        "meter": meter,
        "columns": _pairs("--column", column),
        "values": _pairs("--set", value),
        "files": files,
        "skip": skip or [],
        "counts": counts,
        "block_seconds": block,
        "stretch_seconds": stretch,
        "lag_seconds": lag,
        "time_column": time_column,
        "watts_column": watts_column,
        "time_unit": time_unit,
        "watts_unit": watts_unit,
        "timezone": timezone,
    }
    logs = log_settings(settings)
    text, result = fit_table(
        table,
        output,
        model,
        regressor or [],
        level,
        seed,
        json_file,
        max_events,
        fixed_work or [],
        logs,
        save_table,
    )
    emit_json(result, json_file)
    say(text, json_file)


@power.command()
def score(
    table: TableArgument,
    model: Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="The model to judge.")],
    json_file: JsonOption = None,
) -> None:
    """Judge a stored model on other metered runs."""
    from perfatlas.cli.power_fit import score_model

    text, result = score_model(model, table, json_file)
    emit_json(result, json_file)
    say(text, json_file)


power.add_typer(power_calibrate.commands)
power.add_typer(power_live.commands)
