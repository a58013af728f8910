"""How commands print: text for people, or JSON under `--json`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from perfatlas.core.files import to_json, write_text

STDOUT = "-"

JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the result as JSON; - is standard output.")
]


def say(text: str, json_file: str | None = None) -> None:
    """Print text for people: on standard error when JSON takes standard output."""
    print(text, file=sys.stderr if json_file == STDOUT else sys.stdout, flush=True)


def emit_json(result: dict[str, Any], json_file: str | None) -> None:
    if json_file == STDOUT:
        sys.stdout.write(to_json(result))
    elif json_file is not None:
        write_text(Path(json_file), to_json(result))
