"""After `kill -9` or a full disk, the same command finishes, repeats nothing and gives equal tables."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from perfatlas.core.tables import read_parquet
from tests.power.campaign.rig import is_running
from tests.workflow.projects import Project, all_studies, only, wait_until, write_matrix, write_trace

pytestmark = pytest.mark.system


def traces_project(folder):
    folder.mkdir(exist_ok=True)
    for distinct in (20, 50, 200, 800):
        write_trace(folder / "traces" / f"random-{distinct}.din", distinct)
    return Project(folder, only("locality", traces=["traces"], stability_repeats=2))


def kill_when(project, pattern):
    """Start a run, and kill it with all its children once a path matches `pattern`."""
    process = project.start("--cores", "1", stdout=subprocess.DEVNULL)
    wait_until(lambda: list(project.folder.glob(pattern)) or process.poll() is not None)
    assert process.poll() is None, f"the run ended before {pattern} appeared"
    for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGKILL)
    process.wait()
    for table in project.folder.glob("results/*/measurements/**/*.parquet"):
        read_parquet(table)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = traces_project(tmp_path_factory.mktemp("undisturbed"))
    project.run()
    assert project.tables()
    return project.tables()


def test_killed_in_every_stage(tmp_path, undisturbed):
    project = traces_project(tmp_path)
    kept = {}
    for stage in (
        "results/locality/measurements/traces/*/*.parquet",
        "results/locality/analysis/*/.tables.*/*.parquet",
        "results/locality/analysis/*/.figures.*/*.png",
        "results/logs/report.log",
    ):
        kill_when(project, stage)
        assert kept.items() <= project.measurements().items()
        kept = project.measurements()
    assert "Report: " in project.run()
    assert project.measurements() == kept
    assert project.tables() == undisturbed
    assert not list(project.folder.glob("results/**/*.partial"))


def test_killed_while_tracing_and_timing(tmp_path):
    project = all_studies(tmp_path)
    for stage in ("results/logs/locality/profiles/**/*.log", "results/logs/solver/timings/**/*.log"):
        kill_when(project, stage)
    kept = project.measurements()
    assert "1 failed, such as needs a file" in project.run()
    assert kept.items() <= project.measurements().items()


def test_a_second_run_in_the_same_folder_is_refused(tmp_path):
    project = traces_project(tmp_path)
    first = project.start()
    wait_until(lambda: (tmp_path / "results/runs").exists())
    first.send_signal(signal.SIGSTOP)
    try:
        assert "Another run is working in this folder" in project.run(succeeds=False)
    finally:
        first.send_signal(signal.SIGCONT)
    assert "Report: " in first.communicate(timeout=300)[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk(tmp_path, undisturbed):
    project = traces_project(tmp_path)
    results = tmp_path / "results"
    results.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", results], check=True)
    try:
        for size in ("4k", "28k", "200k"):
            subprocess.run(["mount", "-o", f"remount,size={size}", results], check=True)
            assert "The disk is full" in project.run(succeeds=False).strip().split("\n\n")[-1]
        subprocess.run(["mount", "-o", "remount,size=100m", results], check=True)
        assert "failed" not in project.run().strip().split("\n\n")[-1]
        assert project.tables() == undisturbed
    finally:
        subprocess.run(["umount", results], check=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_cache_disk_is_stored_as_no_failure(tmp_path):
    workloads = [{"name": "fft", "command": "fft 256", "sources": "bundled:fft"}]
    project = Project(tmp_path, only("locality", workloads=workloads) | {"cache_dir": "cache"})
    cache = tmp_path / "cache"
    cache.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", cache], check=True)
    try:
        assert "The disk is full" in project.run("locality", succeeds=False).strip().split("\n\n")[-1]
        assert project.measurements() == {}
        subprocess.run(["mount", "-o", "remount,size=2g", cache], check=True)
        assert "failed" not in project.run("locality").strip().split("\n\n")[-1]
    finally:
        subprocess.run(["umount", cache], check=True)


def test_killing_the_run_alone_ends_an_idle_traced_program(tmp_path):
    workloads = [{"name": "idle", "command": "sh -c 'touch started; sleep 600'"}]
    process = Project(tmp_path, only("locality", workloads=workloads)).start(stdout=subprocess.DEVNULL)
    wait_until((tmp_path / "started").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: not any(is_running(child.pid) for child in children), 30)


def test_an_interrupted_remeasuring_goes_on_where_it_stopped(tmp_path):
    project = traces_project(tmp_path)
    project.run()
    before = project.measurements()
    process = project.start("--remeasure", "--cores", "1", stdout=subprocess.DEVNULL)
    wait_until(lambda: list(tmp_path.glob("results/locality/measurements/traces/*/*.2.parquet")))
    process.terminate()
    process.wait()
    assert before.items() < project.measurements().items() and project.would_measure() == {}
    project.run("--remeasure")
    assert len(project.measurements()) == 2 * len(before)
    assert project.would_measure("--remeasure") == {"profile_trace": len(before)}


SLEEPING_CANDIDATE = """
import pathlib, subprocess, time
def solve(A, b):
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    pathlib.Path("started").touch()
    time.sleep(600)
