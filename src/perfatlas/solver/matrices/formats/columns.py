"""A vector as people type it or save it from a spreadsheet: a column or a row of numbers.

The text is read under each separator and decimal mark. The readings that give as many values as the matrix
has rows must agree.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perfatlas.core.reading.sheets import column_key
from perfatlas.core.reading.text import decode, is_missing, readings
from perfatlas.solver.matrices.formats.containers import Content
from perfatlas.solver.matrices.formats.entries import Values
from perfatlas.solver.matrices.formats.fortran import to_float

SURE_SEPARATORS = "\t;|"
# Commas and blanks may also be part of a number. The first leaves each line whole.
DOUBTFUL_SEPARATORS = "\n, "
VALUE_HEADERS = frozenset({"b", "rhs", "value", "values", "right_hand_side"})
MAX_COLUMNS, MAX_TITLES = 64, 100
COMMENT_STARTS = ("#", "%", "//", "```")
# A list as Python, JSON and MATLAB write it.
BRACKETED = re.compile(r"\s*+(?:\w++\s*+=\s*+)?(?:(?:np\.)?array\()?\[([^][]*+)\]\)?'?;?\s*+")

Row = tuple[int, list[str]]
Cell = tuple[int, str]


@dataclass
class _Misfit(Exception):
    """Why one reading fails. The reading that got furthest gives the message."""

    cause: str
    progress: int
    line: int | None = None


def _value(cell: str, mark: str) -> float | None:
    if mark == "." and (plain := to_float(cell.encode())) is not None:
        return plain
    return readings(cell).get(mark)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    stop = re.escape(separator)
    cells = re.findall(rf'{stop}( *"[^"]*" *(?={stop}|$)|[^{stop}]*)', separator + line)
    return [cell.strip().strip('"') for cell in cells]


def _rows(lines: list[Cell], separator: str) -> list[Row]:
    rows = [(number, _split(line, separator)) for number, line in lines]
    return [(number, cells) for number, cells in rows if any(cells)]


def _is_title(cells: list[str]) -> bool:
    """Whether a row ends in a word. A missing value is no word."""
    last = next(cell for cell in reversed(cells) if cell)
    return not is_missing(last) and to_float(last.encode()) is None and not readings(last)


def _names_values(cells: list[str]) -> bool:
    return any(column_key(cell) in VALUE_HEADERS for cell in cells)


def _titles(rows: list[Row]) -> list[list[str]]:
    """The rows above the values. Below a header that names their column, that column alone decides."""
    titles: list[list[str]] = []
    column = None
    for _, cells in rows:
        deciding = cells if column is None else cells[column : column + 1]
        if not any(deciding) or not _is_title(deciding):
            break
        titles.append(cells)
        if _names_values(cells) and all(_is_title([cell]) for cell in cells if cell):
            column = next(i for i, cell in enumerate(cells) if _names_values([cell]))
    return titles


def _header(titles: list[list[str]]) -> list[str]:
    return next(filter(_names_values, reversed(titles)), titles[-1] if titles else [])


def _is_label_column(cells: list[str]) -> bool:
    """Whether a column only numbers or names the rows."""
    numbers = [to_float(cell.encode()) for cell in cells]
    counts = any(numbers == list(range(start, start + len(cells))) for start in (0, 1))
    return counts or all(cell and _is_title([cell]) for cell in cells)


def _row_cells(line: int, cells: list[str]) -> list[Cell]:
    filled = [i for i, cell in enumerate(cells) if cell]
    first = filled[0] + _is_title([cells[filled[0]]])
    return [(line, cell) for cell in cells[first : filled[-1] + 1]]


def _column_cells(header: list[str], body: list[Row]) -> list[Cell]:
    width = max(len(cells) for _, cells in body)
    if width > MAX_COLUMNS:
        raise _Misfit(f"it has {len(body)} rows and {width} columns. Save one row or one column.", 1)
    columns = [[cells[i] if i < len(cells) else "" for _, cells in body] for i in range(width)]
    filled = [i for i in range(width) if any(columns[i]) or (len(header) == width and header[i])]
    named = [i for i in filled if len(header) == width and column_key(header[i]) in VALUE_HEADERS]
    if len(named) == 1:
        filled = named
    elif len(filled) == 2 and _is_label_column(columns[filled[0]]):
        filled = filled[1:]
    if len(filled) > 1:
        raise _Misfit(f"it has {len(filled)} columns. Keep one, or head the right-hand side's column 'b'.", 1)
    return [(line, cell) for (line, _), cell in zip(body, columns[filled[0]], strict=True)]


def _value_cells(rows: list[Row], count: int) -> list[Cell]:
    """The line and text of each value, without titles, the header and labels."""
    titles = _titles(rows)
    header = _header(titles)
    body = [row for row in rows[len(titles) :] if row[1] != header]
    # pandas heads a column without a name ",0"; some programs write the length first.
    if len(body) == count + 1 and body[0][1] in (["", "0"], [str(count)]):
        body = body[1:]
    if not body:
        raise _Misfit("it holds no numbers.", -1)
    return _row_cells(*body[0]) if len(body) == 1 else _column_cells(header, body)


def _vector(cells: list[Cell], mark: str, count: int) -> Values:
    values: list[float] = []
    for line, cell in cells:
        if (value := _value(cell, mark)) is None or not np.isfinite(value):
            cause = f"'{cell[:60]}' is not a finite number." if cell else "a value is missing."
            raise _Misfit(cause, 2 * len(values) + (len(cells) == count) * 2, line)
        values.append(value)
    if len(values) != count:
        hint = " If the first is a header, make it a word." if len(values) == count + 1 else ""
        raise _Misfit(f"it has {len(values)} values, but the matrix has {count} rows.{hint}", 2 * len(values))
    return np.array(values)


def _separators(lines: list[Cell]) -> str:
    """Those worth trying. A header that commas split like the rows below it settles what commas mean."""
    data = [line for _, line in lines if re.search(r"\d", line)]
    for separator in SURE_SEPARATORS:
        if data and separator in data[-1].strip(" "):
            return separator
    header = _header(_titles(_rows(lines[:MAX_TITLES], ",")))
    if data and 1 < len(header) == len(_split(data[-1], ",")):
        return ","
    return "".join(each for each in DOUBTFUL_SEPARATORS if each == "\n" or any(each in line for line in data))


def _readings(lines: list[Cell], count: int) -> Iterator[Values | _Misfit]:
    for separator in _separators(lines):
        try:
            cells = _value_cells(_rows(lines, separator), count)
        except _Misfit as misfit:
            yield misfit
            continue
        for mark in ".," if any("," in cell for _, cell in cells) else ".":
            try:
                yield _vector(cells, mark, count)
            except _Misfit as misfit:
                yield misfit


def _lines(text: str) -> list[Cell]:
    if listed := BRACKETED.fullmatch(text):
        return [(1, re.sub(r"[,;\s]+", " ", listed.group(1)))]
    numbered = enumerate(text.split("\n"), start=1)
    return [
        (n, line) for n, line in numbered if line.strip() and not line.lstrip().startswith(COMMENT_STARTS)
    ]


def read(content: Content, count: int) -> Values:
    """The `count` numbers in a text."""
    lines = _lines(decode(content.data, Path(content.place)))
    with suppress(ValueError):  # the quick way, for one plain number on each line
        plain = np.array([float(line) for _, line in lines])
        if len(plain) == count and np.isfinite(plain).all():
            return plain
    outcomes = list(_readings(lines, count))
    vectors = [outcome for outcome in outcomes if not isinstance(outcome, _Misfit)]
    if not vectors:
        furthest = max((each for each in outcomes if isinstance(each, _Misfit)), key=lambda m: m.progress)
        raise content.error(furthest.cause, furthest.line)
    for other in vectors[1:]:
        if (differing := np.flatnonzero(other != vectors[0])).size:
            i = differing[0]
            raise content.error(
                f"value {i + 1} may be {vectors[0][i]:g} or {other[i]:g}. "
                "Save one number on each line, with a decimal point and no thousands separator."
            )
    return vectors[0]
