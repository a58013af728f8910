"""One call of Snakemake: loading the project, and guarding it while jobs run."""

import atexit
import difflib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn

from perfatlas.core.errors import Fault, InputError
from perfatlas.core.files import PARTIAL_SUFFIX
from perfatlas.core.locks import locked
from perfatlas.workflow import hooks, layout, stored
from perfatlas.workflow.config.files import RawConfig, read_config
from perfatlas.workflow.config.settings import WorkflowSettings
from perfatlas.workflow.config.whole import validate
from perfatlas.workflow.project import Project, load_snapshot, plan_project, save_snapshot
from perfatlas.workflow.provenance import record_run
from perfatlas.workflow.running.causes import ERRORS, reason_for
from perfatlas.workflow.running.job import ATTEMPTS
from perfatlas.workflow.studies import STUDIES
from perfatlas.workflow.terminal import closing
from perfatlas.workflow.terminal.progress import Display

# Set by `perfatlas run`, which keeps config files from Snakemake's own, less forgiving, reader.
CONFIG_FILES_VARIABLE = "PERFATLAS_CONFIG_FILES"
RETRY_VARIABLE = "PERFATLAS_RETRY_FAILED"
REFRESH_VARIABLE = "PERFATLAS_REFRESH"
PROGRESS_VARIABLE = "PERFATLAS_PROGRESS"
BAD_INPUT_STATUS = 2
FAILED_STATUS = 1
TYPO_LIKENESS = 0.85


def _exit(status: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Snakemake would wrap any exception, SystemExit too, in lines of its own


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, Fault, OSError) as error:
        print(f"perfatlas: {reason_for(error)}", file=sys.stderr)
        _exit(BAD_INPUT_STATUS)


def _raw_config(workflow: Any, config: Mapping[str, Any]) -> RawConfig:
    if not hooks.is_imported(workflow):
        settings = workflow.config_settings
        files = [*settings.configfiles, *json.loads(os.environ.pop(CONFIG_FILES_VARIABLE, "[]"))]
        return read_config([Path(file) for file in files], settings.config)
    raw = RawConfig() if config or workflow.modifier.skip_configfile else read_config()
    raw.merge(config, {(): "the Snakefile's config"})
    # The importer's own keys may stand beside ours. One that looks like a slip of ours stays, to be refused.
    ours = [*WorkflowSettings.model_fields, *STUDIES]
    raw.values = {
        k: v for k, v in raw.values.items() if difflib.get_close_matches(str(k), ours, 1, TYPO_LIKENESS)
    }
    return raw


