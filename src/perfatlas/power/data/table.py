"""Reads a power table: a row for each run, with its conditions, event totals and measured watts."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import Sheet, column_key, read_sheet
from perfatlas.power.data.samples import UNNAMED_BOARD, Floats, event_columns
from perfatlas.power.data.source import listed
from perfatlas.power.models.published import PAPER_EVENTS

MAX_ROWS = 200_000
MAX_EVENTS = 64
MAX_BOARDS = 64
MAX_GHZ = 10
MAX_COUNT = 1e24
# The least and the most that a cell may hold.
RANGES = {
    "threads": (0, 1e5),
    "frequency_ghz": (1e-3, MAX_GHZ),
    "seconds": (1e-6, 1e9),
    "watts": (1e-6, 1e6),
    "volts": (1e-3, 1e4),
}
FREQUENCY_UNITS = {"MHz": 1e3, "kHz": 1e6, "Hz": 1e9}
REQUIRED = ("workload", "threads", "frequency_ghz", "seconds", "watts")
TEXT_COLUMNS = ("core", "scope", "event_specs", "reason", "flags")
OPTIONAL = ("board", "volts", "usable", "synthetic", *TEXT_COLUMNS, *PAPER_EVENTS)
ALIASES = {
    "watts_w": "watts",
    "seconds_s": "seconds",
    "volts_v": "volts",
    **{f"PAPI_{event}": event for event in PAPER_EVENTS},
}
UNITS = {"seconds": ("s", "sec", "seconds"), "watts": ("w", "watts"), "volts": ("v", "volts")}
SUMMARY_NAMES = ("total", "totals", "grand_total", "average", "promedio", "合計", "平均")
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_power_table(path: Path) -> pd.DataFrame:
    """The table, checked. It always has `board` and `usable`; an event that wasn't counted is NaN.

    `attrs["ignored"]` lists the headers of the columns that mean nothing here.
    """
    required = [column for column in REQUIRED if column != "frequency_ghz"]
    sheet = read_sheet(path, required, ("frequency_ghz", *OPTIONAL), ALIASES)
    sheet = _without_totals(_without_units(sheet))
    events = event_columns(sheet.columns)
    if not len(sheet):
        raise InputError(f"{path}: there are no runs under the header.")
    boards = set(sheet.texts("board"))
    for what, count, limit in (
        ("rows", len(sheet), MAX_ROWS),
        ("events", len(events), MAX_EVENTS),
        ("boards", len(boards), MAX_BOARDS),
    ):
        if count > limit:
            raise InputError(f"{path}: {count:,} {what} are more than the limit of {limit:,}.")

    usable = _truths(sheet, "usable", default=True)
    columns: dict[str, object] = {
        "workload": _names(sheet, "workload"),
        "board": _names(sheet, "board") if any(boards) else UNNAMED_BOARD,
    }
    for column in [*(name for name in RANGES if name in REQUIRED or name in sheet), *events]:
        columns[column] = _numbers(sheet, column, usable)
    columns |= {column: sheet.texts(column) for column in TEXT_COLUMNS if column in sheet}
    table = pd.DataFrame(columns).assign(usable=usable, synthetic=_truths(sheet, "synthetic", default=False))
    used = {*table, _frequency_column(sheet)[0]}
    table.attrs["ignored"] = [header for column, header in sheet.headers.items() if column not in used]
    return table


def _rows(sheet: Sheet, rows: slice) -> Sheet:
    cells = {column: texts[rows] for column, texts in sheet.cells.items()}
    return replace(sheet, cells=cells, lines=sheet.lines[rows])


def _without_units(sheet: Sheet) -> Sheet:
    """The sheet without a row of units under its header, if they are the units that the columns need."""
    frequency = _frequency_column(sheet)[0]
    units = {**UNITS, frequency: (frequency.removeprefix("frequency_"),)}
    cells = {column: column_key(sheet.texts(column)[0]) for column in ("threads", *units) if len(sheet)}
    if not cells or any(character.isdigit() for character in "".join(cells.values())):
        return sheet
    for column, allowed in units.items():
        if cells[column] not in ("", *allowed):
            found = sheet.texts(column)[0][:60]
            raise InputError(
                f"{sheet.place(0, column)}: '{found}' is neither a number nor this column's unit."
            )
    return _rows(sheet, slice(1, None))


def _without_totals(sheet: Sheet) -> Sheet:
    """The sheet without the rows of totals and averages that a spreadsheet adds below the runs."""
    names, end = sheet.texts("workload"), len(sheet)
    while end and column_key(names[end - 1]) in SUMMARY_NAMES and names.count(names[end - 1]) == 1:
        end -= 1
        warnings.warn(f"{sheet.place(end)}: '{names[end]}' is taken for a summary, not a run.", stacklevel=1)
    return _rows(sheet, slice(end))


def _frequency_column(sheet: Sheet) -> tuple[str, float]:
    """The column of frequencies, whose header names their unit, and how many of that unit make a GHz."""
    for unit, per_ghz in {"GHz": 1, **FREQUENCY_UNITS}.items():
        if (column := f"frequency_{unit.lower()}") in sheet:
            return column, per_ghz
    found = listed(sheet.headers.values())
    raise InputError(f"{sheet.path}: no column named 'frequency_ghz'. Its columns: {found}.")


def _names(sheet: Sheet, column: str) -> list[str]:
    names = sheet.texts(column)
    if "" in names:
        raise InputError(f"{sheet.place(names.index(''), column)}: empty. Every run needs its {column}.")
    return names


def _truths(sheet: Sheet, column: str, default: bool) -> np.ndarray:
    cells = [cell.lower() for cell in sheet.texts(column)]
    for row, cell in enumerate(cells):
        if cell and cell not in TRUTHS:
            raise InputError(f"{sheet.place(row, column)}: '{cell[:60]}' is neither true nor false.")
    return np.array([TRUTHS.get(cell, default) for cell in cells])


def _numbers(sheet: Sheet, column: str, usable: np.ndarray) -> Floats:
    if column not in RANGES:
        sheet = _without_perf_remarks(sheet, column)
    cells, unit = _frequency_column(sheet) if column == "frequency_ghz" else (column, 1)
    values = sheet.numbers(cells) / unit
    low, high = RANGES.get(column, (0, MAX_COUNT))
    wrong = usable & ((values < low) | (values > high) | (np.isnan(values) & (column in REQUIRED)))
    if wrong.any():
        row, others = int(np.argmax(wrong)), int(wrong.sum()) - 1
        more = f" {others} more of the column's cells are wrong too." if others else ""
        raise InputError(f"{sheet.place(row, cells)}: {_complaint(column, values[row], low, high)}{more}")
    return values


def _without_perf_remarks(sheet: Sheet, column: str) -> Sheet:
    """The sheet with perf's `<not counted>` and `<not supported>` in `column` taken for empty cells."""
    cells = ["" if cell.lower().startswith("<not ") else cell for cell in sheet.texts(column)]
    return replace(sheet, cells={**sheet.cells, column: cells})


def _complaint(column: str, value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return f"no value. Every run needs its {column}: fill it in, or delete the row."
    if column == "frequency_ghz" and value > high:
        for unit, per_ghz in FREQUENCY_UNITS.items():
            if value / per_ghz <= high:
                return f"{value:.10g} looks like a frequency in {unit}. Write it in GHz: {value / per_ghz:g}."
    quantity = {"watts": "power", "volts": "voltage", "seconds": "duration", "frequency_ghz": "frequency"}
    if value <= 0:
        sign = "negative" if value < 0 else "zero"
        return f"{value:g} is a {sign} {quantity.get(column, 'count')}, which no run can have."
    return f"{value:g} is outside the plausible range, {low:g} to {high:g}."
