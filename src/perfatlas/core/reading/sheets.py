"""Tables that people type or save from a spreadsheet, read as if they were clean."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.core.reading.text import decode, is_missing, proven_marks, read_bytes, read_text, readings

__all__ = ["Sheet", "column_key", "read_sheet", "read_text"]

SEPARATORS = ("\t", ",", ";", "|", " ")
MAX_TITLE_ROWS = 100
MAX_HEAD_CHARACTERS = 2**20
PARQUET_MARK = b"PAR1"
MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")

Record = tuple[int, list[str]]


def column_key(header: str) -> str:
    """A header without regard to case and punctuation: " Frequency (GHz)" is "frequency_ghz"."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


@dataclass(frozen=True)
class Sheet:
    """A table's cells as text. A column that the reader didn't ask for is named by its `column_key`."""

    path: Path
    cells: Mapping[str, list[str]]
    headers: Mapping[str, str]
    """Each column's header as the file spells it."""
    lines: Sequence[int]
    """Each row's line in the file; in Parquet, its row number."""
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def place(self, row: int, column: str | None = None) -> str:
        """Where row `row`, counted from 0, stands in the file: the start of a message."""
        where = f"{self.path}, {self.unit} {self.lines[row]}"
        return f"{where}, column '{self.headers.get(column, column)}'" if column else where

    def texts(self, column: str) -> list[str]:
        """A column's cells without surrounding space; all empty if the table lacks it."""
        return self.cells[column] if column in self else [""] * len(self)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column's numbers, NaN where a cell is empty or says that its value is missing."""
        cells = self.texts(column)
        with suppress(ValueError):  # the quick way, for plain numbers
            values = np.array([float(cell) for cell in cells])
            pointed = (cell for cell in cells if "." in cell)
            settled = "." not in "".join(cells) or not all(map(MAYBE_GROUPED.fullmatch, pointed))
            if settled and np.isfinite(values).all():
                return values
        mark = self._decimal_mark(column)
        return np.array([self._number(row, column, mark) for row in range(len(self))], dtype=np.float64)

    def _decimal_mark(self, column: str) -> str | None:
        """The mark that the column proves, else the one that the table's other numeric columns prove."""
        marks = proven_marks(self.texts(column))
        if not marks:
            samples = (cells[:1000] for cells in self.cells.values())
            numeric = (cells for cells in samples if all(readings(c) or is_missing(c) for c in set(cells)))
            marks = proven_marks(cell for cells in numeric for cell in cells)
        if not marks and not any("," in cell for cell in self.texts(column)):
            return "."
        return marks.pop() if len(marks) == 1 else None

    def _number(self, row: int, column: str, mark: str | None) -> float:
        cell = self.texts(column)[row] if column in self else ""
        if is_missing(cell):
            return np.nan
        found = readings(cell)
        values = {found[mark]} if mark in found else set(found.values())
        if len(values) > 1:
            raise InputError(
                f"{self.place(row, column)}: '{cell}' may mean {found['.']:g} or {found[',']:g}. "
                "Save the table with decimal points and without thousands separators."
            )
        if not values or not np.isfinite(value := values.pop()):
            raise InputError(f"{self.place(row, column)}: '{cell[:60]}' is not a number.")
        return value


def _records(text: str, separator: str) -> Iterator[Record]:
    """Each row's first line and cells. Only quotes around a whole cell are dropped: commands keep theirs."""
    if '"' not in text:
        for number, line in enumerate(text.split("\n"), start=1):
            cells = line.split() if separator == " " else line.split(separator)
            yield number, [cell.strip() for cell in cells]
        return
    stop = re.escape(separator)
    cell = re.compile(rf' *+(?:"((?:[^"]|"")*+)" *?|([^{stop}\n]*))({stop}|\n|\Z)')
    position, number, first, cells = 0, 1, 1, []
    while match := cell.match(text, position):
        quoted, plain, end = match.groups()
        cells.append((plain if quoted is None else quoted.replace('""', '"')).strip())
        position, number = match.end(), number + match.group().count("\n")
        if end != separator:
            yield first, cells
            first, cells = number, []
        if not end:
            return


def _find_header(text: str, names: Mapping[str, str]) -> tuple[str, int]:
    """The separator and line of the row near the top that holds most of the known column names."""
    head = text[:MAX_HEAD_CHARACTERS]
    best = (-1, 0, 0, False)
    choice = (SEPARATORS[0], 1)
    for separator in SEPARATORS:
        rows = (record for record in _records(head, separator) if any(record[1]))
        for number, cells in islice(rows, MAX_TITLE_ROWS):
            known = {names[key] for key in map(column_key, cells) if key in names}
            remark = cells[0].startswith("#")
            score = (len(known), separator != " ", 0 if known else len(cells), not remark)
            if score > best:
                best, choice = score, (separator, number)
    return choice


def _text_rows(
    path: Path, text: str, names: Mapping[str, str], comments: bool
) -> tuple[list[str], list[Record]]:
    if not text.strip():
        raise InputError(f"{path}: the file is empty.")
    separator, header_line = _find_header(text, names)
    records = (record for record in _records(text, separator) if record[0] >= header_line and any(record[1]))
    header = next(records, (0, [""]))[1]
    rows = []
    for number, cells in records:
        remark = cells[0].startswith("#") and (comments or len(cells) != len(header) or not any(cells[1:]))
        if remark or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells under a header of {len(header)}. "
                f"Put double quotes around a cell that holds the separator {separator!r}."
            )
        rows.append((number, cells + [""] * (len(header) - len(cells))))
    return header, rows


def _parquet_rows(path: Path, data: bytes) -> tuple[list[str], list[Record]]:
    import pyarrow as pa  # slow to import, and planning rarely needs it
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(io.BytesIO(data)).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a whole Parquet file ({error})") from None
    columns = [["" if cell is None else str(cell).strip() for cell in part.to_pylist()] for part in table]
    return table.column_names, list(enumerate(map(list, zip(*columns, strict=True)), start=1))


def read_sheet(
    path: Path,
    required: Iterable[str],
    optional: Iterable[str] = (),
    aliases: Mapping[str, str] | None = None,
    comments: bool = False,
) -> Sheet:
    """Read CSV, TSV or Parquet. `aliases` maps other headers to names in `required` or `optional`.

    Title rows, blank rows, repeated headers and columns without a header are passed over. So is a line that
    starts with #, unless it has the shape of a row and `comments` is false.
    """
    required = list(required)
    names = {column_key(name): name for name in [*required, *optional]}
    names |= {column_key(alias): name for alias, name in (aliases or {}).items()}
    names |= {key.replace("_", ""): name for key, name in names.items()}
    data = read_bytes(path)
    parquet = data.startswith(PARQUET_MARK)
    header, rows = (
        _parquet_rows(path, data) if parquet else _text_rows(path, decode(data, path), names, comments)
    )
    cells: dict[str, list[str]] = {}
    headers: dict[str, str] = {}
    for index, title in enumerate(header):
        if not (key := column_key(title)):
            continue
        name, column = names.get(key, key), [row[index] for _, row in rows]
        if cells.setdefault(name, column) != column:
            raise InputError(f"{path}: the columns '{headers[name]}' and '{title}' mean the same. Keep one.")
        headers[name] = title
    if missing := [name for name in required if name not in cells]:
        found = ", ".join(islice(headers.values(), 30))[:500] or "none"
        raise InputError(f"{path}: no column named {' or '.join(map(repr, missing))}. Its columns: {found}.")
    return Sheet(path, cells, headers, [number for number, _ in rows], "row" if parquet else "line")
