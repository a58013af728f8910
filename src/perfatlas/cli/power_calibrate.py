"""`perfatlas power calibrate`: makes a model fit the user's own board."""

from pathlib import Path
from typing import Annotated, Any

import typer

from perfatlas.cli.output import JsonOption, check_outputs, emit_json, say
from perfatlas.core.files import to_json, write_text

commands = typer.Typer()


@commands.command("calibrate")
def calibrate_command(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A few metered runs, or a folder of runs.")],
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="The model to carry over.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write the model here, as JSON.")
    ] = None,
    level: Annotated[
        float,
        typer.Option(
            "--interval-level", metavar="SHARE", help="The share of runs that intervals should hold."
        ),
    ] = 0.9,
    json_file: JsonOption = None,
) -> None:
    """Carry a model to another board or frequency.

    It fits an offset and a gain to a few metered runs there. Choose runs that range from light load to heavy.
    """
    text, result = calibrate_model(model, table, output, level, json_file)
    emit_json(result, json_file)
    say(text, json_file)


def _changes(record: dict[str, Any]) -> list[str]:
    from perfatlas.cli.power_fit import _runs
    from perfatlas.power.models.calibrate import MIN_RUNS_FOR_ERROR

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
    from perfatlas.cli.power_fit import SYNTHETIC_NOTE, _open_table
    from perfatlas.power.models import open_model
    from perfatlas.power.models.calibrate import calibrate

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
