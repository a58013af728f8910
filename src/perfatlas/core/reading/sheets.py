"""Tables that people type or save from a spreadsheet, read as if they were clean."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.core.reading.rows import ALIGNED, PARQUET_MARK, Layout, Record, TableFile, open_table
from perfatlas.core.reading.text import is_missing, proven_marks, readings

MAX_ROWS = 200_000
MAX_CELLS = 50_000_000
MAX_TITLE_ROWS = 100
MAX_HEADER_CELLS = 2_000
MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
SURELY_GROUPED = re.compile(r"\d[.,]\d{3}[.,]\d")
ANY_NUMBER = (-np.inf, np.inf)


def column_key(header: str) -> str:
    """A header without regard to case and punctuation: " Frequency (GHz)" is "frequency_ghz"."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


@dataclass(frozen=True)
class Sheet:
    """A table's cells as text. A column that the reader didn't ask for is named by its `column_key`."""

    path: str
    """What messages call the file."""
    cells: Mapping[str, list[str]]
    headers: Mapping[str, str]
    """Each column's header as the file spells it."""
    lines: Sequence[int]
    """Each row's line in the file; in Parquet or a workbook, its row number."""
    unit: str = "line"
    positions: Mapping[int, str] = field(default_factory=dict)
    """The column at each place in a row, counted from 1."""
    has_header: bool = True
    """Without one, columns are named by their numbers."""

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

    def require(self, *columns: str) -> None:
        if missing := " or ".join(repr(column) for column in columns if column not in self):
            found = ", ".join(islice(self.headers.values(), 30))[:500] or "none"
            raise InputError(f"{self.path}: no column named {missing}. Its columns: {found}.")

    def texts(self, column: str) -> list[str]:
        """A column's cells without surrounding space; all empty if the table lacks it."""
        return self.cells[column] if column in self else [""] * len(self)

    def numbers(self, column: str, usual: tuple[float, float] = ANY_NUMBER) -> NDArray[np.float64]:
        """A column's numbers, NaN where a cell is empty or says that its value is missing.

        A column of cells like 1.200 is read as the table's other columns prove. It is refused if that gives
        values outside the `usual` range, and the other reading does not.
        """
        cells = self.texts(column)
        with suppress(ValueError):  # the quick way, for plain numbers
            values = np.array([float(cell or "nan") for cell in cells])
            pointed = (cell for cell in cells if "." in cell)
            settled = "." not in "".join(cells) or not all(map(MAYBE_GROUPED.fullmatch, pointed))
            if settled and not np.isinf(values).any():
                return values
        mark = self._decimal_mark(column)
        if mark and usual != ANY_NUMBER and self.unit != "row" and not proven_marks(cells):
            self._refuse_unusual(column, mark, *usual)
        return np.array([self._number(row, column, mark) for row in range(len(self))], dtype=np.float64)

    def _refuse_unusual(self, column: str, mark: str, low: float, high: float) -> None:
        other = ",."[mark == ","]
        for row, cell in enumerate(self.texts(column)):
            found = readings(cell)
            if len(found) == 2 and low <= found[other] <= high and not low <= found[mark] <= high:
                everything = chain.from_iterable(cells[:1000] for cells in self.cells.values())
                if other in cell and any(map(SURELY_GROUPED.search, everything)):
                    return  # this table does group its thousands
                disagree = ", and the table's decimal marks disagree" * (other in cell)
                raise self._ambiguous(row, column, disagree)

    def _ambiguous(self, row: int, column: str, remark: str = "") -> InputError:
        cell = self.texts(column)[row]
        found = readings(cell)
        return InputError(
            f"{self.place(row, column)}: '{cell}' may mean {found['.']:g} or {found[',']:g}{remark}. "
            "Save the table with decimal points and without thousands separators."
        )

    def _decimal_mark(self, column: str) -> str | None:
        """The mark that the column proves, else the one that the table's other numeric columns prove."""
        marks = proven_marks(self.texts(column))
        if not marks and self.unit == "row" and not any("," in cell for cell in self.texts(column)):
            return "."  # stored as numbers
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
            raise self._ambiguous(row, column)
        if not values or not np.isfinite(value := values.pop()):
            raise InputError(f"{self.place(row, column)}: {cell[:60]!r} is not a number.")
        return value


def _filled(layout: Layout, start: int = 0) -> Iterable[Record]:
    return (record for record in layout.records() if record[0] >= start and any(record[1]))


def _is_datum(cell: str) -> bool:
    """Whether a cell is a number, with or without a unit, or a time."""
    return bool(re.fullmatch(r"\[?[+-]?\.?\d[\d.,:/+ TZeE-]*\]?(?: ?[mkuµμ]?[WVA])?", cell))


def _glued(header: list[str]) -> list[str]:
    """A header that was split at blanks, with each unit in brackets back on its name."""
    return re.split(r"\0(?![(\[])", "\0".join(header)) if header else []


