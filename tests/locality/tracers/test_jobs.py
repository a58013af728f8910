import errno
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from perfatlas.core.caching.plans import Earlier
from perfatlas.core.errors import InputError
from perfatlas.core.fetching.environments import ensure_environment
from perfatlas.core.files import write_text
from perfatlas.core.metadata import read_metadata
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.request import Request
from perfatlas.locality.engine.store import read_profile, write_profile
from perfatlas.locality.study.measuring.jobs import build_tracer, trace_job, trace_workload
from perfatlas.workloads.table import read_workloads
from perfatlas.workloads.workload import Workload

SETTINGS = {"tracer": "valgrind", "pin_root": None, "line_size": 1, "max_seconds": 60, "max_accesses": None}


def test_only_what_changes_the_profile_changes_the_job(subject):
    def job(size="9", **changes):
        return trace_job(Workload(name="w", command=[str(subject), "sweep", size]), **SETTINGS | changes)

    assert job() == job(line_size=64) == job(pin_root="unused")
    others = [job("8"), job(line_size=128), job(max_accesses=5), job(max_seconds=61)]
    others += [job(request=Request(by=("line",))), job(request=Request(sample=0.1))]
    columns = {"function": "sweep", "markers": True, "skip": 5, "sample": 0.2, "statuses": "1, 2"}
    for name, value in columns.items():
        workload = Workload(name="w", command=[str(subject), "sweep", "9"], **{f"trace_{name}": value})
        others.append(trace_job(workload, **SETTINGS))
    assert len({job().output, *(other.output for other in others)}) == 12
    assert job(request=Request(seed=3)) == job()


def test_columns_of_a_table_reach_the_tracer(subject, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = f"part,'{subject}' sweep 5000,sweep,,no\nfails,'{subject}' fail,,3 4,"
    Path("runs.csv").write_text(f"name,command,trace_function,trace_statuses,trace_markers\n{rows}\n")
    part, fails = (run_job(trace_job(workload, **SETTINGS)) for workload in read_workloads(Path("runs.csv")))
    assert part.accesses == pytest.approx(3 * 5000, abs=3) and part.details["region"] == "inside sweep"
    assert fails.status == "ok"


def run_job(job):
    trace_workload(Path(job.output), **job.arguments)
    return read_profile(Path(job.output))


@pytest.mark.parametrize("script", ["./prog sweep 1 || true", "d=.; exec $d/prog sweep 1"])
def test_change_in_a_wrapped_program_is_noticed(subject, tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    program, workload = Path(shutil.copy2(subject, "prog")), Workload(name="w", command=["sh", "-c", script])
    first = trace_job(workload, **SETTINGS)
    if "$" in script:  # only a run can tell what this one starts
        run_job(first)
    assert trace_job(workload, **SETTINGS).output == first.output
    program.write_bytes(subject.read_bytes() + b"rebuilt")
    assert trace_job(workload, **SETTINGS).output != first.output
    program.write_bytes(subject.read_bytes())
    assert trace_job(workload, **SETTINGS).output == first.output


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
    ("launcher", "command", "tasks"),
    [
        ("", "true -n 5", 1),
        ("srun -n 2", "true -n 5", 2),
        ("srun --ntasks=3 -c 8", "true", 3),
        ("srun -N2 --ntasks-per-node 4", "true", 8),
        ("/opt/bin/mpiexec.hydra -np {threads}", "true", 6),
        ("srun", "true", 1),
    ],
)
def test_job_asks_for_its_threads_and_ranks(launcher, command, tasks):
    job = trace_job(Workload(name="w", command=command, launcher=launcher, threads=6), **SETTINGS)
    assert (job.threads, job.tasks) == (6, tasks)


@pytest.mark.parametrize(("limit", "is_stated"), [(77.5, True), (1234.5, False), (5400, False)])
def test_another_time_limit_traces_again_only_what_it_cut(tmp_path, monkeypatch, limit, is_stated):
    monkeypatch.chdir(tmp_path)
    write_text(Path("results/runs/first/config.yaml"), "locality:\n  max_seconds: 1234.5\n")
    workload, details = Workload(name="w", command="true"), {"max_seconds": limit} if is_stated else {}
    stored = trace_job(workload, **SETTINGS | {"max_seconds": limit}).output

    def is_kept(workload=workload, **fields):
        write_profile(Path(stored), Profile({}, details=details, **fields))
        return Earlier(stored) in trace_job(workload, **SETTINGS | {"max_seconds": 9999}).earlier

    assert is_kept() and is_kept(cut="the limit of 5 accesses was reached.")
    assert not is_kept(cut="the time limit of 9 s was reached.")
    assert not is_kept(failure="it hung: at the time limit, no accesses had arrived")
    assert not is_kept(Workload(name="w", command="true changed"))


@pytest.mark.parametrize("fields", [{"sources": "bundled:fft", "build": "cc -E fft.c -o /dev/full"}, {}])
def test_full_disk_is_a_fault_and_is_not_remembered(tmp_path, fields):
    workload = Workload(name="w", command="cp /proc/version /dev/full", **fields).model_dump(mode="json")
    with pytest.raises(OSError, match="No space") as raised:
        trace_workload(tmp_path / "out.parquet", workload, **SETTINGS)
    assert raised.value.errno == errno.ENOSPC and not (tmp_path / "out.parquet").exists()


def test_full_disk_while_building_the_tracer_is_a_fault(tmp_path, monkeypatch):
    valgrind_prefix = "/usr" if Path("/usr/include/valgrind").is_dir() else ensure_environment("valgrind")
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path))
    monkeypatch.setenv("PERFATLAS_VALGRIND", str(valgrind_prefix))
    monkeypatch.setenv("CC", "sh -c 'cp /proc/version /dev/full'")
    with pytest.raises(OSError, match="No space"):
        build_tracer(tmp_path / "out.parquet", "valgrind", None)


@pytest.mark.parametrize(
    ("number", "work"),
    [(signal.SIGTERM, "echo >&3; exec sleep 600"), (signal.SIGKILL, "setsid sh -c 'echo >&3; read _ <idle'")],
)
def test_ending_the_job_ends_the_program_and_writes_nothing(tmp_path, number, work):
    os.mkfifo(tmp_path / "alive")
    os.mkfifo(tmp_path / "idle")
    workload = Workload(name="w", command=["sh", "-c", f"exec 3>alive; {work} >/dev/null"])
    call = f"trace_workload(Path('out.parquet'), {workload.model_dump(mode='json')!r}, **{SETTINGS!r})"
    code = f"from perfatlas.locality.study.measuring.jobs import *; {call}"
    scratch = os.environ | {"PERFATLAS_SCRATCH": str(tmp_path)}
    job = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=scratch)
    with job, (tmp_path / "alive").open() as alive:
        alive.readline()
        job.send_signal(number)
        assert select.select([alive], [], [], 60)[0], "the program still holds its pipe"
    assert job.returncode and not (tmp_path / "out.parquet").exists()
