"""The locality study's part of the report."""

from pathlib import Path

from perfatlas.core.reporting.findings import Section
from perfatlas.locality.analysis import read_table
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.section.caches import describe_caches
from perfatlas.locality.section.clusters import describe_clusters
from perfatlas.locality.section.drawing import some
from perfatlas.locality.section.features import describe_features
from perfatlas.locality.section.phases import describe_phases, describe_suite_slices
from perfatlas.locality.section.profiles import describe_histograms, describe_runs
from perfatlas.locality.section.representatives import chosen_names, describe_representatives
from perfatlas.locality.section.sites import describe_sites
from perfatlas.locality.section.sizes import describe_sizes
from perfatlas.locality.section.thread_counts import describe_thread_counts
from perfatlas.locality.tables import TABLES


def describe(config: LocalityConfig, folder: Path, section: Section) -> None:
    tables = {name: read_table(folder, name) for name in TABLES}
    if not (usable := int(tables["runs"]["status"].isin(["ok", "cut"]).sum())):
        section.answer("No run left a profile that can be analysed.")
        describe_runs(tables, config.line_size, section)
        return
    chosen = chosen_names(config, tables)
    describe_representatives(config, tables, usable, section)
    describe_sites(tables, section, first=chosen)
    describe_phases(tables, section, first=chosen)
    describe_suite_slices(tables, section)
    describe_clusters(config, tables, usable, section)
    describe_features(config, tables, usable, section)
    describe_thread_counts(tables, section)
    describe_sizes(config, tables, section)
    describe_caches(tables, section)
    describe_runs(tables, config.line_size, section)
    describe_histograms(tables, config.line_size, section, first=chosen)
    names = tables["curves"]["name"].drop_duplicates()
    for key, table in (("hierarchy", "levels"), ("by", "sites"), ("phases", "phases")):
        if getattr(config, key) and (lacking := list(names[~names.isin(tables[table]["name"])])):
            section.note(
                f"The profiles of {some(lacking)} lack what `{key}` asks for, and are left out there."
            )
