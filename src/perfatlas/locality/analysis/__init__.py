"""From profiles to the study's tables."""

from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from perfatlas.core.plans import Plan
from perfatlas.core.tables import TableFormat
from perfatlas.locality.analysis.clusters import cluster_tables
from perfatlas.locality.analysis.profiles import profile_tables
from perfatlas.locality.analysis.representatives import representative_tables
from perfatlas.locality.analysis.sizes import size_tables
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.suite.runs import Suite, load_runs

PARAMETERS = {"line_size", "bins", "clusters", "representatives", "stability_repeats", "seed"}


def analyse(config: LocalityConfig, plan: Plan, folder: Path) -> None:
    runs = load_runs(config, plan)
    suite = Suite([run for run in runs if not run.obstacle(config.line_size)], config.line_size, config.bins)
    # On arrays this small threads only cost time, and their order of summing would change the last digits.
    with threadpool_limits(1):
        tables = {
            **profile_tables(runs, suite),
            **cluster_tables(suite, config.clusters, config.seed, config.stability_repeats),
            **representative_tables(suite, config.representatives, config.seed),
            **size_tables(suite, [(wanted.program, wanted.size) for wanted in config.predict]),
        }
    for name, frame in tables.items():
        _format(name).write(
            folder / f"{name}.parquet", frame, parameters=config.model_dump(include=PARAMETERS)
        )


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """A table that `analyse` wrote into `folder`."""
    return _format(name).read(folder / f"{name}.parquet")[0]


def _format(name: str) -> TableFormat:
    return TableFormat(f"locality_{name}")
