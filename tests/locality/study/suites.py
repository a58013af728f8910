"""Takes made-up profiles through the analysis and the section, in the current folder."""

from dataclasses import replace
from pathlib import Path

from perfatlas.core.reporting.findings import Section
from perfatlas.locality.engine.store import write_profile
from perfatlas.locality.study import tables
from perfatlas.locality.study.analysis import analyse
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.plan import plan
from perfatlas.locality.study.section import describe

TABLES = Path("tables")


def configured(profiles, **settings):
    for number, (name, profile) in enumerate(profiles.items()):
        noted = replace(profile, details={**profile.details, "name": name})
        write_profile(Path("elsewhere", f"{number}.parquet"), noted)
    return LocalityConfig(profiles="elsewhere", stability_repeats=2, **settings)


def described(config):
    analyse(config, plan(config), TABLES)
    assert sorted(file.stem for file in TABLES.glob("*.parquet")) == sorted(tables.TABLES)
    section = Section(Path("figures"))
    describe(config, TABLES, section)
    section.save()
    return section


def notes(section):
    return " ".join(block["text"] for block in section.blocks if block["type"] == "note")


def shown(section, name):
    block = next(block for block in section.blocks if block.get("name") == name)
    return [dict(zip(block["columns"], row, strict=True)) for row in block["rows"]]
