"""The locality study's part of the report."""

from pathlib import Path

from perfatlas.core.reporting.findings import Section
from perfatlas.locality.analysis import read_table
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.section.clusters import describe_clusters
from perfatlas.locality.section.profiles import describe_profiles
from perfatlas.locality.section.representatives import describe_representatives
from perfatlas.locality.section.sizes import describe_sizes


def describe(config: LocalityConfig, tables: Path, section: Section) -> None:
    runs = read_table(tables, "runs")
    usable = int(runs["status"].isin(["ok", "cut"]).sum())
    if not usable:
        section.answer("No run left a profile that can be analysed.")
    else:
        describe_representatives(config, tables, usable, section)
        describe_clusters(config, tables, usable, section)
        describe_sizes(config, tables, section)
    describe_profiles(config, tables, section)
