"""`perfatlas power estimate` and `perfatlas power export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from perfatlas.cli.output import JsonOption, check_outputs, say
from perfatlas.power.onboard.watch.options import OPTION_HELP, Options

commands = typer.Typer()

ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A file from `power fit -o`, paper-equation-1 or paper-table-1.",
    ),
]


@commands.command(context_settings={"allow_interspersed_args": False})
def estimate(
    model: ModelOption,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- CMD...", help="The program to run.")
    ] = None,
    replay: Annotated[Path | None, typer.Option(metavar="LOG", help=OPTION_HELP["replay"])] = None,
    seconds: Annotated[float | None, typer.Option(help=OPTION_HELP["seconds"])] = None,
    interval: Annotated[float, typer.Option(help=OPTION_HELP["interval"])] = Options().interval,
    series: Annotated[Path | None, typer.Option(metavar="FILE", help=OPTION_HELP["series"])] = None,
    json_file: JsonOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", help=OPTION_HELP["quiet"])] = False,
    board: Annotated[str | None, typer.Option(help=OPTION_HELP["board"])] = None,
    frequency_ghz: Annotated[float | None, typer.Option(help=OPTION_HELP["frequency_ghz"])] = None,
    threads: Annotated[int | None, typer.Option(help=OPTION_HELP["threads"])] = None,
    volts: Annotated[float | None, typer.Option(help=OPTION_HELP["volts"])] = None,
    event: Annotated[list[str] | None, typer.Option(help=OPTION_HELP["event"])] = None,
    perf: Annotated[str, typer.Option(help=OPTION_HELP["perf"])] = Options().perf,
) -> None:
    """Estimate watts and joules, live or from perf's log."""
    from perfatlas.power.campaign.bundle import board_errors
    from perfatlas.power.models import open_model
    from perfatlas.power.onboard.watch.estimate import estimate

    options = Options(
        command=command or (),
        replay=replay,
        seconds=seconds,
        interval=interval,
        series=series,
        json=json_file,
        quiet=quiet,
        board=board,
        frequency_ghz=frequency_ghz,
        threads=threads,
        volts=volts,
        event=event or (),
        perf=perf,
    )
    with board_errors():
        raise typer.Exit(estimate(open_model(model), Path(model), options))


@commands.command()
def export(
    model: ModelOption,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")] = Path(
        "estimate_power.py"
    ),
) -> None:
    """Write the estimator and a model as one file for the board.

    It needs only Python 3.9 and perf.
    """
    from perfatlas.power.models import open_model
    from perfatlas.power.models.export import export_estimator

    check_outputs([output], model=model)
    export_estimator(open_model(model), output)
    say(f"Wrote {output}. Copy it to the board, and run: python3 {shlex.quote(output.name)} -- PROGRAM")
