import errno
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from perfatlas.core.errors import InputChanged, InputError
from perfatlas.core.fetching.environments import ensure_environment
from perfatlas.core.metadata import read_metadata
from perfatlas.core.study.plans import Plan
from perfatlas.locality.engine.request import Request
from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.study.measuring.jobs import build_tracer
from perfatlas.locality.study.measuring.tracing import TracingPlanner
from perfatlas.workloads.table import read_workloads
from perfatlas.workloads.workload import Workload
from tests.jobs import SCRIPTS, pending, run_job, run_pending, settled

SETTINGS = {"tracer": "valgrind", "pin_root": None, "line_size": 1, "max_seconds": 60, "max_accesses": None}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(workload, **changes):
    return Plan(tuple(TracingPlanner(**SETTINGS | changes).jobs([workload])))


def trace_job(workload, **changes):
    return planned(workload, **changes).jobs[-1]


def traced(workload, **changes):
    return read_profile(Path(run_pending(planned(workload, **changes)).jobs[-1].output))


def test_only_what_changes_the_profile_changes_the_job(subject):
    def job(size="9", **changes):
        return trace_job(Workload(name="w", command=[str(subject), "sweep", size]), **changes)

    assert job() == job(line_size=64) == job(pin_root="unused")
    others = [job("8"), job(line_size=128), job(max_accesses=5)]
    others += [job(request=Request(by=("line",))), job(request=Request(sample=0.1))]
    columns = {"function": "sweep", "markers": True, "skip": 5, "sample": 0.2, "statuses": "1, 2"}
    for name, value in columns.items():
        workload = Workload(name="w", command=[str(subject), "sweep", "9"], **{f"trace_{name}": value})
        others.append(trace_job(workload))
    assert len({job().output, *(other.output for other in others)}) == 11
    assert job(request=Request(seed=3)) == job()
    assert job(max_seconds=61).output == job().output


def test_columns_of_a_table_reach_the_tracer(subject):
    rows = f"part,'{subject}' sweep 5000,sweep,,no\nfails,'{subject}' fail,,3 4,"
    Path("runs.csv").write_text(f"name,command,trace_function,trace_statuses,trace_markers\n{rows}\n")
    part, fails = map(traced, read_workloads(Path("runs.csv")))
    assert part.accesses == pytest.approx(3 * 5000, abs=3) and part.details["region"] == "inside sweep"
    assert fails.status == "ok"


@pytest.mark.parametrize("script", ["./prog sweep 1 || true", "d=.; exec $d/prog sweep 1"])
def test_change_in_a_wrapped_program_is_noticed(subject, script):
    program, workload = Path(shutil.copy2(subject, "prog")), Workload(name="w", command=["sh", "-c", script])
    traced(workload)
    assert pending(planned(workload)) == []
    program.write_bytes(subject.read_bytes() + b"rebuilt")
    assert pending(planned(workload)) == ["w"]
    program.write_bytes(subject.read_bytes())
    assert pending(planned(workload)) == []


def test_job_stores_a_profile_or_the_cause_of_failure(subject, reuses_at):
    sweep = Workload(name="w", command=[str(subject), "sweep", "40000"], program="sweep", size=4)
    profile = traced(sweep, line_size=4096)
    assert sorted(profile.histograms) == [1, 64, 4096] and reuses_at(profile, 39_999) == 80_000
    assert (profile.details["name"], profile.details["program"], profile.details["size"]) == ("w", "sweep", 4)
    output = run_job(trace_job(Workload(name="w", command=[str(subject), "fail"])))
    assert "status 3" in read_profile(output).failure
    assert "status 3" in read_metadata(output)["failed"]


def test_nothing_is_stored_of_a_program_that_has_gone_since_planning(subject):
    job = trace_job(Workload(name="w", command=[shutil.copy2(subject, "./prog"), "sweep", "1"]))
    Path("prog").unlink()
    with pytest.raises(InputChanged, match="prog has gone"):
        run_job(job)
    assert not Path(job.output).exists()


def test_a_path_that_another_variant_has_reserved_is_no_stored_profile():
    first = settled(planned(Workload(name="w", command="true"))).jobs[-1]
    assert trace_job(Workload(name="w", command="true again")).output != first.output


def test_stock_pinatrace_refuses_threads(subject):
    with pytest.raises(InputError, match="cannot tell threads"):
        trace_job(Workload(name="w", command=[str(subject)], threads=2), tracer="pinatrace")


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
    job = trace_job(Workload(name="w", command=command, launcher=launcher, threads=6))
    assert (job.threads, job.tasks) == (6, tasks)


def test_another_time_limit_traces_again_only_what_it_cut(subject):
    whole = Workload(name="whole", command=[str(subject), "sweep", "1"])
    endless = Workload(name="endless", command="sleep 600")
    traced(whole)
    traced(endless, max_seconds=0.5)
    assert pending(planned(whole, max_seconds=9999)) == pending(planned(endless, max_seconds=0.5)) == []
    assert pending(planned(endless, max_seconds=9999)) == ["endless"]


@pytest.mark.parametrize("fields", [{"sources": "bundled:fft", "build": "cc -E fft.c -o /dev/full"}, {}])
def test_full_disk_is_a_fault_and_is_not_remembered(fields):
    workload = Workload(name="w", command="cp /proc/version /dev/full", **fields)
    with pytest.raises(OSError, match="No space") as raised:
        traced(workload)
    assert raised.value.errno == errno.ENOSPC
    assert [path.parent.name for path in Path("results").rglob("*.parquet")] == ["tracers"]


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
    plan = trace_job(workload)
    script = SCRIPTS / "locality/trace_workload.py"
    options = ["--output=out.parquet", f"--settings={json.dumps(plan.arguments)}"]
    options += ["--environment", *plan.files["environment"]]
    scratch = os.environ | {"PERFATLAS_SCRATCH": str(tmp_path)}
    job = subprocess.Popen([sys.executable, script, *options], cwd=tmp_path, env=scratch)
    with job, (tmp_path / "alive").open() as alive:
        alive.readline()
        job.send_signal(number)
        assert select.select([alive], [], [], 60)[0], "the program still holds its pipe"
    assert job.returncode and not (tmp_path / "out.parquet").exists()