class Invocation:
    """`workflow` and `config` are the Snakefile's globals of those names."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        self.again: set[str] = set()
        """Outputs that exist, and are made again if the targets need them."""
        self.damaged: list[str] = []
        self._retry_failed = bool(os.environ.pop(RETRY_VARIABLE, ""))
        self._refresh = bool(os.environ.pop(REFRESH_VARIABLE, ""))
        self._display: Display | None = None
        if os.environ.pop(PROGRESS_VARIABLE, ""):
            self._display = Display()
            hooks.filter_terminal(workflow, self._display)
        self._held = ExitStack()
        self._locked = self._started = False
        with _one_message():
            self.project = self._plan(config) if workflow.is_main_process else load_snapshot()
        if workflow.is_main_process:
            hooks.attach(workflow, self.project.jobs, self._forced, self._start)
            atexit.register(self._conclude)

    @classmethod
    def of(cls, workflow: Any, config: Mapping[str, Any]) -> "Invocation":
        """Snakemake reads a module again for each `use rule`, and all of those share one invocation."""
        if not hasattr(workflow, "perfatlas"):
            workflow.perfatlas = cls(workflow, config)
        return workflow.perfatlas

    def _plan(self, config: Mapping[str, Any]) -> Project:
        if self.workflow.modifier.modify_path(layout.REPORT) != layout.REPORT:
            raise InputError(
                "The module writes under results/, and takes no `prefix`. Use `workdir:` instead."
            )
        project = plan_project(
            validate(_raw_config(self.workflow, config)), self._refresh, self._retry_failed
        )
        earlier = [old.output for job in project.jobs.values() for old in job.earlier]
        self.damaged = list(filter(stored.is_damaged, dict.fromkeys([*project.jobs, *earlier])))
        # A refresh that failed left the older measurement in use, and is tried again by the next one.
        repeats = [
            job.output
            for job in project.jobs.values()
            if self._retry_failed
            or (self._refresh and any(stored.is_whole(old.output) for old in job.earlier))
        ]
        self.again = {*self.damaged, *filter(stored.failure_of, repeats)}
        # A download or build is cheap, so one that failed is tried again whenever something waits for it.
        waiting = [
            job for job in project.jobs.values() if job.output in self.again or not Path(job.output).exists()
        ]
        wanted = {need for job in waiting for need in job.needs}
        wanted |= {output for analysis in project.all_analyses for output in analysis.downloads}
        self.again |= set(filter(stored.failure_of, wanted))
        return project

    @property
    def _dry(self) -> bool:
        return self.workflow.dryrun or self.workflow.touch

    def _forced(self) -> set[str]:
        receipts = [Path(job.output) for job in self.project.jobs.values() if job.prepares]
        with _one_message():
            for output in [] if self._dry else self.damaged:
                self._take_lock()
                stored.set_aside(output)
            if receipts and not self._dry and stored.cache_was_replaced():
                for receipt in filter(Path.exists, receipts):
                    self._take_lock()
                    receipt.unlink()
        return self.again

    def _take_lock(self) -> None:
        try:
            if not self._locked:
                self._held.enter_context(locked(layout.STATE / "lock", wait=False))
                self._locked = True
        except BlockingIOError:
            raise InputError("Another run is working in this folder. Wait for it, or stop it.") from None

    def _start(self) -> None:
        to_make = {str(output) for job in self.workflow.dag.needrun_jobs() for output in job.output}
        if self._dry or not any(self.workflow.dag.needrun_jobs()):
            return
        with _one_message():
            measured = (
                job for job in self.project.jobs.values() if job.output in to_make and not job.prepares
            )
            for study in {job.study for job in measured}:
                stored.check_extensions(study)
            self._take_lock()
            for folder in (ATTEMPTS, ERRORS):
                shutil.rmtree(folder, ignore_errors=True)
            for leftover in list(Path("results").rglob(f".*{PARTIAL_SUFFIX}")):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
            save_snapshot(self.project)
            record_run(self.project)
        self._started = True
        if self._display:
            dag = self.workflow.dag
            self._display.start(
                (job for level in dag.toposorted() for job in level if dag.needrun(job)), self._has_failed
            )

    def _has_failed(self, job: Any) -> bool:
        return any(
            stored.failure_of(output) for output in map(str, job.output) if output in self.project.jobs
        )

    def _conclude(self) -> None:
        """At exit, so that these lines come after all of Snakemake's."""
        workflow = self.workflow
        if workflow.execution_settings is None or workflow.dag is None:
            return
        if self._display:
            self._display.stop()
        outputs = {str(output) for job in workflow.dag.jobs for output in job.output}
        lines, problems = closing.damage_lines(self.damaged), []
        if hooks.stopped_by:
            problems = [f"perfatlas: Stopped. {closing.RESUMING}"]
        elif workflow.dryrun:
            lines += closing.cost_lines(self.project, outputs, self.again)
        elif self._started or not any(workflow.dag.needrun_jobs()):
            unmade = {str(output) for job in workflow.dag.needrun_jobs() for output in job.output}
            lines += closing.finding_lines(self.project, {o for o in outputs - unmade if Path(o).exists()})
            problems = closing.lost_study_lines(self.project, outputs)
            problems += (
                closing.error_lines(bool(problems), self._display.errors if self._display else [])
                if any(workflow.dag.needrun_jobs())
                else []
            )
        if lines:
            print("", *lines, sep="\n", flush=True)
        if problems:
            print(*([] if lines else [""]), *problems, sep="\n", file=sys.stderr)
            _exit(128 + hooks.stopped_by[0] if hooks.stopped_by else FAILED_STATUS)
