"""The last lines of a run: what it would cost, what it found, or why it failed."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from perfatlas.core.caching.plans import Job
from perfatlas.core.folders import cache_folder
from perfatlas.workflow import layout
from perfatlas.workflow.project import Project, load_section
from perfatlas.workflow.running.causes import FULL_DISK_LINE, noted_errors
from perfatlas.workflow.stored import DAMAGED_SUFFIX, failure_of

NEARLY_FULL_BYTES = 2**20
MAX_REASON_LENGTH = 400
CAUSE_LENGTH = 40
MAX_CAUSES = 3
RESUMING = "Measurements are kept, and the same command goes on from here."


def error_lines(explained: bool, snakemakes: list[str]) -> list[str]:
    """`explained` says that a cause has been named already. `snakemakes` are errors that were not shown."""
    causes = noted_errors()
    folders = [folder for folder in (Path("results"), cache_folder()) if folder.exists()]
    full = [folder for folder in folders if shutil.disk_usage(folder).free < NEARLY_FULL_BYTES]
    if not causes and full:
        causes = [FULL_DISK_LINE.format(f" ({full[0]})")]
    causes = causes or snakemakes[:MAX_CAUSES]
    if not causes and not explained:
        causes = [f"The run did not finish. The logs of its jobs are under {layout.LOGS}/."]
    return [*(f"perfatlas: {cause}" for cause in causes), RESUMING]


def damage_lines(damaged: Iterable[str]) -> list[str]:
    return [
        f"{path} was empty or cut: a run sets it aside as *{DAMAGED_SUFFIX}, and makes it again."
        for path in damaged
    ]


def _counted(count: int) -> str:
    return f"{count:,} measurement{'' if count == 1 else 's'}"


def _outdated_lines(project: Project, outputs: Collection[str]) -> list[str]:
    jobs = [job for job in project.jobs.values() if job.outdated and job.output in outputs]
    return [
        f"{study}: {_counted(count)} by an older method. {reason} Add --refresh to measure again."
        for (study, reason), count in Counter((job.study, job.outdated) for job in jobs).items()
    ]


def cost_lines(project: Project, outputs: Collection[str], again: Collection[str]) -> list[str]:
    wanted = [job for job in project.jobs.values() if job.output in outputs and not job.prepares]
    added = [job for job in wanted if job.output in again or not Path(job.output).exists()]
    by_rule = ", ".join(f"{count:,} {rule}" for rule, count in Counter(job.rule for job in added).items())
    hours = sum(job.seconds for job in added) / 3600
    cost = f" ({by_rule}): at worst {hours:,.2f} hours, if each runs to its limits" if added else ""
    kept = len(wanted) - len(added)
    return [
        *_outdated_lines(project, outputs),
        f"This config adds {_counted(len(added))}{cost}. Already made: {kept:,}.",
    ]


def _failure_lines(subject: str, jobs: Iterable[Job]) -> list[str]:
    """The commonest causes. A message often starts with its own file or name, so its end tells them apart."""
    causes: dict[str, dict[str, str]] = {}
    for job in jobs:
        if reason := failure_of(job.output):
            causes.setdefault(reason[-CAUSE_LENGTH:], {}).setdefault(job.name, reason)
    ranked = sorted(causes.values(), key=len, reverse=True)
    lines = [
        f"{subject}: {len(failed)} failed, such as {name} ({reason[:MAX_REASON_LENGTH]})."
        for failed in ranked[:MAX_CAUSES]
        for name, reason in list(failed.items())[:1]
    ]
    if others := sum(map(len, ranked[MAX_CAUSES:])):
        lines.append(f"{subject}: {others} more failed for other causes, which the report lists.")
    if lines:
        lines[-1] += " Once the cause is mended, add --retry-failed to try those again."
    return lines


def _measured(project: Project, study: str, outputs: Collection[str]) -> list[Job]:
    """The jobs that the study's analyses read, as far as the run was asked for them."""
    read = {output for analysis in project.analyses[study].values() for output in analysis.inputs}
    return [job for job in project.jobs.values() if job.output in read and job.output in outputs]


def _is_lost(job: Job) -> bool:
    """A table that is marked `partial` holds measurements beside its failure."""
    from perfatlas.core.metadata import read_metadata  # Arrow is slow to import, and planning needs none

    return bool(failure_of(job.output)) and not read_metadata(Path(job.output)).get("partial")


def lost_study_lines(project: Project, outputs: Collection[str]) -> list[str]:
    """A line for each study in which all that was to be measured failed."""
    lines = []
    for study in project.analyses:
        jobs = _measured(project, study, outputs)
        if jobs and {job.name for job in jobs} == {job.name for job in jobs if _is_lost(job)}:
            lines.append(f"perfatlas: Every measurement of the {study} study failed.")
    return lines


def _study_lines(project: Project, study: str, outputs: Collection[str]) -> Iterator[str]:
    folders = [path for path in project.sections(study) if path in outputs]
    yield from (f"{study}: {answer}" for folder in folders[:1] for answer in load_section(folder)["answers"])
    if len(folders) > 1:
        sweep = layout.SWEEP.format(study=study)
        yield f"{study}: That is the first of {len(folders)} variants. {sweep}/ compares them."
    yield from _failure_lines(study, _measured(project, study, outputs))


def _preparation_lines(project: Project, outputs: Collection[str]) -> list[str]:
    jobs = [job for job in project.jobs.values() if job.prepares and job.output in outputs]
    return _failure_lines("Downloads and builds", jobs) or [
        f"Downloads and builds ready: {len(jobs)}."
    ] * bool(jobs)


def finding_lines(project: Project, outputs: Collection[str]) -> list[str]:
    """`outputs` are those that the run was asked for, directly or not, and that stand."""
    lines = [line for study in project.analyses for line in _study_lines(project, study, outputs)]
    lines += _outdated_lines(project, outputs)
    if layout.REPORT in outputs:
        return [*lines, f"Report: {Path(layout.REPORT).absolute()}"]
    if layout.PAPER_PAGE in outputs:
        return [*lines, f"The papers' figures and scorecard: {Path(layout.PAPER_PAGE).absolute()}"]
    if any(path in outputs for study in project.analyses for path in project.sections(study)):
        return [*lines, "Tables and figures are under results/. The target `report` puts them on one page."]
    return lines or _preparation_lines(project, outputs)
