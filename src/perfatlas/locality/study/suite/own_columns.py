"""The user's own measurements of each run, from a table with a `name` column."""

import math
from collections.abc import Sequence
from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import Sheet, read_sheet
from perfatlas.core.reading.text import is_missing, readings
from perfatlas.workloads.table import ALIASES
from perfatlas.workloads.workload import Workload


def read_own_columns(path: Path, wanted: Sequence[str] = ()) -> dict[str, dict[str, float]]:
    """The values of each run that has them all. With none `wanted`, every column of numbers is taken.

    The file may be the workload table, whose own columns are then left out.
    """
    aliases = {alias: name for alias, name in ALIASES.items() if name == "name"}
    sheet = read_sheet(path, ["name", *wanted], ["command"], aliases, comments=True)
    reserved = Workload.model_fields if "command" in sheet else ["name"]
    columns = wanted or [name for name in sheet.columns if name not in reserved and _is_numeric(sheet, name)]
    if not columns:
        raise InputError(f"{path}: no column holds numbers of your own.")
    numbers = {column: sheet.numbers(column) for column in columns}
    by_name: dict[str, dict[str, float]] = {}
    for row, name in enumerate(sheet.texts("name")):
        if name in by_name:
            raise InputError(f"{sheet.place(row, 'name')}: '{name}' has two rows. Keep one.")
        by_name[name] = {column: float(values[row]) for column, values in numbers.items()}
    return {name: row for name, row in by_name.items() if not any(map(math.isnan, row.values()))}


def _is_numeric(sheet: Sheet, column: str) -> bool:
    """Mostly numbers: a bad cell among them is then reported, and does not drop its column."""
    cells = [cell for cell in sheet.texts(column) if not is_missing(cell)]
    return bool(cells) and 2 * sum(bool(readings(cell)) for cell in cells) >= len(cells)
