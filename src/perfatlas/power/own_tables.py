"""Read the runs that a user names by a path, whichever form they have."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core.errors import InputError
from perfatlas.core.metadata import read_metadata
from perfatlas.power.campaign.runs import RUN_FORMAT, read_run_folder
from perfatlas.power.campaign.settings import USUALLY_EXCLUDED
from perfatlas.power.data.datasets import DATASETS, dataset_at, dataset_files
from perfatlas.power.data.datasets.read import read_dataset
from perfatlas.power.data.logs.read import log_files, read_logs
from perfatlas.power.data.logs.settings import LogSettings, log_settings

UNSAID = LogSettings()


def _holds_stored_runs(path: Path) -> bool:
    files = path.rglob("*.parquet") if path.is_dir() else ()
    return any(read_metadata(file).get("kind") == RUN_FORMAT.kind for file in files)


def read_own_table(
    path: Path,
    exclude: Collection[str] = USUALLY_EXCLUDED,
    needs_watts: bool = True,
    logs: LogSettings = UNSAID,
    needs_units: bool = True,
) -> pd.DataFrame:
    """Read tables or logs, a public data set as it is published, or a folder of stored board runs.

    Stored runs with a flag in `exclude` are not usable. Without `needs_units`, counts that may be totals or
    rates are taken for totals: that scales a model's coefficients, and leaves its errors as they are.
    """
    if logs == UNSAID and (name := dataset_at(path)):
        table, dataset = read_dataset(name, path), DATASETS[name]
        table.attrs["notes"] = [f"{path} is read as the {dataset.title} data set: {dataset.about}."]
        return table
    if logs == UNSAID and _holds_stored_runs(path):
        return read_run_folder(path, exclude)
    table = read_logs(path, logs, needs_watts)
    if doubt := table.attrs["unsettled"]:
        if needs_units:
            raise InputError(doubt)
        table.attrs["notes"].append(f"{doubt} No model is stored without it.")
    return table


def own_table_files(path: Path, logs: LogSettings = UNSAID) -> list[Path]:
    """Return the files that `read_own_table` reads for `path`."""
    if logs == UNSAID and (name := dataset_at(path)):
        return dataset_files(name, path)
    if logs == UNSAID and _holds_stored_runs(path):
        return list(path.rglob("*.parquet"))
    return log_files(path, logs)


def read_runs(path: str | os.PathLike[str], **settings: Any) -> pd.DataFrame:
    """Read metered runs into a power table, as `perfatlas power fit` does.

    Args:
        path: A table of runs, a time series or a log of `perf stat`; or a folder or archive of them.
        **settings: The keys of an entry of `power.logs`, such as `meter`, `columns` and `counts`.

    Returns:
        A row for each run or block of time. `attrs["notes"]` says how the files were read.

    Raises:
        ValueError: If a file is damaged or ambiguous. The message names the setting that settles it.

    Example:
        >>> import pathlib, tempfile
        >>> log = pathlib.Path(tempfile.mkdtemp(), "log.csv")
        >>> _ = log.write_text("timestamp,cycles,Meter\\n0,1e9,2.1\\n2,3e9,2.9\\n")
        >>> read_runs(log, columns={"watts": "Meter"}, counts="rates")["TOT_CYC"].tolist()
        [2000000000.0, 6000000000.0]
    """
    return read_own_table(Path(path), logs=log_settings(settings))
