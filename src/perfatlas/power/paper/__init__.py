"""Test the claims of Paniego et al. and draw their figures: on the user's data, or from shipped results."""

from collections.abc import Mapping

import pandas as pd

from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Plan
from perfatlas.power.paper.claims import Observation, claims
from perfatlas.power.paper.exhibits import add_exhibits, add_steps
from perfatlas.power.paper.tables import COLUMNS, paper_tables
from perfatlas.power.shipped import shipped_table
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.gather import gather
from perfatlas.power.study.section.public import describe_shipped

__all__ = ["analyse", "describe", "describe_shipped"]


def analyse(config: PowerConfig, plan: Plan) -> dict[str, pd.DataFrame]:
    """Run the paper's experiment on the config's data. Without any, give the shipped tables."""
    if config.has_data:
        return paper_tables(gather(config, plan), config.seed)
    return {name: shipped_table(f"paper-{name}") for name in COLUMNS}


def describe(config: PowerConfig, tables: Mapping[str, pd.DataFrame], section: Section) -> None:
    """Add each source's exhibits, and the claims."""
    if not config.has_data:
        section.text(
            "The paper's data isn't public, and you have named none, so these are results that perfatlas "
            "ships, made with the seed 0. To compute them here, list the sets under power.datasets."
        )
    for source in tables["sources"].itertuples(index=False):
        section.synthetic = bool(source.synthetic)
        own = {
            name: rows[rows["source"] == source.source].drop(columns="source")
            for name, rows in tables.items()
        }
        if not source.boards:
            section.note(f"{source.source} has too few runs with threads and a clock for the paper's method.")
        elif len(own["runs"]) or len(own["pairs"]):
            section.heading(f"On {source.source}")
            if len(own["runs"]):
                add_exhibits(source, own, section)
            else:
                add_steps(source, own["pairs"], section)
            section.note(f"In place of the paper's data: {source.about}")
    section.synthetic = False
    rows = tables["observations"][list(Observation._fields)].to_numpy(dtype=object, na_value="")
    for claim in claims([Observation(*row) for row in rows]):
        section.claim(claim)
