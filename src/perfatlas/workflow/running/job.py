"""Runs one `Job`, and gives up on it after its last attempt.

Each attempt leaves a file before its work starts: a job that the kernel or the cluster kills cannot count
itself, and Snakemake's own count also rises when another job of the same group fails.
"""

import ctypes
import gc
import json
import os
import pkgutil
import shutil
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.plans import FAULT_KIND, Job
from perfatlas.core.errors import InputError, LastingFault
from perfatlas.core.files import atomic_file, jsonable
from perfatlas.workflow import layout
from perfatlas.workflow.running.causes import disk_is_full, note_error, reason_for
from perfatlas.workflow.stored import failure_of

KILLED = "killed before it finished: out of memory or run time, cancelled, or crashed"
# Imports and planning make many objects that all stay, so collecting garbage among them is in vain.
GARBAGE_THRESHOLD = 100_000
PR_SET_PDEATHSIG = 1
ATTEMPTS = layout.STATE / "attempts"


def request(job: Job, attempts: int, again: bool) -> str:
    """The argument that `main` takes. With `again`, the job runs even though its output exists."""
    return json.dumps(
        {"job": jsonable(asdict(replace(job, earlier=()))), "attempts": attempts, "again": again}
    )


def _write_fault(path: Path, name: str, reason: str) -> None:
    import pandas as pd  # slow to import, and few jobs get here

    from perfatlas.core.tables import TableFormat

    print(f"Going on without {name}: {reason}", file=sys.stderr)
    row = {"name": name, "status": FAULT_KIND, "reason": reason}
    TableFormat(FAULT_KIND).write(path, pd.DataFrame([row]), failed=reason)


def _replaceable(job: Job) -> bool:
    """A fault is no replacement for an outcome, which may hold readings."""
    return not Path(job.output).exists() or bool(failure_of(job.output, faults_only=True))


def _give_up(job: Job, reason: str) -> None:
    if _replaceable(job):
        _write_fault(Path(job.output), job.name, reason)


def _rig_fault(job: Job) -> Path:
    return ATTEMPTS / f"rig-{digest(job.rig or job.device or job.output)}.parquet"


def _share_rig_fault(job: Job) -> None:
    if _replaceable(job):
        with atomic_file(Path(job.output)) as partial:
            shutil.copyfile(_rig_fault(job), partial)


def _attempt(job: Job, attempts: int, ledger: Path) -> bool:
    """Whether the job is over, for better or worse. `ledger` has a file for each attempt, with its cause."""
    count = len(list(ledger.iterdir())) + 1
    if count > attempts:
        _give_up(job, (ledger / str(count - 1)).read_text(encoding="utf-8") or KILLED)
        return True
    mark = ledger / str(count)
    mark.touch()
    try:
        pkgutil.resolve_name(job.function)(Path(job.output), **job.arguments)
    except Exception as error:
        if disk_is_full(error):  # this attempt is not the job's own failure, and going on is no use
            mark.unlink()
            raise
        reason = reason_for(error)
        if isinstance(error, LastingFault):
            _write_fault(_rig_fault(job), job.rig or job.device or job.name, reason)
            _share_rig_fault(job)
        elif count < attempts and not isinstance(error, InputError):
            mark.write_text(reason, encoding="utf-8", errors="backslashreplace")
            print(f"Attempt {count} of {attempts} failed: {reason}", file=sys.stderr)
            return False
        else:
            _give_up(job, reason)
    return True


def _work(job: Job, attempts: int, again: bool) -> bool:
    ledger = ATTEMPTS / digest(job.output)
    over = ledger.with_suffix(".over")
    # An output may have been written by a run that ended before Snakemake took note.
    if not Path(job.output).exists() or (again and not over.exists()):
        ledger.mkdir(parents=True, exist_ok=True)
        if _rig_fault(job).exists():
            _share_rig_fault(job)
        elif reason := next(filter(None, (failure_of(need, faults_only=True) for need in job.needs)), None):
            _give_up(job, reason)
        elif not _attempt(job, attempts, ledger):
            return False
        over.touch()
    os.utime(job.output)
    return True


def run(job: Job, attempts: int, again: bool = False) -> int:
    """The exit status: 0 once the job's output stands."""
    try:
        return 0 if _work(job, attempts, again) else 1
    except Exception as error:
        note_error(reason_for(error))
        return 1


def end_with_snakemake() -> None:
    """Even after `kill -9`, no job may go on beside the next run. Snakemake is the job's parent."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def main(argument: str) -> int:
    end_with_snakemake()
    gc.set_threshold(GARBAGE_THRESHOLD)
    asked = json.loads(argument)
    job = Job(**asked["job"])
    if "SLURM_JOB_ID" in os.environ:  # srun does not take this from its allocation
        os.environ.setdefault("SRUN_CPUS_PER_TASK", str(job.threads))
    try:
        status = run(job, asked["attempts"], asked["again"])
    except KeyboardInterrupt:
        return 1
    gc.freeze()
    return status