def _find_header(layouts: list[Layout], names: Mapping[str, str]) -> tuple[Layout, int, list[str]]:
    """The layout, line and cells of the row near the top that holds most of the known column names."""
    found = []
    for layout in layouts:
        rows = list(islice(_filled(layout), MAX_TITLE_ROWS + 1))
        for (number, cells), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=False):
            if layout.separator == " " and len(cells) != len(below):
                cells = [f"# {cells[1]}", *cells[2:]] if cells[0] == "#" and cells[1:] else cells
                cells = [cell.replace("\0", " ") for cell in _glued(cells)]
            known = {names[key] for key in map(column_key, cells[:MAX_HEADER_CELLS]) if key in names}
            # Blanks may also be part of a name or a time, and then the rows have another width.
            blank, fits = (
                layout.separator.isspace() and layout.separator != "\t",
                len(cells) == len(below) > 1,
            )
            if layout.separator == ALIGNED and not fits:
                continue
            remark, shape = cells[0].startswith("#"), 2 * (not blank and len(cells) > 1) + (blank and fits)
            score = (
                (len(known), shape, 0, not remark)
                if known
                else (0, shape * (fits or not remark), len(cells), not remark)
            )
            found.append((score, layout, number, cells, fits))
    if not found:
        raise InputError(f"{layouts[0].place}: the file is empty.")
    best = max(found, key=lambda each: each[0])
    if best[1].separator == " " and not best[4]:
        aligned = (each for each in found if each[1].separator == ALIGNED and each[2] == best[2])
        best = next(aligned, best)
    if not best[1].separator:
        for score, layout, *_ in found:
            if score == best[0] and layout is not best[1] and score[0] >= 1:
                raise InputError(f"{best[1].place} and {layout.place} both hold such a table. Keep one.")
    return best[1], best[2], best[3]


def _report_rows_above(layout: Layout, start: int, width: int) -> None:
    for number, cells in _filled(layout):
        if number >= start:
            return
        if len(cells) == width and not cells[0].startswith("#") and sum(map(_is_datum, cells)) > width / 2:
            message = f"{layout.place}, line {number}: a row above the header on line {start} is not read."
            warnings.warn(message, stacklevel=2)
            return


def _rows(file: TableFile, layout: Layout, start: int, header: list[str], comments: bool) -> list[Record]:
    rows: list[Record] = []
    repeated = "".join(header).replace(" ", "")
    for number, cells in _filled(layout, start):
        remark = cells[0].startswith("#") and (comments or len(cells) != len(header) or not any(cells[1:]))
        if remark or (header[0].startswith(cells[0]) and "".join(cells).replace(" ", "") == repeated):
            continue
        if any(cells[len(header) :]) and layout.separator:
            raise InputError(
                f"{layout.place}, line {number}: {len(cells)} cells under a header of {len(header)}. "
                f"Put double quotes around a cell that holds the separator {layout.separator!r}."
            )
        if len(rows) == file.max_rows:
            raise file.too_long()
        if len(rows) * len(header) > MAX_CELLS:
            raise InputError(f"{file.place}: it has more than the limit of {MAX_CELLS:,} cells.")
        rows.append((number, cells + [""] * (len(header) - len(cells))))
    return rows


def parse_sheet(
    file: TableFile, names: Mapping[str, str], comments: bool = False, may_lack_header: bool = False
) -> Sheet:
    """`names` maps the headers that the reader knows to its names for them."""
    names = {column_key(header): name for header, name in names.items()}
    names |= {key.replace("_", ""): name for key, name in names.items()}
    layouts = file.layouts()
    if file.data.startswith(PARQUET_MARK):
        layout, (start, header) = layouts[0], next(layouts[0].records())
    else:
        layout, start, header = _find_header(layouts, names)
    known = any(column_key(title) in names for title in header)
    has_header = known or not may_lack_header or not start or not any(map(_is_datum, header))
    if not has_header:
        header = [str(position) for position in range(1, len(header) + 1)]
    _report_rows_above(layout, start, len(header))
    rows = _rows(file, layout, start + has_header, header if has_header else ["\0"] * len(header), comments)
    cells: dict[str, list[str]] = {}
    headers: dict[str, str] = {}
    positions = {}
    for index, title in enumerate(header):
        if not (key := column_key(title)):
            continue
        name, column = names.get(key, key), [row[index] for _, row in rows]
        if cells.setdefault(name, column) != column:
            raise InputError(
                f"{layout.place}: the columns '{headers[name]}' and '{title}' mean the same. Keep one."
            )
        headers[name], positions[index + 1] = title, name
    unit = "line" if layout.separator else "row"
    return Sheet(layout.place, cells, headers, [number for number, _ in rows], unit, positions, has_header)


def read_sheet(
    path: Path,
    required: Iterable[str],
    optional: Iterable[str] = (),
    aliases: Mapping[str, str] | None = None,
    comments: bool = False,
    max_rows: int = MAX_ROWS,
) -> Sheet:
    """Read CSV, TSV, .xlsx or Parquet. `aliases` maps other headers to names in `required` or `optional`.

    Title rows, blank rows, repeated headers and columns without a header are passed over. So is a line that
    starts with #, unless it has the shape of a row and `comments` is false.
    """
    required = list(required)
    names = {name: name for name in [*required, *optional]} | dict(aliases or {})
    sheet = parse_sheet(open_table(path, max_rows), names, comments)
    sheet.require(*required)
    return sheet
