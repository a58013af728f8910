"""The workflow under the profiles `pbs`, `sge` and `pjsub`, on a stand-in scheduler."""

import os
import signal

import pytest

from perfatlas.core.folders import workflow_folder
from perfatlas.locality.engine.store import read_profile
from tests.workflow.projects import (
    ODD_NAME,
    Project,
    importer,
    only,
    snakemake,
    wait_until,
    write_matrix,
    write_trace,
)
from tests.workflow.stand_in_scheduler import StandIn

pytestmark = pytest.mark.system

QUICK_CHECKS = ("--seconds-between-status-checks", "1")
# Fails if another one runs beside it.
RUNS_ALONE = "sh -c 'test $SIZE = 5 && mkdir {busy} && sleep 3 && rmdir {busy}'"
WAITS_ONCE = "sh -c 'test -e started || { touch started; sleep 300; }'"


@pytest.fixture
def scheduler(request, tmp_path_factory, monkeypatch):
    stand_in = StandIn(tmp_path_factory.mktemp("scheduler"), request.param)
    monkeypatch.setenv("PATH", stand_in.install()["PATH"])
    yield stand_in
    stand_in.cancel(*(job["number"] for job in stand_in.jobs()))


def named(scheduler, name):
    return [job["options"] for job in scheduler.jobs() if f"-N {name}" in job["options"]]


@pytest.mark.parametrize("scheduler", ["pbs"], indirect=True)
def test_the_workflow_survives_a_killed_job(scheduler, tmp_path):
    folder = tmp_path / "a project's folder"
    folder.mkdir()
    write_matrix(folder / "matrices/band.mtx", 40)
    alone = RUNS_ALONE.format(busy=tmp_path / "busy")
    workloads = [{"name": name, "command": f"{alone} {index}"} for index, name in enumerate([ODD_NAME, "b"])]
    workloads.append({"name": "waits", "command": WAITS_ONCE, "max_seconds": 3600})
    config = only("locality", workloads=workloads, max_seconds=240, stability_repeats=2)
    config["solver"] = {"matrices": ["matrices"], "repeats": 1, "cnn_steps": 2, "folds": 2}
    config["cluster"] = {"account": ODD_NAME, "partition": "work", "node_type": "cpu=rome"}
    project = Project(folder, config, environment={"SIZE": "5"})

    process = project.start("--profile", "pbs", *QUICK_CHECKS)
    wait_until(lambda: (folder / "started").exists() or process.poll() is not None, 600)
    scheduler.cancel(*(job["number"] for job in scheduler.jobs() if "-N trace_workload" in job["options"]))
    printed = process.communicate(timeout=900)[0]

    assert process.returncode == 0 and "Report: " in printed, printed + project.logs()
    profiles = [read_profile(folder / path) for path in project.measurements("*/measurements/profiles")]
    assert [profile.failure for profile in profiles] == [""] * 3
    assert all({f"-A {ODD_NAME}", "-q work"} <= set(job["options"]) for job in scheduler.jobs())
    assert len(named(scheduler, "profiles")) == 1
    first, second = (next(o for o in job if "walltime" in o) for job in named(scheduler, "trace_workload"))
    assert (first, second) == ("-l walltime=01:10:00", "-l walltime=02:20:00")
    (timing,) = named(scheduler, "timings")
    assert "-l place=exclhost" in timing and any(option.endswith(":cpu=rome") for option in timing)

    jobs = scheduler.jobs()
    again = project.run("--profile", "pbs")
    assert "Nothing to be done" in again and "older measurement" not in again
    assert scheduler.jobs() == jobs


@pytest.mark.parametrize("scheduler", ["sge"], indirect=True)
def test_plain_snakemake_takes_the_profile(scheduler, tmp_path):
    write_trace(tmp_path / "small.din", 50)
    config = only("locality", traces=["small.din"], workloads=[])
    (tmp_path / "Snakefile").write_text(importer("module", config))
    table = "results/locality/analysis/default/tables/features.parquet"
    snakemake(tmp_path, table, "--profile", workflow_folder() / "profiles/sge", *QUICK_CHECKS)
    assert (tmp_path / table).exists()
    assert len(scheduler.jobs()) == 2


@pytest.mark.parametrize("scheduler", ["pjsub"], indirect=True)
def test_a_refused_submission_is_named_at_the_end(scheduler, tmp_path):
    write_trace(tmp_path / "small.din", 50)
    config = only("locality", traces=["small.din"], workloads=[]) | {"cluster": {"partition": "unknown"}}
    printed = Project(tmp_path, config | {"attempts": 1}).run("--profile", "pjsub", succeeds=False)
    assert printed.count("Unknown queue") == 1
    assert not scheduler.jobs()


@pytest.mark.parametrize("scheduler", ["pjsub"], indirect=True)
@pytest.mark.parametrize("submitted", [3, 12], ids=["while submitting", "while waiting"])
def test_ctrl_c_cancels_the_jobs(scheduler, tmp_path, submitted):
    (scheduler.folder / "hold").touch()
    workloads = [{"name": f"echo {index}", "command": f"echo {index}"} for index in range(12)]
    project = Project(tmp_path, only("locality", workloads=workloads) | {"cluster": {"short_job_minutes": 0}})
    process = project.start("--profile", "pjsub", *QUICK_CHECKS, start_new_session=True)
    wait_until(lambda: len(scheduler.jobs()) >= submitted or process.poll() is not None)
    os.killpg(process.pid, signal.SIGINT)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 130 and "Traceback" not in printed, printed
    assert not scheduler.unfinished()
