"""The report: one HTML page that needs no other file."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import jinja2
import pandas as pd

from perfatlas.core.files import write_text
from perfatlas.core.reporting.findings import Verdict
from perfatlas.core.reporting.sections import load_section
from perfatlas.core.tables import write_csv
from perfatlas.workflow.provenance import provenance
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
    """The name of each older measurement, and what has changed since."""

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


def _chapter(planned: Mapping[str, Any]) -> Chapter:
    variants = {name: _section(folder) for name, folder in planned["variants"]}
    return Chapter(
        planned["study"],
        variants,
        _section(planned["sweep"]) if planned["sweep"] else None,
        _section(planned["paper"]) if planned["paper"] else None,
        sorted({model for section in variants.values() for model in section["cpu_models"]}),
        planned["outdated"],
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


def write_scorecard(folders: Mapping[str, Path], scorecard: Path, page: Path) -> None:
    """Write the scorecard and the papers' page, from the folder of each study's paper."""
    papers = {study: _section(str(folder)) for study, folder in folders.items()}
    claims = [{"study": study, **claim} for study, paper in papers.items() for claim in paper["claims"]]
    write_csv(scorecard, pd.DataFrame(claims, columns=CLAIM_COLUMNS))
    write_text(
        page, render("paper.html", [Chapter(key, {}, None, paper, []) for key, paper in papers.items()])
    )


def write_report(request: Mapping[str, Any], page: Path) -> None:
    """Write the report. `request` has a chapter for each study, the config and the inputs' checksums."""
    studies = list(map(_chapter, request["chapters"]))
    record = provenance(request["checksums"])
    write_text(page, render("page.html", studies, record=record, config=request["config"]))
