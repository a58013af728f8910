"""Puts the commands together, and turns errors that a user can mend into one message."""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import typer

from perfatlas.core.errors import Fault, InputError

BAD_INPUT_STATUS = 2
FAULT_STATUS = 1
COMMAND_MODULES = ("workflow", "doctor", "locality", "solver", "power")

app = typer.Typer(
    help="Measure programs and learn from it: memory locality, sparse solver choice and board power.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for _name in COMMAND_MODULES:
    if find_spec(f"perfatlas.cli.{_name}"):
        app.add_typer(import_module(f"perfatlas.cli.{_name}").commands)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"perfatlas: warning: {message}", file=sys.stderr)


def main() -> None:
    warnings.showwarning = _show_warning
    try:
        app(prog_name="perfatlas")
    except (InputError, Fault, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        print(f"perfatlas: {message}", file=sys.stderr)
        sys.exit(FAULT_STATUS if isinstance(error, Fault) else BAD_INPUT_STATUS)
