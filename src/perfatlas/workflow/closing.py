"""The last lines of a run: what it would cost, what it found, or why it failed."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from perfatlas.core.digests import digest
from perfatlas.core.files import write_text
from perfatlas.workflow import layout
from perfatlas.workflow.job import failure_of
from perfatlas.workflow.project import Project, load_section

ERRORS = layout.STATE / "errors"
NEARLY_FULL_BYTES = 2**20
MAX_REASON_LENGTH = 400
CAUSE_LENGTH = 40


def note_error(reason: str, log: str) -> None:
    """Called by a failing step, so that its cause stands at the end of the run and not only in its log."""
    with suppress(OSError):
        write_text(ERRORS / digest(reason), f"{reason}\n  (log: {log})")


def error_lines() -> list[str]:
    causes = [path.read_text(encoding="utf-8") for path in sorted(ERRORS.glob("[!.]*"))]
    if shutil.disk_usage("results").free < NEARLY_FULL_BYTES and not causes:
        causes.append("The disk is full. Free some space.")
    causes = causes or [f"The run did not finish. The logs of its jobs are under {layout.LOGS}/."]
    advice = "Measurements are kept, and the same command goes on from here."
    return [*(f"perfatlas: {cause}" for cause in causes), advice]


def cost_lines(project: Project, outputs: Collection[str], retried: Collection[str]) -> list[str]:
    wanted = [job for job in project.jobs.values() if job.output in outputs and not job.prepares]
    added = [job for job in wanted if job.output in retried or not Path(job.output).exists()]
    by_rule = ", ".join(f"{count:,} {rule}" for rule, count in Counter(job.rule for job in added).items())
    hours = sum(job.seconds for job in added) / 3600
    cost = f" ({by_rule}): at worst {hours:,.2f} hours, if each runs to its limits" if added else ""
    plural = "" if len(added) == 1 else "s"
    kept = len(wanted) - len(added)
    return [f"This config adds {len(added):,} measurement{plural}{cost}. Already made: {kept:,}."]


def _failure_line(subject: str, failures: list[tuple[str, str]]) -> str:
    """Names the commonest cause. A message often starts with its own file or name, so its end decides."""
    ending = Counter(reason[-CAUSE_LENGTH:] for _, reason in failures).most_common(1)[0][0]
    name, reason = next(failure for failure in failures if failure[1].endswith(ending))
    example = f"{name} ({reason[:MAX_REASON_LENGTH]})"
    return f"{subject}: {len(failures)} failed, such as {example}. Add --retry-failed to try those again."


def _study_lines(project: Project, study: str, outputs: Collection[str]) -> Iterator[str]:
    sections = [load_section(path) for path in project.sections(study) if path in outputs]
    yield from (f"{study}: {answer}" for section in sections[:1] for answer in section["answers"])
    if len(sections) > 1:
        sweep = layout.SWEEP.format(study=study)
        yield f"{study}: That is the first of {len(sections)} variants. {sweep}/ compares them."
    failures = {row["file"]: (row["name"], row["reason"]) for part in sections for row in part["failures"]}
    if failures:
        yield _failure_line(study, list(failures.values()))


def _preparation_lines(project: Project, outputs: Collection[str]) -> list[str]:
    jobs = [job for job in project.jobs.values() if job.prepares and job.output in outputs]
    if failures := [(job.name, reason) for job in jobs if (reason := failure_of(job.output))]:
        return [_failure_line("Downloads and builds", failures)]
    return [f"Downloads and builds ready: {len(jobs)}."] if jobs else []


def finding_lines(project: Project, outputs: Collection[str]) -> list[str]:
    """`outputs` are those that the run was asked for, directly or not."""
    outputs = {output for output in outputs if Path(output).exists()}
    lines = [line for study in project.analyses for line in _study_lines(project, study, outputs)]
    papers = [path for study in project.papers if (path := layout.PAPER.format(study=study)) in outputs]
    if layout.REPORT in outputs:
        return [*lines, f"Report: {Path(layout.REPORT).absolute()}"]
    if papers:
        return [*lines, f"The papers' figures and tables: {', '.join(papers)}"]
    if lines:
        return [*lines, "Tables and figures are under results/. The target `report` puts them on one page."]
    return _preparation_lines(project, outputs)
