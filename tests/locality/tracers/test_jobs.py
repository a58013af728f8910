import os
import select
import signal
import subprocess
import sys

import pytest

from perfatlas.core.errors import InputError
from perfatlas.core.tables import read_metadata
from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.jobs import trace_job, trace_workload
from perfatlas.workloads.workload import Workload

SETTINGS = {"tracer": "valgrind", "pin_root": None, "line_size": 1, "max_seconds": 60, "max_accesses": None}


def test_only_what_changes_the_profile_changes_the_job(subject):
    def job(size="9", **changes):
        return trace_job(Workload(name="w", command=[str(subject), "sweep", size]), **SETTINGS | changes)

    assert job() == job(line_size=64) == job(pin_root="unused")
    others = [job("8"), job(line_size=128), job(max_accesses=5), job(max_seconds=61)]
    assert len({job().output, *(other.output for other in others)}) == 5


def test_job_stores_a_profile_or_the_cause_of_failure(subject, tmp_path, reuses_at):
    def run(*command, **fields):
        workload = Workload(name="w", command=[*map(str, command)], **fields).model_dump(mode="json")
        trace_workload(tmp_path / "out.parquet", workload, **SETTINGS | {"line_size": 4096})
        return read_profile(tmp_path / "out.parquet")

    profile = run(subject, "sweep", 40_000, program="sweep", size=4)
    assert sorted(profile.histograms) == [1, 64, 4096] and reuses_at(profile, 39_999) == 80_000
    assert (profile.details["name"], profile.details["program"], profile.details["size"]) == ("w", "sweep", 4)
    assert "no program" in run(tmp_path / "gone").failure
    assert "status 3" in run(subject, "fail").failure
    assert "status 3" in read_metadata(tmp_path / "out.parquet")["failed"]


def test_stock_pinatrace_refuses_threads(subject):
    with pytest.raises(InputError, match="cannot tell threads"):
        trace_job(Workload(name="w", command=[str(subject)], threads=2), **SETTINGS | {"tracer": "pinatrace"})


@pytest.mark.parametrize(
    ("number", "work"), [(signal.SIGTERM, "exec sleep 600"), (signal.SIGKILL, "exec yes")]
)
def test_ending_the_job_ends_the_program_and_writes_nothing(tmp_path, number, work):
    os.mkfifo(tmp_path / "alive")
    workload = Workload(name="w", command=["sh", "-c", f"exec 3>alive; echo >&3; {work} >/dev/null"])
    call = f"trace_workload(Path('out.parquet'), {workload.model_dump(mode='json')!r}, **{SETTINGS!r})"
    code = f"from perfatlas.locality.jobs import *; {call}"
    scratch = os.environ | {"PERFATLAS_SCRATCH": str(tmp_path)}
    job = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=scratch)
    with job, (tmp_path / "alive").open() as alive:
        alive.readline()
        job.send_signal(number)
        assert select.select([alive], [], [], 60)[0], "the program still holds its pipe"
    assert job.returncode and not (tmp_path / "out.parquet").exists()
