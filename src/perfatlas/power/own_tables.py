"""Read the runs that a user names by a path, whichever form they have."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from perfatlas.power.campaign.runs import read_run_folder
from perfatlas.power.data.datasets import DATASETS, dataset_at, find_folder
from perfatlas.power.data.datasets.readers import READERS
from perfatlas.power.data.table import read_power_table


def read_own_table(
    path: Path, exclude: Collection[str] = ("throttled",), needs_watts: bool = True
) -> pd.DataFrame:
    """A power table, a public data set as it is published, or a folder of stored board runs.

    Stored runs with a flag in `exclude` are not usable.
    """
    if name := dataset_at(path):
        table = READERS[name](find_folder(name, path)).assign(usable=True)
        table.attrs["notes"] = [
            f"{path} is read as the {DATASETS[name].title} data set: {DATASETS[name].about}."
        ]
        return table
    return (
        read_run_folder(path, exclude) if path.is_dir() else read_power_table(path, needs_watts=needs_watts)
    )


def own_table_files(path: Path) -> list[Path]:
    """Return the files that `read_own_table` reads for `path`."""
    if name := dataset_at(path):
        return [find_folder(name, path) / file for file in DATASETS[name].files]
    return list(path.rglob("*.parquet")) if path.is_dir() else [path]
