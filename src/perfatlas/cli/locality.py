"""`perfatlas trace` and `perfatlas reuse`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from perfatlas.cli.output import JsonOption, check_outputs, emit_json, say
from perfatlas.cli.profiles import LineSizeOption, OutputOption, counting_accesses, describe_profile
from perfatlas.cli.trace import CONTEXT, trace

STDIN = "-"

commands = typer.Typer()
commands.command(context_settings=CONTEXT)(trace)


@commands.command()
def reuse(
    file: Annotated[str, typer.Argument(metavar="TRACE", help="A trace file; - is standard input.")],
    line_size: LineSizeOption = 64,
    output: OutputOption = None,
    json_file: JsonOption = None,
) -> None:
    """Profile a trace file.

    It may come from pinatrace, Lackey, Dinero, DynamoRIO (memtrace or drmemtrace) or ChampSim, plain or
    packed with gzip, xz, zstd or zip. The format is told from the content.
    """
    from perfatlas.locality.formats import profile_stream

    check_outputs([output, json_file], trace=file)
    name = "standard input" if file == STDIN else os.fsencode(file).decode(errors="replace")
    opened = nullcontext(sys.stdin.buffer) if file == STDIN else Path(file).open("rb")  # noqa: SIM115
    with opened as stream, counting_accesses() as progress:
        profile = profile_stream(stream, name, line_size, progress)
    say(f"{name}: {profile.details['format']}\n{describe_profile(profile, line_size)}", json_file)
    if output:
        from perfatlas.locality.engine.store import write_profile

        write_profile(output, profile)
    emit_json(profile.summary(line_size) | dict(profile.details), json_file)
