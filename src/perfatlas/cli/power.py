"""`perfatlas power`: `fit` and `score`. The other commands are in `power_calibrate` and `power_live`."""

from pathlib import Path
from typing import Annotated

import typer

from perfatlas.cli import power_calibrate, power_live
from perfatlas.cli.output import JsonOption, emit_json, say

power = typer.Typer(help="Measure or estimate watts, and model a board's power.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(power, name="power")

TableArgument = Annotated[
    Path,
    typer.Argument(metavar="TABLE", help="A table with a row for each metered run, or a folder of runs."),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write the model here, as JSON.")
]
LevelOption = Annotated[
    float,
    typer.Option("--interval-level", metavar="SHARE", help="The share of runs that intervals should hold."),
]


@power.command()
def fit(
    table: TableArgument,
    output: OutputOption = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="What -o writes: recommended, physical, paper, cycles, utilisation or no_counters.",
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
) -> None:
    """Train and validate power models on a table of runs.

    TABLE has the columns workload, seconds and watts; optionally threads, frequency_ghz, utilisation, board,
    volts and work; and event totals named TOT_CYC, TOT_INS, L2_DCM, L2_DCA, SR_INS, BR_INS or event_*.
    """
    from perfatlas.cli.power_fit import fit_table

    text, result = fit_table(
        table, output, model, regressor or [], level, seed, json_file, max_events, fixed_work or []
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
