"""Reads a meter's log: a table, or a JSON object a line."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.reading.sheets import Sheet, column_key, read_sheet, read_text
from perfatlas.core.reading.text import readings
from perfatlas.power.data.meter_log.times import EARLIEST_EPOCH, read_seconds
from perfatlas.power.onboard.meter_text import flattened

MAX_STEP_BACK_SECONDS = 5
"""Meters that send readings in packets stamp them slightly out of order. More is a clock that was reset."""
MAX_DC_VOLTS = 60
# The words of a header that name each quantity, the surest first.
TIME_WORDS = (
    "abstime",
    "epoch",
    "unix",
    "datetime",
    "timestamp",
    "time",
    "ts",
    "elapsed",
    "seconds",
    "date",
    "t",
)
WATT_WORDS = ("watts", "watt", "w", "mw", "kw", "uw", "μw", "power", "apower", "pwr", "mul", "p")
VOLT_WORDS = ("voltage", "volts", "volt", "vbus", "v", "mv")
AMPERE_WORDS = ("current", "amps", "amperes", "curr", "ibus", "a", "ma")
FACTOR_WORDS = ("pf", "factor")
NOT_WATTS = frozenset({"factor", "apparent", "reactive", "va", "var", "ws", "wh", "kwh", "mwh"})
PREFIXES = {"": 1.0, "m": 1e-3, "k": 1e3, "u": 1e-6, "μ": 1e-6, "µ": 1e-6}
CELL_WITH_UNIT = re.compile(r"(.*\d)\s*([mkuμµ]?)[WVA]")
JSON_LINE = re.compile(r'^[^{\n]{0,200}(\{\s*".*\})[\s,\]]*$', re.MULTILINE)


@dataclass(frozen=True)
class MeterLog:
    seconds: NDArray[np.float64]
    """Rising."""
    watts: NDArray[np.float64]

    @classmethod
    def from_readings(cls, seconds: NDArray[np.float64], watts: NDArray[np.float64]) -> "MeterLog":
        """Readings in any order. Missing ones are left out, and those of one instant are averaged."""
        known = np.isfinite(seconds) & np.isfinite(watts)
        instants, index, counts = np.unique(seconds[known], return_inverse=True, return_counts=True)
        return cls(instants, np.bincount(index, watts[known], len(instants)) / counts)

    @property
    def has_dates(self) -> bool:
        """Whether `seconds` count from 1970."""
        return bool(self.seconds[0] > EARLIEST_EPOCH)


def read_meter_log(
    path: Path, time_column: str | None = None, watts_column: str | None = None, timezone: str | None = None
) -> MeterLog:
    """Read time and watts, finding their columns by name unless they are given.

    Without a column of power it is volts × amperes, times the power factor on mains. Dates without a zone are
    in `timezone`, or else in this machine's.
    """
    sheet = _cells(path, [name for name in (time_column, watts_column) if name])
    times = _named(sheet, time_column) if time_column else _time_column(sheet)
    sheet, times = _with_date(sheet, times)
    watts = _quantity(sheet, _named(sheet, watts_column)) if watts_column else _watts(sheet)
    # A row without a reading says nothing, and may be the half that a running logger has written so far.
    cells = ["" if np.isnan(value) else cell for cell, value in zip(sheet.texts(times), watts, strict=True)]
    seconds = read_seconds(replace(sheet, cells={**sheet.cells, times: cells}), times, timezone)
    _refuse_reset_clock(sheet, times, seconds)
    log = MeterLog.from_readings(seconds, watts)
    if not len(log.seconds):
        raise InputError(f"{path}: no row has both a time and a reading.")
    return log


def _cells(path: Path, wanted: list[str]) -> Sheet:
    if path.suffix.lower() != ".parquet":
        text = read_text(path)
        if sheet := _from_json(path, text) or _from_bare_pairs(path, text):
            return sheet
    units = ["time_s", "time_ms", "time_stamp", "power_w", "power_mw", "voltage_v", "current_a", "current_ma"]
    words = [*TIME_WORDS, *WATT_WORDS, *VOLT_WORDS, *AMPERE_WORDS, *units]
    return read_sheet(path, [], [*(word for word in words if len(word) > 2), *wanted])


def _from_json(path: Path, text: str) -> Sheet | None:
    if "{" not in text:
        return None
    try:
        whole = json.loads(text)
        numbered, unit = list(enumerate(whole if isinstance(whole, list) else [whole], start=1)), "item"
    except (ValueError, RecursionError):
        numbered, unit = [], "line"
        lines = text.split("\n")
        for number, line in enumerate(lines, start=1):
            try:
                if match := JSON_LINE.match(line):
                    numbered.append((number, json.loads(match[1])))
            except (ValueError, RecursionError):
                if number < len(lines):  # the logger may still be writing the last one
                    raise InputError(f"{path}, line {number}: not a whole JSON object.") from None
    rows = {number: flattened(item) for number, item in numbered if isinstance(item, dict)}
    headers = {column_key(key): key for row in rows.values() for key in row}
    cells = {name: [str(row.get(key, "")) for row in rows.values()] for name, key in headers.items()}
    return Sheet(path, cells, headers, list(rows), unit) if rows else None


def _from_bare_pairs(path: Path, text: str) -> Sheet | None:
    """A log without a header, as a shell loop writes it: a time, then watts."""
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), start=1))
    rows: dict[int, tuple[str, str]] = {}
    separator = ""
    for number, line in lines:
        if line.strip(",; \t") and not line.startswith("#"):
            separator = separator or next((mark for mark in ("\t", ";", ", ") if mark in line), "")
            separator = separator or ("," if line.count(",") == 1 and readings(line.split(",")[1]) else " ")
            time, _, watts = (cell.strip(' "') for cell in line.rpartition(separator))
            if not rows and not (
                re.fullmatch(r"\d[\d.,]*|\d[\d/.-]*[T ]?[\d:.,+Z-]+", time) and watts[:1].isdigit()
            ):
                return None
            rows[number] = (time, watts)
    if not rows:
        return None
    times, powers = map(list, zip(*rows.values(), strict=True))
    return Sheet(path, {"time": times, "watts": powers}, {"time": "time", "watts": "watts"}, list(rows))


def _words(sheet: Sheet, column: str) -> list[str]:
    header = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", sheet.headers[column])
    return [*column_key(header).split("_"), column_key(sheet.headers[column]).replace("_", "")]


def _columns_for(sheet: Sheet, words: tuple[str, ...]) -> list[str]:
    """The columns whose header holds one of `words`, in the order of the words, and the plainest first."""
    plainest = sorted(sheet.columns, key=lambda column: len(_words(sheet, column)))
    return list(
        dict.fromkeys(column for word in words for column in plainest if word in _words(sheet, column))
    )


def _named(sheet: Sheet, name: str) -> str:
    for column, header in sheet.headers.items():
        if column_key(header) == column_key(name):
            return column
    raise InputError(f"{sheet.path}: no column named '{name}'. {suggestion(name, sheet.headers.values())}")


def _no_column(sheet: Sheet, what: str, key: str) -> InputError:
    found = ", ".join(sheet.headers.values())[:300]
    return InputError(f"{sheet.path}: no column of {what} among: {found}. Name it under `{key}`.")


def _time_column(sheet: Sheet) -> str:
    for column in _columns_for(sheet, TIME_WORDS):
        return column
    raise _no_column(sheet, "times", "time_column")


def _with_date(sheet: Sheet, times: str) -> tuple[Sheet, str]:
    """Join a column of dates to the times of day beside it."""
    if (
        times == "date"
        or "date" not in sheet
        or not all(re.match(r"\d\d?:|$", cell) for cell in sheet.texts(times))
    ):
        return sheet, times
    joined = [
        f"{day} {time}".strip() for day, time in zip(sheet.texts("date"), sheet.texts(times), strict=True)
    ]
    return replace(sheet, cells={**sheet.cells, times: joined}), times


def _quantity(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """A column in watts, volts or amperes, by the unit in each cell or else in the header."""
    units = (re.fullmatch("([mkuμ])[wva]", word) for word in _words(sheet, column))
    scales = np.full(len(sheet), next((PREFIXES[unit[1]] for unit in units if unit), 1.0))
    cells = list(sheet.texts(column))
    for row, cell in enumerate(cells):
        if cell.endswith(("W", "V", "A")) and (match := CELL_WITH_UNIT.fullmatch(cell)):
            cells[row], scales[row] = match[1], PREFIXES[match[2]]
    return replace(sheet, cells={**sheet.cells, column: cells}).numbers(column) * scales


def _watts(sheet: Sheet) -> NDArray[np.float64]:
    powers = [name for name in _columns_for(sheet, WATT_WORDS) if not NOT_WATTS & set(_words(sheet, name))]
    if len(powers) > 1:
        names = " or ".join(f"'{sheet.headers[name]}'" for name in powers)
        raise InputError(f"{sheet.path}: the power may be {names}. Name one under `watts_column`.")
    if powers:
        return _quantity(sheet, powers[0])
    voltages, currents = _columns_for(sheet, VOLT_WORDS), _columns_for(sheet, AMPERE_WORDS)
    if not (voltages and currents):
        raise _no_column(sheet, "watts, nor of volts and amperes,", "watts_column")
    volts, amperes = _quantity(sheet, voltages[0]), _quantity(sheet, currents[0])
    if factors := _columns_for(sheet, FACTOR_WORDS):
        return volts * amperes * sheet.numbers(factors[0])
    if (volts > MAX_DC_VOLTS).any():
        raise InputError(
            f"{sheet.place(int(np.argmax(volts > MAX_DC_VOLTS)), voltages[0])}: this is mains voltage, where "
            "volts × amperes is not watts. Log the active power, or the power factor as well."
        )
    return volts * amperes


def _refuse_reset_clock(sheet: Sheet, column: str, seconds: NDArray[np.float64]) -> None:
    rows = np.flatnonzero(np.isfinite(seconds))
    steps = np.diff(seconds[rows])
    if np.sign(steps).sum() < 0:  # the newest row is on top
        steps = -steps
    for index in np.flatnonzero(steps < -MAX_STEP_BACK_SECONDS):
        raise InputError(
            f"{sheet.place(rows[index + 1], column)}: the time steps back by {-steps[index]:.0f} s. "
            "Sort the rows or, if the meter's clock was reset, split the log into two files here."
        )
