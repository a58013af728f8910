"""The steps that follow measuring. Each fills a folder, which appears whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perfatlas.core.files import atomic_folder
from perfatlas.core.metadata import read_metadata
from perfatlas.core.plans import FAULT_KIND
from perfatlas.workflow.closing import note_error
from perfatlas.workflow.job import reason_for
from perfatlas.workflow.project import Analysis, Project, load_snapshot
from perfatlas.workflow.studies import part


@contextmanager
def step(log: str) -> Iterator[Project]:
    """Yields the run's project. All output goes to `log`, and an error's message to the closing lines too."""
    with Path(log).open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
    try:
        yield load_snapshot()
    except Exception as error:
        reason = reason_for(error)
        print(reason, file=sys.stderr)
        note_error(reason, log)
        sys.exit(1)


def analyse(analysis: Analysis, tables: Path) -> None:
    with atomic_folder(tables) as folder:
        part(analysis.variant.study, "analysis", "analyse")(analysis.variant.settings, analysis.plan, folder)


def _failures(analysis: Analysis) -> Iterator[dict[str, str]]:
    for job in (job for job in analysis.plan.jobs if not job.prepares):
        metadata = read_metadata(Path(job.output))
        if metadata.get("failed"):
            kind = "fault" if metadata["kind"] == FAULT_KIND else "outcome"
            yield {"name": job.name, "kind": kind, "reason": metadata["failed"], "file": job.output}


def describe(analysis: Analysis, tables: Path, figures: Path) -> None:
    from perfatlas.core.reporting.findings import (
        Section,  # Matplotlib is slow to import, and `analyse` needs none
    )

    with atomic_folder(figures) as folder:
        section = Section(folder)
        part(analysis.variant.study, "section", "describe")(analysis.variant.settings, tables, section)
        section.failures.extend(_failures(analysis))
        section.save()


def reproduce(analysis: Analysis, figures: Path) -> None:
    from perfatlas.core.reporting.findings import Section

    with atomic_folder(figures) as folder:
        section = Section(folder)
        part(analysis.variant.study, "paper", "reproduce")(analysis.variant.settings, analysis.plan, section)
        section.save()
