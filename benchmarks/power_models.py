"""Measure the power models: their errors on the public data sets, or the time to fit and validate.

    python benchmarks/power_models.py errors FOLDER
    python benchmarks/power_models.py time [--rows N ...] [--regressors]

FOLDER holds the three data sets, each in a folder of its own. `errors` also cuts each set down, to show what
is lost without volts, without the extra events or with few runs. `time` runs the whole command, start-up
included, on synthetic tables of 60 programs that are each measured as often as the rows need.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from perfatlas.power.analysis.study import DETAILED
from perfatlas.power.analysis.validation import hold_out, percent_errors, relative_misses
from perfatlas.power.config import DatasetSettings
from perfatlas.power.data.datasets import DATASETS, find_folder
from perfatlas.power.data.datasets.readers import read_armpm_samples
from perfatlas.power.data.gather import dataset_source
from perfatlas.power.data.samples import EVENT_PREFIX, Samples
from perfatlas.power.data.synthetic import METER_NOISE, synthetic_table

LEVEL = 0.9
PROGRAMS = 60
FEW_RUNS = 40


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for name, dataset in DATASETS.items():
        runs = dataset_source(DatasetSettings.model_validate({"name": name, "folder": folder})).runs
        yield dataset.title, runs
        yield "  the paper's events only", runs.loc[:, ~runs.columns.str.startswith(EVENT_PREFIX)]
        if "volts" in runs:
            yield "  without volts", runs.drop(columns="volts")
        yield f"  {FEW_RUNS} random rows", runs.sample(FEW_RUNS, random_state=0)
        if name == "armpm":
            yield "  half-second samples", read_armpm_samples(find_folder(name, folder))


def print_errors(folder: Path) -> None:
    print("Mean absolute percentage error with whole workloads held out; coverage of 90% intervals")
    print(f"{'':28}{'rows':>6}", *(f"{model:>12}" for model in DETAILED), f"{'interval':>9} {'coverage':>9}")
    for title, runs in tables(folder):
        samples, errors = Samples.of(runs), []
        for model in DETAILED:
            held = hold_out(model, samples, "leave_workload_out", seed=0, level=LEVEL)
            errors.append(f"{percent_errors(held.predicted, samples.watts).mean():12.2f}")
        covered = relative_misses(held.predicted, samples.watts) <= held.half_width
        print(f"{title:28}{len(runs):6}", *errors, f"{held.half_width.mean():9.1%} {covered.mean():9.1%}")


def print_times(sizes: list[int], regressors: bool) -> None:
    runs = synthetic_table(programs=PROGRAMS)
    for rows in sizes:
        table = runs.iloc[np.arange(rows) % len(runs)].copy()
        noisy = [column for column in table if column == "watts" or column.isupper()]
        table[noisy] *= np.random.default_rng(0).lognormal(0, METER_NOISE, table[noisy].shape)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(f"{folder}/runs.csv", index=False)
            command = [sys.executable, "-m", "perfatlas", "power", "fit", "runs.csv", "-o", "model.json"]
            start = perf_counter()
            subprocess.run(
                command + ["--regressor", "all"] * regressors, cwd=folder, check=True, capture_output=True
            )
            print(f"{rows:7} rows: {perf_counter() - start:5.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds = parser.add_subparsers(dest="kind", required=True)
    kinds.add_parser("errors").add_argument("folder", type=Path)
    timing = kinds.add_parser("time")
    timing.add_argument("--rows", type=int, nargs="+", default=[2000, 20_000])
    timing.add_argument("--regressors", action="store_true", help="validate the six other regressors too")
    arguments = parser.parse_args()
    if arguments.kind == "errors":
        print_errors(arguments.folder)
    else:
        print_times(arguments.rows, arguments.regressors)


if __name__ == "__main__":
    main()
