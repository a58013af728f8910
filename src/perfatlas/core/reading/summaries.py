"""The rows of sums and means that a spreadsheet adds below a table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import Sheet, column_key

MAX_SUMMARY_ROWS = 8
MIN_ROWS_ABOVE = 2
MIN_TELLING_COLUMNS = 2
# Such a row is a summary whatever it holds. A run may well be called sum, mean or max.
SUMMARY_NAMES = ("total", "totals", "grand_total", "average", "promedio", "合計", "平均")
SUM_TOLERANCE, MAX_ROUNDING = 0.005, 0.05

Floats = NDArray[np.float64]
Statistic = Callable[[Floats], Any]
STATISTICS: tuple[Statistic, ...] = (np.sum, np.mean, np.std, partial(np.std, ddof=1))
# These may equal a row of the table, so they count only under their names.
NAMED_STATISTICS: dict[str, Statistic] = {"min": np.min, "max": np.max, "med": np.median}


def rows_before_summaries(sheet: Sheet, name_column: str, columns: Sequence[str]) -> int:
    """How many rows there are above the closing ones that only sum up their `columns`."""
    names, numbers = sheet.texts(name_column), []
    for column in columns:
        with suppress(InputError):  # the reader reports it, if the cell is in a row that stays
            numbers.append(sheet.numbers(column))

    def is_summary(row: int, end: int) -> bool:
        key = column_key(names[row])
        if names[row] and names.count(names[row]) > 1:
            return False
        named = [statistic for name, statistic in NAMED_STATISTICS.items() if key.startswith(name)]
        return key in SUMMARY_NAMES or _sums_up(numbers, row, end, [*STATISTICS, *named])

    ends = range(max(len(sheet) - MAX_SUMMARY_ROWS, 0), len(sheet))
    return next(
        (end for end in ends if all(is_summary(row, end) for row in range(end, len(sheet)))), len(sheet)
    )


def _sums_up(numbers: list[Floats], row: int, end: int, statistics: list[Statistic]) -> bool:
    telling = 0
    for values in numbers:
        above, value = values[:end][np.isfinite(values[:end])], values[row]
        if np.isnan(value) or len(above) < MIN_ROWS_ABOVE:
            continue
        if not any(_rounds_to(float(statistic(above)), value) for statistic in statistics):
            return False
        telling += not (above == value).all()
    return telling >= MIN_TELLING_COLUMNS


def _rounds_to(exact: float, value: float) -> bool:
    rounded = any(round(exact, digits) == value for digits in range(4))
    return abs(value - exact) <= abs(exact) * (MAX_ROUNDING if rounded else SUM_TOLERANCE)
