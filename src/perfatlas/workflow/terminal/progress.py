"""What `perfatlas run` shows in place of Snakemake's own lines, which stay in Snakemake's log."""

import logging
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

NOTHING_TO_DO = "Nothing to be done"
# Without a terminal, a stage gets a line when it ends, and this often until then.
LINE_SECONDS = 600
# Snakemake's errors that only say that a job failed. The job itself has noted why.
WITHOUT_CAUSE = re.compile(
    "CalledProcessError|Exiting because a job|At least one job did not|Error in (rule|group)|SLURM-job"
)


def stage_of(job: Any) -> str:
    """The words of a rule's message before its first wildcard, such as "Timing solvers"."""
    words = re.split(r"[{(:]", job.rule.message or job.rule.name)[0].strip()
    return re.sub(" (on|of)$", "", words)


class Display(logging.Filter):
    """A filter for Snakemake's terminal handler. Until jobs start, it lets warnings and errors through."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        """Snakemake's own, such as a submission that the cluster refused."""
        self._jobs: dict[int, Any] | None = None
        self._has_failed: Callable[[Any], bool] = lambda _: False
        self._failed: Counter[str] = Counter()
        self._stages: dict[str, TaskID] = {}
        self._last_line = time.monotonic()
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bars = Progress(
            *columns, "{task.fields[note]}", console=Console(stderr=True), disable=not sys.stderr.isatty()
        )

    def start(self, jobs: Iterable[Any], has_failed: Callable[[Any], bool]) -> None:
        """`jobs` are in an order in which they could run."""
        self._jobs = {job.jobid: job for job in jobs if not job.rule.norun}
        self._has_failed = has_failed
        for stage, total in Counter(map(stage_of, self._jobs.values())).items():
            self._stages[stage] = self._bars.add_task(stage, start=False, total=total, note="")
        self._bars.start()

    def stop(self) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def filter(self, record: logging.LogRecord) -> bool:
        text = str(record.msg)
        if self._jobs is None:
            return record.levelno >= logging.WARNING or text.startswith(NOTHING_TO_DO)
        event = str(getattr(record, "event", ""))
        if event == "job_info" and (job := self._jobs.get(getattr(record, "jobid", -1))):
            self._bars.start_task(self._stages[stage_of(job)])
        elif event == "job_finished" and (job := self._jobs.get(getattr(record, "job_id", -1))):
            self._advance(job)
        elif record.levelno >= logging.ERROR and not WITHOUT_CAUSE.search(text) and text not in self.errors:
            self.errors.append(text)
        return False

    def _advance(self, job: Any) -> None:
        stage = stage_of(job)
        self._failed[stage] += self._has_failed(job)
        note = f"{self._failed[stage]} failed" if self._failed[stage] else ""
        self._bars.update(self._stages[stage], advance=1, note=note)
        task = self._bars.tasks[self._stages[stage]]
        if self._bars.disable and (
            task.completed == task.total or time.monotonic() > self._last_line + LINE_SECONDS
        ):
            self._last_line = time.monotonic()
            print(
                f"{stage}: {task.completed} of {task.total}{note and ', '}{note}", file=sys.stderr, flush=True
            )
