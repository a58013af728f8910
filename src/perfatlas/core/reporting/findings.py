"""What a study hands to the report: answers, tables, figures, metrics and the papers' claims."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from matplotlib.figure import Figure

from perfatlas.core.files import to_json, write_text
from perfatlas.core.reporting.figures import HoverPoints, save_figure
from perfatlas.core.reporting.sections import SECTION_FILE
from perfatlas.core.tables import write_csv

MAX_SHOWN_ROWS = 400

Verdict = Literal["reproduced", "same direction only", "inconclusive", "differs", "not testable"]


@dataclass(frozen=True)
class Claim:
    """A published figure or statement beside ours. The verdict is computed, by the rule in `reason`."""

    source: str
    """Where the paper says it, such as "Table 3"."""
    claim: str
    published: str
    ours: str
    verdict: Verdict
    reason: str
    """The test applied; why ours differs; or what is missing."""
    data: str
    """What our figure rests on, stand-ins included."""


class Section:
    """Collects one part of the report, and writes its figures and tables into `folder`. All text is plain."""

    def __init__(self, folder: Path, synthetic: bool = False) -> None:
        self.folder = folder
        self.synthetic = synthetic
        """While true, all that is added, but for plain text, is labelled as resting on synthetic data."""
        self.answers: list[str] = []
        self.blocks: list[dict[str, Any]] = []
        self.metrics: list[dict[str, Any]] = []
        self.claims: list[Claim] = []
        self.failures: list[dict[str, str]] = []
        self.cpu_models: list[str] = []

    def answer(self, text: str) -> None:
        """A sentence or two for the top of the report and the end of a run."""
        unlabelled = self.synthetic and "synthetic" not in text.lower()
        self.answers.append(f"On synthetic data: {text}" if unlabelled else text)

    def heading(self, text: str) -> None:
        self.blocks.append({"type": "heading", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"type": "text", "text": text})

    def note(self, text: str) -> None:
        """A caveat that stands out, such as too little data for a method."""
        self.blocks.append({"type": "note", "text": text})

    def table(self, name: str, frame: pd.DataFrame, caption: str) -> None:
        """Show `frame`, whose column names are written for readers, and store it whole as `name`.csv."""
        self._write_data(name, frame)
        shown = frame.head(MAX_SHOWN_ROWS).astype(object)
        self._add(
            "table",
            name,
            caption,
            columns=[str(column) for column in frame.columns],
            rows=shown.where(shown.notna(), None).to_numpy().tolist(),
            total_rows=len(frame),
        )

    def figure(
        self, name: str, figure: Figure, data: pd.DataFrame, caption: str, hover: Sequence[HoverPoints] = ()
    ) -> None:
        """Show `figure`, and store it as `name`.png and `name`.pdf with the plotted `data` as `name`.csv."""
        self._write_data(name, data)
        save_figure(figure, self.folder / name, self.synthetic)
        self._add("figure", name, caption, points=[spot for points in hover for spot in points.spots()])

    def metric(self, metric: str, method: str, value: float | None) -> None:
        """A headline number by which a sweep's variants are compared. `metric` includes its unit."""
        self.metrics.append({"metric": metric, "method": method, "value": value, "synthetic": self.synthetic})

    def claim(self, claim: Claim) -> None:
        self.claims.append(claim)

    def save(self) -> None:
        content = {
            "answers": self.answers,
            "blocks": self.blocks,
            "metrics": self.metrics,
            "claims": [asdict(claim) for claim in self.claims],
            "failures": self.failures,
            "cpu_models": self.cpu_models,
        }
        write_text(self.folder / SECTION_FILE, to_json(content))

    def _write_data(self, name: str, frame: pd.DataFrame) -> None:
        labelled = frame.assign(synthetic=True) if self.synthetic and "synthetic" not in frame else frame
        write_csv(self.folder / f"{name}.csv", labelled)

    def _add(self, kind: str, name: str, caption: str, **content: Any) -> None:
        self.blocks.append(
            {"type": kind, "name": name, "caption": caption, "synthetic": self.synthetic, **content}
        )
