"""One call of Snakemake: loading the project, and guarding it while jobs run."""

import fcntl
import json
import os
import shutil
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from perfatlas.core.errors import Fault, InputError
from perfatlas.core.files import PARTIAL_SUFFIX, write_text
from perfatlas.core.folders import cache_folder
from perfatlas.workflow import layout
from perfatlas.workflow.closing import ERRORS, cost_lines, error_lines, finding_lines
from perfatlas.workflow.config.files import read_config
from perfatlas.workflow.config.whole import validate
from perfatlas.workflow.job import ATTEMPTS, failure_of, reason_for
from perfatlas.workflow.project import Project, load_snapshot, plan_project, save_snapshot
from perfatlas.workflow.provenance import record_run

# Set by `perfatlas run`, which keeps config files from Snakemake's own, less forgiving, reader.
CONFIG_FILES_VARIABLE = "PERFATLAS_CONFIG_FILES"
RETRY_VARIABLE = "PERFATLAS_RETRY_FAILED"
BAD_INPUT_STATUS = 2


def _stop(message: str) -> NoReturn:
    print(f"perfatlas: {message}", file=sys.stderr, flush=True)
    os._exit(BAD_INPUT_STATUS)  # Snakemake would wrap any exception, SystemExit too, in lines of its own


def _cache_was_replaced() -> bool:
    """Whether the cache is another than at the last call, so that receipts of what it held are void."""
    mark, seen = cache_folder() / "identity", layout.STATE / "cache-identity"
    with suppress(OSError):
        if not mark.exists():
            write_text(mark, uuid.uuid4().hex)
        if not seen.exists() or seen.read_text() != mark.read_text():
            write_text(seen, mark.read_text())
            return True
    return False


def _void_receipts(project: Project) -> list[str]:
    """Downloads and builds to do again: all if the cache is gone, else failed ones that are still needed."""
    receipts = [job.output for job in project.jobs.values() if job.prepares]
    if not receipts or _cache_was_replaced():
        return receipts
    needed = {need for job in project.jobs.values() if not Path(job.output).exists() for need in job.needs}
    return [receipt for receipt in receipts if receipt in needed and failure_of(receipt)]


class Invocation:
    """`workflow` is the Snakefile's global of that name."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.to_retry: set[str] = set()
        self._lock: int | None = None
        self._started = False
        try:
            self.project = self._plan() if workflow.is_main_process else load_snapshot()
        except (InputError, Fault, OSError) as error:
            _stop(reason_for(error))

    def _plan(self) -> Project:
        settings = self.workflow.config_settings
        files = [*settings.configfiles, *json.loads(os.environ.pop(CONFIG_FILES_VARIABLE, "[]"))]
        project = plan_project(validate(read_config([Path(file) for file in files], settings.config)))
        if os.environ.pop(RETRY_VARIABLE, ""):
            self.to_retry = {output for output in project.jobs if failure_of(output)}
        if not self.workflow.output_settings.dryrun:
            self._discard([*self.to_retry, *_void_receipts(project)])
        return project

    def _discard(self, outputs: list[str]) -> None:
        for path in map(Path, outputs):
            if path.exists():
                self._take_lock()
                path.unlink()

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
            save_snapshot(self.project)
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
        failed = not workflow.output_settings.dryrun and any(workflow.dag.needrun_jobs())
        if workflow.output_settings.dryrun:
            lines = cost_lines(self.project, outputs, self.to_retry)
        elif failed:
            lines = error_lines() if self._started else []
        else:
            lines = finding_lines(self.project, outputs)
        if lines:
            print("", *lines, sep="\n", file=sys.stderr if failed else sys.stdout)
