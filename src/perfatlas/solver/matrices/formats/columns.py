"""A vector as people type it or save it from a spreadsheet: a column or a row of numbers.

The text is read under each separator and decimal mark. The readings that give as many values as the matrix
has rows must agree. Only if there is none are several columns taken for several right-hand sides.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from perfatlas.core.reading.cells import column_key, is_missing, readings
from perfatlas.core.reading.streams import ByteStream
from perfatlas.core.reading.text import decode, shown
from perfatlas.solver.matrices.formats.containers import MAX_BYTES
from perfatlas.solver.matrices.formats.entries import Values
from perfatlas.solver.matrices.formats.fortran import to_float
from perfatlas.solver.matrices.formats.lines import whole_lines

SURE_SEPARATORS = "\t;|"
# Commas and blanks may also be part of a number. The first leaves each line whole.
DOUBTFUL_SEPARATORS = "\n, "
VALUE_HEADERS = frozenset({"b", "rhs", "value", "values", "right_hand_side"})
MAX_COLUMNS, MAX_TITLES = 256, 100
# A text may have this much beside its values, and this much for each.
SPARE_BYTES, BYTES_PER_VALUE = 1 << 20, 64
SEVERAL_HEADER = re.compile(r"(?:b|rhs|x|v|var|col|column)?_?\d*")
# Lines that have numbers but no values: PETSc's, and those between the parts of a row that MATLAB shows.
NO_VALUES = re.compile(r"\s*(?:Vec Object.*|Process \[\d+\]|Columns? \d+(?: (?:through|and) \d+)?:?)\s*")
SCALE = re.compile(r"\s*(1(?:\.0*)?e[+-]\d{1,3}) \*\s*")
IMAGINARY = re.compile(r"(?<=[\d.]) *([+-]) *([\d.]+(?:[eE][+-]?\d+)?) ?(?:im|[ij])\b")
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


def _value(cell: str, mark: str) -> complex | None:
    if mark == "." and (plain := to_float(cell.encode())) is not None:
        return plain
    if re.search(r"[\d.]j\)?$", cell):
        with suppress(ValueError):
            return complex(cell)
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
    return not is_missing(last) and _value(last, ".") is None and not readings(last)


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
    if titles and sum(bool(re.fullmatch(r"(?:b|rhs)_?\d+", column_key(cell))) for cell in titles[-1]) > 1:
        return titles[-1]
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


def _column_cells(header: list[str], body: list[Row], several: bool) -> list[Cell]:
    width = max(len(cells) for _, cells in body)
    if width > MAX_COLUMNS:
        raise _Misfit(f"it has {len(body)} rows and {width} columns. Save one row or one column.", 1)
    columns = [[cells[i] if i < len(cells) else "" for _, cells in body] for i in range(width)]
    filled = [i for i in range(width) if any(columns[i]) or (len(header) == width and header[i])]
    named = [i for i in filled if len(header) == width and column_key(header[i]) in VALUE_HEADERS]
    if len(named) == 1:
        filled = named
    elif (len(filled) == 2 and _is_label_column(columns[filled[0]])) or (
        several and header[:1] == [""] and 0 in filled and _is_label_column(columns[0])
    ):
        filled = filled[1:]
    if len(filled) > 1 and not (
        several and all(SEVERAL_HEADER.fullmatch(column_key(title)) for title in header)
    ):
        raise _Misfit(
            f"it has {len(filled)} columns. Head the right-hand side's column 'b', or several 'b1', 'b2' "
            "and so on.",
            1,
        )
    return [(line, columns[i][row]) for row, (line, _) in enumerate(body) for i in filled]


def _value_cells(rows: list[Row], count: int, several: bool) -> list[Cell]:
    """The line and text of each value, row by row, without titles, the header and labels."""
    titles = _titles(rows)
    header = _header(titles)
    body = [row for row in rows[len(titles) :] if row[1] != header]
    if len(body) == count + 1:
        first, numbers = body[0][1], list(map(str, range(len(body[0][1]))))
        if first in ([str(count)], ["0", str(count - 1)], ["1", str(count)]):  # a length, or hypre's range
            body = body[1:]
        elif first in (
            ["", *numbers[:-1]],
            *[numbers] * (several and len(first) > 1),
        ):  # as pandas heads columns without names
            header, body = first, body[1:]
    if not body:
        raise _Misfit("it holds no numbers.", -1)
    if several and len(body) != count:
        raise _Misfit(f"it has {len(body)} rows, but the matrix has {count}.", 0)
    return _row_cells(*body[0]) if len(body) == 1 else _column_cells(header, body, several)


def _vector(cells: list[Cell], mark: str, count: int) -> Values:
    values: list[complex] = []
    for line, cell in cells:
        if (value := _value(cell, mark)) is None or not np.isfinite(value):
            cause = f"{shown(cell)} is not a finite number." if cell else "a value is missing."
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


def _readings(lines: list[Cell], count: int, several: bool) -> Iterator[tuple[Values, int] | _Misfit]:
    """Each reading's values, and the line of the first."""
    for separator in _separators(lines):
        try:
            cells = _value_cells(_rows(lines, separator), count, several)
        except _Misfit as misfit:
            yield misfit
            continue
        for mark in ".," if any("," in cell for _, cell in cells) else ".":
            try:
                values = _vector(cells, mark, len(cells) if several else count)
                yield values.reshape(count, -1) if several else values, cells[0][0]
            except _Misfit as misfit:
                yield misfit


