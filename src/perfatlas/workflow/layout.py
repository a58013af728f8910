"""The paths of a project's results that are no measurements."""

import re
from collections.abc import Iterable
from pathlib import Path

from perfatlas.workflow.studies import STUDIES

TABLES = "results/{study}/analysis/{variant}/tables"
FIGURES = "results/{study}/analysis/{variant}/figures"
SWEEP = "results/{study}/sweep"
PAPER = "results/{study}/paper"
REPORT = "results/report/index.html"
PAPER_PAGE = "results/report/paper.html"
RUNS = Path("results/runs")
LOGS = Path("results/logs")
# Bookkeeping that can be deleted at any time between runs.
STATE = Path(".snakemake/perfatlas")
STUDY_NAMES = "|".join(STUDIES)


def tables(folder: str, names: Iterable[str]) -> dict[str, str]:
    """The path of each table, by its name, as in `rules.analyse_power.output.errors`."""
    return {name: f"{folder}/{name}.parquet" for name in names}


def other_than(*names: str) -> str:
    """A pattern for any file but the tables `names`."""
    return rf"(?!({'|'.join(map(re.escape, names))})\.parquet).+"
