"""Puts the commands together, and turns errors that a user can mend into one message."""

import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from perfatlas import __version__
from perfatlas.cli import doctor, locality, power, show, solver, workflow
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.folders import ENCODING_VARIABLE

BAD_INPUT_STATUS = 2
FAULT_STATUS = 1

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in (workflow, doctor, locality, show, solver, power):
    app.add_typer(_module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"perfatlas {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The encoding of text files that are not Unicode, such as cp1252."),
    ] = None,
) -> None:
    """Measure programs and learn from it: memory locality, sparse solver choice and board power."""
    if encoding:
        os.environ[ENCODING_VARIABLE] = encoding


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"perfatlas: warning: {message}", file=sys.stderr)


def main() -> None:
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what the locale lacks, as on standard error
    try:
        app(prog_name="perfatlas")
    except MemoryError:
        print(
            "perfatlas: out of memory. Use a smaller input, or a machine or limit with more.", file=sys.stderr
        )
        sys.exit(FAULT_STATUS)
    except (InputError, Fault, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        print(f"perfatlas: {message}", file=sys.stderr)
        sys.exit(FAULT_STATUS if isinstance(error, Fault) else BAD_INPUT_STATUS)