def _lines(text: str) -> list[Cell]:
    if "i" in text or "j" in text:
        text = IMAGINARY.sub(r"\1\2j", text)
    if listed := BRACKETED.fullmatch(text):
        return [(1, re.sub(r"[,;\s]+", " ", listed.group(1)))]
    numbered = enumerate(text.split("\n"), start=1)
    return [
        (n, line) for n, line in numbered if line.strip() and not line.lstrip().startswith(COMMENT_STARTS)
    ]


def _text(stream: ByteStream, count: int) -> str:
    """No more is read than `count` rows can fill."""
    blocks = whole_lines(stream, SPARE_BYTES + BYTES_PER_VALUE * count)
    limit = min(2 * SPARE_BYTES + BYTES_PER_VALUE * MAX_COLUMNS * count, MAX_BYTES)

    def counted() -> Iterator[bytes]:
        lines = 0
        for block in blocks:
            if (lines := lines + block.count(b"\n")) > SPARE_BYTES + 4 * count:
                raise stream.error(f"it has over {lines - 1:,} lines, but the matrix has {count:,} rows.")
            yield block

    return decode(ByteStream(counted(), stream.place).whole(limit), stream.place)


def _agreed(stream: ByteStream, lines: list[Cell], count: int) -> Values:
    outcomes = list(_readings(lines, count, several=False))
    misfits = [outcome for outcome in outcomes if isinstance(outcome, _Misfit)]
    if len(misfits) == len(outcomes):
        outcomes = list(_readings(lines, count, several=True))
    if not (found := [outcome for outcome in outcomes if not isinstance(outcome, _Misfit)]):
        furthest = max(
            misfits + [each for each in outcomes if isinstance(each, _Misfit) and each.line],
            key=lambda misfit: misfit.progress,
        )
        raise stream.error(furthest.cause, f"line {furthest.line}" if furthest.line else "")
    (values, start), *others = found
    for other, _ in others:
        if not np.array_equal(other, values):
            i = next(
                (
                    i
                    for i, pair in enumerate(zip(values.flat, other.flat, strict=False))
                    if pair[0] != pair[1]
                ),
                0,
            )
            raise stream.error(
                f"value {i + 1} may be {values.flat[i]:g} or {other.flat[i]:g}. "
                "Save the numbers with decimal points and no thousands separators."
            )
    for number, title in (line for line in lines[:MAX_TITLES] if line[0] < start):
        if re.search(r"[^\W\d]|\*", title) and re.search(r"(?<![\w.])\d", title):
            warnings.warn(
                f"{stream.place}, line {number}: {shown(title.strip())} is taken for a title.", stacklevel=2
            )
    return values


def read(stream: ByteStream, count: int) -> Values:
    """The `count` numbers in a text, or `count` rows of them."""
    lines = _lines(_text(stream, count))
    with suppress(ValueError):  # the quick way, for one plain number on each line
        plain = np.array([float(line) for _, line in lines])
        if len(plain) == count and np.isfinite(plain).all():
            return plain
    scales = [float(found[1]) for _, line in lines[:MAX_TITLES] if (found := SCALE.fullmatch(line))][:1]
    is_wrapped = any(line.lstrip().startswith("Columns 1 ") for _, line in lines[:MAX_TITLES])
    lines = [line for line in lines if not NO_VALUES.fullmatch(line[1])]
    if scales:
        del lines[next(i for i, (_, line) in enumerate(lines) if SCALE.fullmatch(line))]
    if is_wrapped:
        lines = [
            (number, cell)
            for number, line in lines
            for cell in line.split()
            if not line.rstrip().endswith("=")
        ]
    return _agreed(stream, lines, count) * (scales or [1])[0]
