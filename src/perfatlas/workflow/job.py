"""Runs one `Job`, as `python -m perfatlas.workflow.job REQUEST`, and gives up on it after its last attempt.

Attempts are counted in a file, written before the work starts: a job that the kernel or the cluster kills
cannot count itself, and Snakemake's own count also rises when another job of the same group fails.
"""

import errno
import gc
import json
import pkgutil
import sys
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from perfatlas.core.digests import digest
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.files import jsonable, write_text
from perfatlas.core.plans import FAULT_KIND, Job
from perfatlas.workflow import layout

KILLED = "killed before it finished: out of memory or run time, cancelled, or crashed"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Imports and planning make many objects that all stay, so collecting garbage among them is in vain.
GARBAGE_THRESHOLD = 100_000
ATTEMPTS = layout.STATE / "attempts"


def request(job: Job, attempts: int) -> str:
    """The argument that `main` takes."""
    return json.dumps({"job": jsonable(asdict(job)), "attempts": attempts})


def disk_is_full(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            return True
        error = error.__cause__ or error.__context__
    return False


def reason_for(error: Exception) -> str:
    """One line for the user. What is no bad input and no fault is a bug, and its traceback is printed."""
    if disk_is_full(error):
        return f"The disk is full ({error}). Free some space, and run the same command again."
    if isinstance(error, InputError | Fault | OSError):
        return str(error)
    traceback.print_exception(error)
    return "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"


def _give_up(job: Job, reason: str) -> None:
    import pandas as pd  # slow to import, and few jobs get here

    from perfatlas.core.tables import TableFormat

    print(f"Going on without {job.name}: {reason}", file=sys.stderr)
    row = {"name": job.name, "status": FAULT_KIND, "reason": reason}
    TableFormat(FAULT_KIND).write(Path(job.output), pd.DataFrame([row]), failed=reason)


def failure_of(output: str, faults_only: bool = False) -> str | None:
    """Why the job with this output failed, if it has run and did."""
    if not Path(output).exists():
        return None
    from perfatlas.core.metadata import read_metadata  # Arrow is slow to import, and planning needs none

    metadata = read_metadata(Path(output))
    return None if faults_only and metadata.get("kind") != FAULT_KIND else metadata.get("failed")


def _attempt(job: Job, attempts: int) -> int:
    ledger = ATTEMPTS / f"{digest(job.output)}.json"
    past: dict[str, Any] = json.loads(ledger.read_text()) if ledger.exists() else {"count": 0}
    if past["count"] >= attempts:
        _give_up(job, past["reason"])
        return 0
    count = past["count"] + 1
    write_text(ledger, json.dumps({"count": count, "reason": KILLED}))
    try:
        pkgutil.resolve_name(job.function)(Path(job.output), **job.arguments)
    except Exception as error:
        if disk_is_full(error):  # going on is no use: nothing else can be written either
            ledger.unlink()
            raise
        reason = reason_for(error)
        if count < attempts and not isinstance(error, InputError):
            write_text(ledger, json.dumps({"count": count, "reason": reason}))
            print(f"Attempt {count} of {attempts} failed: {reason}", file=sys.stderr)
            return 1
        _give_up(job, reason)
    return 0


def run(job: Job, attempts: int) -> int:
    """The exit status: 0 once the job's output exists."""
    if Path(job.output).exists():  # written whole by a run that ended before Snakemake took note
        Path(job.output).touch()
        return 0
    try:
        if reason := next(filter(None, (failure_of(need, faults_only=True) for need in job.needs)), None):
            _give_up(job, reason)
            return 0
        return _attempt(job, attempts)
    except Exception as error:
        print(reason_for(error), file=sys.stderr)
        return 1


def main(argument: str) -> int:
    asked = json.loads(argument)
    return run(Job(**asked["job"]), asked["attempts"])


if __name__ == "__main__":
    gc.set_threshold(GARBAGE_THRESHOLD)
    status = main(sys.argv[1])
    gc.freeze()
    sys.exit(status)
