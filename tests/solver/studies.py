"""Running the solver study without Snakemake."""

import pkgutil
from pathlib import Path

from perfatlas.core.reporting.findings import Section
from perfatlas.solver.study.analysis import analyse
from perfatlas.solver.study.plan import plan
from perfatlas.solver.study.section import describe
from perfatlas.solver.study.tables import TABLES


def run_jobs(config):
    planned = plan(config)
    for job in planned.jobs:
        if not Path(job.output).exists():
            pkgutil.resolve_name(job.function)(Path(job.output), **job.arguments)
    return planned


def study(config, folder):
    analyse(config, run_jobs(config), folder / "tables")
    assert {path.stem for path in (folder / "tables").glob("*.parquet")} == set(TABLES)
    section = Section(folder / "section")
    describe(config, folder / "tables", section)
    return section


def notes(section):
    return " ".join(block["text"] for block in section.blocks if block["type"] == "note")
