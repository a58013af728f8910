"""Digests of what source code does, which its comments, docstrings and blank lines leave as they are.

The build runs this file to stamp each C extension, so it needs only the standard library.
"""

import ast
import hashlib
import re
import sys
from functools import cache
from pathlib import Path

SOURCE_SUFFIXES = (".py", ".c", ".cpp", ".h", ".cmake")
# Each finds the literals, which stay, so that it takes nothing inside them for a comment.
PYTHON_PARTS = re.compile(
    r"""("{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*')|#[^\n]*""",
    re.DOTALL,
)
C_PARTS = re.compile(r"""("(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')|/\*.*?\*/|//[^\n]*""", re.DOTALL)


def _without_docstrings(text: str) -> str:
    lines = text.split("\n")
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            before = lines[node.lineno - 1].encode()[: node.col_offset]
            for number in range(node.lineno - 1, node.end_lineno or 0) if not before.strip() else ():
                lines[number] = ""
    return "\n".join(lines)


@cache
def _meaning(file: Path) -> str:
    text = file.read_text(encoding="utf-8", errors="replace")
    if file.suffix == ".py":
        text = _without_docstrings(text)
    if file.suffix in (".py", ".cmake"):
        lines = [line.rstrip() for line in PYTHON_PARTS.sub(r"\1", text).split("\n")]
    else:
        lines = [" ".join(line.split()) for line in C_PARTS.sub(lambda m: m[1] or " ", text).split("\n")]
    return "\n".join(filter(None, lines))


@cache
def meaning_digest(root: Path, *patterns: str) -> str:
    """Of the source files below `root` that match glob `patterns`. A pattern after a ! takes files out."""
    files: set[Path] = set()
    for pattern in patterns:
        found = {file for file in root.glob(pattern.lstrip("!")) if file.suffix in SOURCE_SUFFIXES}
        if not found:
            raise FileNotFoundError(f"no source file of perfatlas matches {pattern}")
        files = files - found if pattern.startswith("!") else files | found
    return hashlib.sha256("\0".join(map(_meaning, sorted(files))).encode()).hexdigest()[:12]


if __name__ == "__main__":
    print(meaning_digest(Path(sys.argv[1]), "**/*"))
