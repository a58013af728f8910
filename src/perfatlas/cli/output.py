"""How commands print: text for people, or JSON under `--json`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from perfatlas.core.errors import InputError
from perfatlas.core.files import STANDARD_STREAM, to_json, write_text

STDOUT = STANDARD_STREAM
_stdout_is_taken = False

JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the result as JSON; - is standard output.")
]


def say(text: str, json_file: str | None = None) -> None:
    """Print text for people: on standard error when a result takes standard output."""
    print(text, file=sys.stderr if json_file == STDOUT or _stdout_is_taken else sys.stdout, flush=True)


def check_outputs(outputs: Iterable[Path | str | None], **inputs: Path | str | None) -> None:
    """Before the work starts, so that neither an input nor hours of work are lost to a mistyped path."""
    global _stdout_is_taken
    written = [str(name) for name in outputs if name]
    read = [str(name) for name in inputs.values() if name]
    for names, stream in ((written, "output"), (read, "input")):
        if names.count(STDOUT) > 1:
            raise InputError(
                f"Only one file can be -, which is standard {stream}. Name a file for the other."
            )
    _stdout_is_taken = STDOUT in written
    taken = {Path(name): role for role, name in inputs.items() if name and str(name) != STDOUT}
    for output in (Path(name) for name in written if name != STDOUT):
        if output.is_dir():
            raise InputError(f"{output}: this is a folder. Name a file to write.")
        existing = next(path for path in (output, *output.absolute().parents) if path.exists())
        if not os.access(existing, os.W_OK) or not (output.exists() or existing.is_dir()):
            raise InputError(f"{output}: a file cannot be written there.")
        for other, role in taken.items():
            if _same_file(output, other) and not output.is_char_device():
                raise InputError(f"{output}: writing there would overwrite the {role}. Choose another name.")
        taken[output] = "other output"


def _same_file(first: Path, second: Path) -> bool:
    both_exist = first.exists() and second.exists()
    return first.samefile(second) if both_exist else first.resolve() == second.resolve()


def emit_json(result: dict[str, Any], json_file: str | None) -> None:
    if json_file is not None:
        write_text(Path(json_file), to_json(result))
