"""The host's side of `power.onboard`: its modules as one program, and its errors as ours."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from perfatlas.core.errors import Fault, InputError, LastingFault
from perfatlas.power.onboard.errors import BadInput, Unavailable

POWER_FOLDER = Path(__file__).parent
FUTURE_IMPORT = "from __future__ import annotations\n"


@cache
def bundle(module: str) -> str:
    """The source of a board module, after that of all the others that it imports."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        text = (POWER_FOLDER / f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")
        lines = text.splitlines(keepends=True)
        for node in reversed(ast.parse(text).body):
            if isinstance(node, ast.ImportFrom) and (node.level or node.module == "__future__"):
                del lines[node.lineno - 1 : node.end_lineno]
                imported = resolve_name("." * node.level + str(node.module), name.rpartition(".")[0])
                if node.level and imported not in sources:
                    add(imported)
        sources[name] = f"# ---- {name} ----\n{''.join(lines)}"

    add(f"onboard.{module}")
    return "\n\n".join([FUTURE_IMPORT, *sources.values()])


@contextmanager
def board_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise InputError(str(error)) from None
    except Unavailable as error:
        raise (LastingFault if error.lasting else Fault)(f"{prefix}{error}") from None
