"""Runs the two stages of a paper: its analysis, and the drawing of its figures."""

import shutil
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from perfatlas.core.files import to_json, write_text
from perfatlas.core.reporting.sections import SECTION_FILE, SHIPPED_RESULTS, load_section
from perfatlas.workflow.running.stage import Making, making
from perfatlas.workflow.studies import settings_model


def _paper(study: str) -> ModuleType:
    return import_module(f"perfatlas.{study}.paper")


def run_paper_analysis(options: Namespace) -> None:
    """Store the tables that a paper's figures and verdicts follow from."""
    from perfatlas.core.tables import TableFormat  # a stage that only copies starts sooner without pandas

    with making(options) as stage:
        config = settings_model(options.study).model_validate(stage.request["settings"])
        if not hasattr(_paper(options.study), "analyse"):
            from perfatlas.core.reporting.findings import Section

            _paper(options.study).reproduce(config, stage.plan, section := Section(stage.output))
            section.save()
            return
        for name, frame in _paper(options.study).analyse(config, stage.plan).items():
            TableFormat(f"{options.study}-paper").write(stage.output / f"{name}.parquet", frame)


def run_paper_plotting(options: Namespace) -> None:
    """Draw a paper's figures. A variant that changes nothing gets a copy of the paper's own."""
    with making(options, [options.source]) as stage:
        if (options.source / SECTION_FILE).exists():
            _copy(options.source, stage.output, stage.request["notes"])
        else:
            _draw(options.study, options.source, stage)


def _draw(study: str, folder: Path, stage: Making) -> None:
    from perfatlas.core.reporting.findings import Section
    from perfatlas.core.tables import read_parquet

    paper, section = _paper(study), Section(stage.output)
    config = settings_model(study).model_validate(stage.request["settings"])
    for note in stage.request["notes"]:
        section.note(note)
    paper.describe(
        config, {file.stem: read_parquet(file) for file in sorted(folder.glob("*.parquet"))}, section
    )
    if stage.request["with_shipped_results"] and hasattr(paper, "describe_shipped"):
        section.synthetic, section.part = False, SHIPPED_RESULTS
        paper.describe_shipped(section)
    section.save()


def _copy(source: Path, folder: Path, notes: Sequence[str]) -> None:
    section = load_section(source)
    blocks = [block for block in section["blocks"] if block["part"] != SHIPPED_RESULTS]
    names = {block.get("name") for block in blocks}
    for file in source.iterdir():
        if file.stem in names:
            shutil.copyfile(file, folder / file.name)
    blocks = [*({"type": "note", "text": note, "part": ""} for note in notes), *blocks]
    write_text(folder / SECTION_FILE, to_json(section | {"blocks": blocks}))
