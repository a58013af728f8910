"""The steps that follow measuring. Each fills a folder, which appears whole or not at all."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from perfatlas.core.caching.plans import FAULT_KIND
from perfatlas.core.files import atomic_folder
from perfatlas.core.metadata import read_metadata
from perfatlas.workflow import layout
from perfatlas.workflow.project import Analysis, Project, load_snapshot
from perfatlas.workflow.running.causes import note_error, reason_for
from perfatlas.workflow.running.job import end_with_snakemake
from perfatlas.workflow.studies import part


@contextmanager
def step(log: str) -> Iterator[Project]:
    """Yields the run's project. An error's message goes to the closing lines, with the name of `log`."""
    end_with_snakemake()
    try:
        yield load_snapshot()
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:
        note_error(reason_for(error), log)
        sys.exit(1)


def analyse(analysis: Analysis) -> None:
    with atomic_folder(Path(analysis.path(layout.TABLES))) as folder:
        part(analysis.variant.study, "analysis", "analyse")(analysis.variant.settings, analysis.plan, folder)


def _failures(analysis: Analysis) -> Iterator[dict[str, str]]:
    inputs = set(analysis.inputs)
    for job in (job for job in analysis.plan.jobs if job.output in inputs):
        metadata = read_metadata(Path(job.output))
        if metadata.get("failed"):
            kind = "fault" if metadata["kind"] == FAULT_KIND else "outcome"
            yield {"name": job.name, "kind": kind, "reason": metadata["failed"], "file": job.output}


def describe(analysis: Analysis, figures: Path) -> None:
    from perfatlas.core.reporting.findings import (
        Section,  # Matplotlib is slow to import, and `analyse` needs none
    )

    with atomic_folder(figures) as folder:
        section = Section(folder)
        tables = Path(analysis.path(layout.TABLES))
        part(analysis.variant.study, "section", "describe")(analysis.variant.settings, tables, section)
        section.failures.extend(_failures(analysis))
        section.save()


def reproduce(analysis: Analysis, figures: Path) -> None:
    from perfatlas.core.reporting.findings import Section

    with atomic_folder(figures) as folder:
        section = Section(folder)
        import_module(f"perfatlas.{analysis.variant.study}.paper").reproduce(
            analysis.variant.settings, analysis.plan, section
        )
        section.save()
