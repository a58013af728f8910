"""The user's own measurements of each run, from a table with a `name` column."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.core.reading.sheets import read_sheet
from perfatlas.workloads.table import ALIASES
from perfatlas.workloads.workload import Workload


def read_own_columns(path: Path, wanted: Sequence[str] = ()) -> dict[str, dict[str, float]]:
    """The values of each run that has them all. With none `wanted`, every column of numbers is taken.

    The file may be the workload table, whose own columns are then left out.
    """
    aliases = {alias: name for alias, name in ALIASES.items() if name == "name"}
    sheet = read_sheet(path, ["name", *wanted], ["command"], aliases, comments=True)
    reserved = Workload.model_fields if "command" in sheet else ["name"]
    columns = wanted or sheet.features(name for name in sheet.columns if name not in reserved)
    if not columns:
        raise InputError(f"{path}: no column holds numbers of your own.")
    numbers = {column: sheet.shares(column) for column in columns}
    by_name: dict[str, dict[str, float]] = {}
    for row, name in enumerate(sheet.texts("name")):
        if name in by_name:
            raise InputError(f"{sheet.place(row, 'name')}: '{name}' has two rows. Keep one.")
        by_name[name] = {column: float(values[row]) for column, values in numbers.items()}
    gaps = [
        (row, column) for row in range(len(sheet)) for column in columns if math.isnan(numbers[column][row])
    ]
    if gaps:
        runs = len({row for row, _ in gaps})
        cause = f"no value. Runs that lack one have no features of your own: {runs} of {len(sheet)}."
        warnings.warn(f"{sheet.place(*gaps[0])}: {cause}", stacklevel=2)
    return {name: row for name, row in by_name.items() if not any(map(math.isnan, row.values()))}