"""


@pytest.mark.parametrize("victim", ["the run", "the job"])
@pytest.mark.parametrize("work", ["build", "candidate", "set-up line"])
def test_kill_9_leaves_no_process_behind(tmp_path, work, victim):
    waiting = f"sleep 600 & sleep 1; touch {tmp_path}/started; wait"
    workload = {"name": "w", "command": "a", "sources": "a.c", "build": waiting}
    (tmp_path / "a.c").write_text(f"/* {tmp_path} */")
    (tmp_path / "mine.py").write_text(SLEEPING_CANDIDATE)
    write_matrix(tmp_path / "a.mtx", 50)
    config = {
        "build": only("locality", workloads=[workload]),
        "candidate": only("solver", matrices=["a.mtx"], candidates=["mine:solve"], time_limit=600),
        "set-up line": only("locality", workloads=[{"name": "w", "command": "true", "setup": waiting}]),
    }[work]
    process = Project(tmp_path, config | {"attempts": 1}).start("--cores", "1", stdout=subprocess.DEVNULL)
    wait_until((tmp_path / "started").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    assert "sleep" in [child.name() for child in children]
    jobs = [child for child in children if any("/scripts/" in word for word in child.cmdline())]
    if victim == "the job" and jobs:  # a set-up line first runs while the run plans
        children = jobs[0].children(recursive=True)
        jobs[0].kill()
    else:
        process.kill()
    try:
        wait_until(lambda: not any(is_running(child.pid) for child in children), 30)
    finally:
        process.kill()
        process.wait()


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_after_a_full_disk_the_report_follows_the_new_data(tmp_path):
    project = traces_project(tmp_path)
    results = tmp_path / "results"
    results.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", results], check=True)
    try:
        project.run()
        write_trace(tmp_path / "traces" / "added.din", 33)
        shutil.rmtree(results / "logs")
        process = project.start("--cores", "1")
        wait_until(lambda: list(results.glob("logs/locality/plot/*.log")))
        with suppress(OSError), (results / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))
        printed = process.communicate(timeout=300)[0]
        assert process.returncode == 1 and "The disk is full" in printed and "Report: " not in printed
        (results / "filler").unlink()
        assert "Report: " in project.run()
        assert "added.din" in (results / "report/index.html").read_text()
    finally:
        subprocess.run(["umount", results], check=True)


@pytest.mark.parametrize(
    ("number", "stage"), [(signal.SIGTERM, "started"), (signal.SIGINT, "results/logs/locality/analyse/*.log")]
)
def test_a_signal_ends_the_running_job_with_one_line(tmp_path, number, stage):
    project = traces_project(tmp_path)
    if stage == "started":
        project.config["locality"]["workloads"] = [
            {"name": "idle", "command": "sh -c 'touch started; sleep 600'"}
        ]
    process = project.start(process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: list(tmp_path.glob(stage)))
    children = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # Ctrl-C reaches the group
    printed = process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number
    assert "Traceback" not in printed and "Stopped." in printed.splitlines()[-1]
    wait_until(lambda: not any(is_running(child.pid) for child in children), 30)
    assert not project.measurements("locality/measurements/profiles")
