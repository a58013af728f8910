"""The report: one HTML page that needs no other file."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import jinja2
import pandas as pd

from perfatlas.core.files import write_text
from perfatlas.core.metadata import read_metadata
from perfatlas.core.reporting.findings import Verdict
from perfatlas.core.tables import write_csv
from perfatlas.workflow import layout
from perfatlas.workflow.project import Project, load_section
from perfatlas.workflow.provenance import config_text, provenance
from perfatlas.workflow.studies import STUDIES

CLAIM_COLUMNS = ["study", "source", "claim", "published", "ours", "verdict", "reason", "data"]
KEY_PACKAGES = ("perfatlas", "snakemake", "numpy", "scipy", "pandas", "scikit-learn", "keras")
# Every variant is in the sweep's table; beyond this many, their own figures would make the page too large.
MAX_SHOWN_VARIANTS = 6


@dataclass(frozen=True)
class Chapter:
    """All that the page shows of one study. Sections are as `load_section` gives them, plus `folder`."""

    key: str
    variants: dict[str, dict[str, Any]]
    sweep: dict[str, Any] | None
    paper: dict[str, Any] | None
    cpu_models: list[str]
    outdated: list[tuple[str, str]] = field(default_factory=list)
    """The name of each measurement by an older method, and what was wrong with that method."""

    @property
    def first(self) -> dict[str, Any]:
        return next(iter(self.variants.values()))

    @property
    def failures(self) -> list[dict[str, str]]:
        by_file = {row["file"]: row for section in self.variants.values() for row in section["failures"]}
        return list(by_file.values())

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(claim["verdict"] for claim in self.paper["claims"]) if self.paper else Counter()


def _section(folder: str) -> dict[str, Any]:
    return load_section(folder) | {"folder": folder}


def _chapter(project: Project, key: str) -> Chapter:
    analyses = project.analyses[key].values()
    measurements = {output for analysis in analyses for output in analysis.measurements}
    models = {read_metadata(Path(output)).get("cpu_model") for output in measurements}
    return Chapter(
        key,
        {analysis.variant.name: _section(analysis.path(layout.FIGURES)) for analysis in analyses},
        _section(layout.SWEEP.format(study=key)) if len(analyses) > 1 else None,
        _section(layout.PAPER.format(study=key)) if project.config.workflow.scorecard else None,
        sorted(filter(None, models)),
        [(job.name, job.outdated) for job in project.jobs.values() if job.study == key and job.outdated],
    )


def cell_text(value: Any) -> str:
    """A table cell for reading: numbers keep three significant digits, or all of their whole part."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e15 or value == 0 else f"{value:.3g}"
    return str(value)


def _embedded(path: str) -> str:
    return "data:image/png;base64," + base64.b64encode(Path(path).read_bytes()).decode()


def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell_text, "embedded": _embedded}
    return templates


def render(template: str, studies: Sequence[Chapter], **values: Any) -> str:
    scored = [study for study in studies if study.paper]
    page = environment().get_template(template)
    return page.render(
        studies=studies,
        scored=scored,
        about=STUDIES,
        verdicts=get_args(Verdict),
        key_packages=KEY_PACKAGES,
        max_variants=MAX_SHOWN_VARIANTS,
        **values,
    )


def write_scorecard(project: Project, scorecard: Path, page: Path) -> None:
    papers = {study: _section(layout.PAPER.format(study=study)) for study in project.papers}
    claims = [{"study": study, **claim} for study, paper in papers.items() for claim in paper["claims"]]
    write_csv(scorecard, pd.DataFrame(claims, columns=CLAIM_COLUMNS))
    write_text(
        page, render("paper.html", [Chapter(key, {}, None, paper, []) for key, paper in papers.items()])
    )


def write_report(project: Project, page: Path) -> None:
    studies = [_chapter(project, key) for key in project.analyses]
    write_text(page, render("page.html", studies, record=provenance(project), config=config_text(project)))
