"""One call of Snakemake: loading the project, guarding it while jobs run, and the closing lines."""

import fcntl
import json
import os
import pickle
import shutil
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from perfatlas.core.digests import digest
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.files import PARTIAL_SUFFIX, atomic_file, write_text
from perfatlas.workflow import layout
from perfatlas.workflow.config import validate
from perfatlas.workflow.config_files import read_config
from perfatlas.workflow.job import ATTEMPTS, reason_for
from perfatlas.workflow.project import Project, load_section, plan_project
from perfatlas.workflow.provenance import record_run

# Set by `perfatlas run`, which keeps config files from Snakemake's own, less forgiving, reader.
CONFIG_FILES_VARIABLE = "PERFATLAS_CONFIG_FILES"
RETRY_VARIABLE = "PERFATLAS_RETRY_FAILED"
# Jobs on a cluster read the plan from here, so that an edit of the config cannot change a run under way.
SNAPSHOT = layout.STATE / "project.pickle"
ERRORS = layout.STATE / "errors"
BAD_INPUT_STATUS = 2


def note_error(reason: str, log: str) -> None:
    with suppress(OSError):
        write_text(ERRORS / digest(reason), f"{reason}\n  (log: {log})")


def _stop(message: str) -> NoReturn:
    print(f"perfatlas: {message}", file=sys.stderr, flush=True)
    os._exit(BAD_INPUT_STATUS)  # Snakemake would wrap any exception, SystemExit too, in lines of its own


def _is_failed(output: str) -> bool:
    from perfatlas.core.metadata import read_metadata

    return Path(output).exists() and bool(read_metadata(Path(output)).get("failed"))


class Session:
    """`workflow` is the Snakefile's global of that name."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.to_retry: list[str] = []
        self._lock: int | None = None
        self._started = False
        try:
            self.project = self._plan() if workflow.is_main_process else self._load_snapshot()
        except (InputError, Fault, OSError) as error:
            _stop(reason_for(error))

    def _plan(self) -> Project:
        settings = self.workflow.config_settings
        files = [*settings.configfiles, *json.loads(os.environ.pop(CONFIG_FILES_VARIABLE, "[]"))]
        project = plan_project(validate(read_config([Path(file) for file in files], settings.config)))
        if os.environ.pop(RETRY_VARIABLE, ""):
            self.to_retry = [output for output in project.jobs if _is_failed(output)]
            if not self.workflow.output_settings.dryrun:
                self._take_lock()
                for output in self.to_retry:
                    Path(output).unlink()
        return project

    def _load_snapshot(self) -> Project:
        project: Project = pickle.loads(SNAPSHOT.read_bytes())
        project.config.export_folders()
        return project

    def _take_lock(self) -> None:
        """Unlike Snakemake's lock files, this lock ends with its process, even under `kill -9`."""
        if self._lock is not None:
            return
        layout.STATE.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(layout.STATE / "lock", os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _stop("Another run is working in this folder. Wait for it, or stop it.")
        except OSError as error:  # some cluster file systems have no locks
            print(
                f"perfatlas: cannot lock this folder ({error.strerror}); start no second run.",
                file=sys.stderr,
            )

    def start(self) -> None:
        """Before the first job."""
        try:
            self._take_lock()
            for folder in (ATTEMPTS, ERRORS):
                shutil.rmtree(folder, ignore_errors=True)
            for leftover in list(Path("results").rglob(f".*{PARTIAL_SUFFIX}")):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
            with atomic_file(SNAPSHOT) as partial:
                partial.write_bytes(pickle.dumps(self.project))
            record_run(self.project)
        except OSError as error:
            _stop(reason_for(error))
        self._started = True

    def conclude(self) -> None:
        """At exit. Snakemake has no hook for a dry run, or for a run with nothing to do."""
        workflow = self.workflow
        if not workflow.is_main_process or workflow.execution_settings is None or workflow.dag is None:
            return
        outputs = {str(output) for job in workflow.dag.jobs for output in job.output}
        if workflow.output_settings.dryrun:
            print(self._cost(outputs))
        elif any(workflow.dag.needrun_jobs()):
            if self._started:
                print(_error_lines(), file=sys.stderr)
        elif lines := _findings(self.project, outputs):
            print("\n" + "\n".join(lines))

    def _cost(self, outputs: set[str]) -> str:
        wanted = [job for job in self.project.jobs.values() if job.output in outputs and not job.prepares]
        retried = set(self.to_retry)
        added = [job for job in wanted if job.output in retried or not Path(job.output).exists()]
        by_rule = ", ".join(f"{count:,} {rule}" for rule, count in Counter(job.rule for job in added).items())
        hours = sum(job.seconds for job in added) / 3600
        cost = f" ({by_rule}): at worst {hours:,.2f} hours, one after another" if added else ""
        plural = "" if len(added) == 1 else "s"
        return (
            f"This config adds {len(added):,} measurement{plural}{cost}. Kept: {len(wanted) - len(added):,}."
        )


def _error_lines() -> str:
    errors = [f"perfatlas: {path.read_text()}" for path in sorted(ERRORS.glob("[!.]*"))]
    if shutil.disk_usage(".").free < 2**20:
        errors.append("perfatlas: The disk is full. Free some space.")
    causes = "\n".join(errors) or f"perfatlas: A job failed. Its log, named above, is under {layout.LOGS}/."
    return f"\n{causes}\nMeasurements are kept: once that is mended, the same command goes on from here."


def _findings(project: Project, outputs: set[str]) -> list[str]:
    lines = []
    for study in project.analyses:
        sections = [
            load_section(path) for path in project.sections(study) if path in outputs and Path(path).exists()
        ]
        lines += [f"{study}: {answer}" for section in sections[:1] for answer in section["answers"]]
        if len(sections) > 1:
            sweep = layout.SWEEP.format(study=study)
            lines.append(f"{study}: That is the first of {len(sections)} variants. {sweep}/ compares them.")
        if failures := {failure["file"]: failure for section in sections for failure in section["failures"]}:
            first = next(iter(failures.values()))
            lines.append(
                f"{study}: {len(failures)} failed, such as {first['name']} ({first['reason'][:300]}). "
                "Add --retry-failed to try those again."
            )
    papers = [layout.PAPER.format(study=study) for study in project.papers]
    if layout.REPORT in outputs:
        lines.append(f"Report: {Path(layout.REPORT).absolute()}")
    elif made := [path for path in papers if path in outputs]:
        lines.append(f"The papers' figures and tables: {', '.join(made)}")
    elif lines:
        lines.append("Tables and figures are under results/. The target `report` puts them on one page.")
    return lines
