"""Running the solver study without Snakemake."""

from perfatlas.core.reporting.findings import Section
from perfatlas.solver.study.analysis import analyse
from perfatlas.solver.study.plan import plan
from perfatlas.solver.study.section import describe
from perfatlas.solver.study.tables import TABLES
from tests.jobs import run_pending


def run_jobs(config):
    return run_pending(plan(config))


def study(config, folder):
    analyse(config, run_jobs(config), folder / "tables")
    assert {path.stem for path in (folder / "tables").glob("*.parquet")} == set(TABLES)
    section = Section(folder / "section")
    describe(config, folder / "tables", section)
    return section


def notes(section):
    return " ".join(block["text"] for block in section.blocks if block["type"] == "note")
