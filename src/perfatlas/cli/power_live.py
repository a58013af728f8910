"""`perfatlas power estimate`, `measure` and `export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from perfatlas.cli.output import JsonOption, check_outputs, say
from perfatlas.power.onboard.watch.options import OPTION_HELP as HELP
from perfatlas.power.onboard.watch.options import Options

commands = typer.Typer()
DEFAULT = Options()
TAKES_COMMAND = {"allow_interspersed_args": False}

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A file from `power fit -o`, or a name such as pi-3b. The default is the board's.",
    ),
]
ModelsOption = Annotated[
    str | None, typer.Option(metavar="FOLDER", envvar="PERFATLAS_POWER_MODELS", help=HELP["models"])
]
CommandArgument = Annotated[list[str] | None, typer.Argument(metavar="-- CMD...", help="The program to run.")]
SystemOption = Annotated[bool, typer.Option("--system", help=HELP["system"])]
PidOption = Annotated[int | None, typer.Option(help=HELP["pid"])]
SecondsOption = Annotated[float | None, typer.Option(help=HELP["seconds"])]
RepeatsOption = Annotated[int, typer.Option(help=HELP["repeats"])]
IntervalOption = Annotated[float, typer.Option(help=HELP["interval"])]
SeriesOption = Annotated[Path | None, typer.Option(metavar="FILE", help=HELP["series"])]
PrometheusOption = Annotated[Path | None, typer.Option(metavar="FILE", help=HELP["prometheus"])]
QuietOption = Annotated[bool, typer.Option("--quiet", help=HELP["quiet"])]


def _options(arguments: dict[str, Any]) -> Options:
    """From a command's parameters, which have the names of the options."""
    return Options(
        **{key: value for key, value in arguments.items() if key in Options._fields and value is not None}
    )


@commands.command(context_settings=TAKES_COMMAND)
def estimate(
    command: CommandArgument = None,
    model: ModelOption = None,
    system: SystemOption = False,
    pid: PidOption = None,
    replay: Annotated[Path | None, typer.Option(metavar="LOG", help=HELP["replay"])] = None,
    seconds: SecondsOption = None,
    repeats: RepeatsOption = DEFAULT.repeats,
    interval: IntervalOption = DEFAULT.interval,
    series: SeriesOption = None,
    prometheus: PrometheusOption = None,
    json: JsonOption = None,
    quiet: QuietOption = False,
    models: ModelsOption = None,
    board: Annotated[str | None, typer.Option(help=HELP["board"])] = None,
    frequency_ghz: Annotated[float | None, typer.Option(help=HELP["frequency_ghz"])] = None,
    threads: Annotated[int | None, typer.Option(help=HELP["threads"])] = None,
    volts: Annotated[float | None, typer.Option(help=HELP["volts"])] = None,
    utilisation: Annotated[float | None, typer.Option(help=HELP["utilisation"])] = None,
    event: Annotated[list[str] | None, typer.Option(help=HELP["event"])] = None,
    perf: Annotated[str, typer.Option(help=HELP["perf"])] = DEFAULT.perf,
) -> None:
    """Estimate watts and joules without a meter, live or from a log."""
    options = _options(locals())
    from perfatlas.power.bundle import board_errors
    from perfatlas.power.models import offered_models
    from perfatlas.power.onboard.watch.commands import estimate

    with board_errors():
        raise typer.Exit(estimate(offered_models(model, models), Path(model) if model else None, options))


@commands.command(context_settings=TAKES_COMMAND)
def measure(
    command: CommandArgument = None,
    system: SystemOption = False,
    pid: PidOption = None,
    seconds: SecondsOption = None,
    repeats: RepeatsOption = DEFAULT.repeats,
    interval: IntervalOption = DEFAULT.interval,
    series: SeriesOption = None,
    prometheus: PrometheusOption = None,
    json: JsonOption = None,
    quiet: QuietOption = False,
    meter: Annotated[str | None, typer.Option(metavar="KIND", help=HELP["meter"])] = None,
    meter_command: Annotated[str | None, typer.Option(metavar="LINE", help=HELP["meter_command"])] = None,
    field: Annotated[str | None, typer.Option(help=HELP["field"])] = None,
    device: Annotated[str | None, typer.Option(help=HELP["device"])] = None,
    channel: Annotated[str | None, typer.Option(metavar="N", help=HELP["channel"])] = None,
    shunt_ohms: Annotated[float | None, typer.Option(help=HELP["shunt_ohms"])] = None,
    meter_interval: Annotated[float | None, typer.Option(help=HELP["meter_interval"])] = None,
    scale: Annotated[float | None, typer.Option(help=HELP["scale"])] = None,
    offset_watts: Annotated[float | None, typer.Option(help=HELP["offset_watts"])] = None,
    idle_watts: Annotated[float | None, typer.Option(help=HELP["idle_watts"])] = None,
) -> None:
    """Read this machine's meter, such as RAPL or an INA chip."""
    options = _options(locals())
    from perfatlas.power.bundle import board_errors
    from perfatlas.power.onboard.watch.commands import measure

    with board_errors():
        raise typer.Exit(measure(options))


@commands.command()
def export(
    model: ModelOption = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")] = Path(
        "estimate_power.py"
    ),
    models: ModelsOption = None,
) -> None:
    """Write estimate, measure and a model as one file for the board.

    It needs only Python 3.9, and perf for a model of counters.
    """
    from perfatlas.power.models import open_model
    from perfatlas.power.models.export import export_estimator

    check_outputs([output], model=model, published_model=Path(models).rglob("*.json") if models else None)
    export_estimator(open_model(model, models) if model else None, output)
    hint = f"Wrote {output}. Copy it to the board, and run: python3 {shlex.quote(output.name)} -- PROGRAM"
    say(hint, str(output))
