"""The host's side of `power.board`: its modules as one program, and its errors as ours."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from perfatlas.core.errors import Fault, InputError
from perfatlas.power.onboard.errors import BadInput, Unavailable

BOARD_FOLDER = Path(__file__).parents[1] / "onboard"
FUTURE_IMPORT = "from __future__ import annotations\n"


@cache
def bundle(module: str) -> str:
    """The source of a board module, after that of all the siblings that it imports."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        text = (BOARD_FOLDER / f"{name}.py").read_text(encoding="utf-8")
        lines = text.splitlines(keepends=True)
        for node in reversed(ast.parse(text).body):
            if isinstance(node, ast.ImportFrom) and (node.level or node.module == "__future__"):
                del lines[node.lineno - 1 : node.end_lineno]
                if node.level and node.module not in sources:
                    add(str(node.module))
        sources[name] = f"# ---- {name}.py ----\n{''.join(lines)}"

    add(module)
    return "\n\n".join([FUTURE_IMPORT, *sources.values()])


@contextmanager
def board_errors() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise InputError(str(error)) from None
    except Unavailable as error:
        raise Fault(str(error)) from None
