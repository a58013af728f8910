"""Read a public data set, by the route that any user's logs take."""

import json
from pathlib import Path

import pandas as pd

from perfatlas.power.data.datasets import DATASETS, find_dataset, folder_in_archive
from perfatlas.power.data.logs.files import as_folder
from perfatlas.power.data.logs.read import joined, read_named


def read_dataset(name: str, path: Path) -> pd.DataFrame:
    """Make a power table of the data set whose files, clone or archive is at `path`."""
    dataset, place = DATASETS[name], find_dataset(name, path)
    with as_folder(place) as folder:
        inside = folder / (folder_in_archive(name, place) or "")
        parts = [read_named(inside, dataset.files, settings) for settings in dataset.logs]
    table = joined(parts)
    if dataset.event_specs:
        table["event_specs"] = json.dumps(dataset.event_specs)
    table.attrs = {"held_out": parts[0].attrs["held_out"], "machines": dataset.machines}
    return table
