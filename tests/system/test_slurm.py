"""The whole workflow through Snakemake's Slurm executor, on a real Slurm with no network."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.tracers.table import ensure_tracer
from tests.system.slurm import cluster, slurm_jobs
from tests.workflow.projects import Project, all_studies, only, wait_until

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("mungekey"), reason="needs root, and .ci/full's packages"
    ),
]
SWEEP = """
#include <stdlib.h>
volatile long data[200000];
__attribute__((noinline)) void sweep(long count) { for (long i = 0; i < count; i++) data[i] = i; }
int main(void) { sweep(100000 * (1 + atoi(getenv("SLURM_PROCID")))); }
"""


def test_the_workflow_survives_a_cancelled_job(tmp_path):
    for name in ("slurm", "project"):
        (tmp_path / name).mkdir()
    project = all_studies(tmp_path / "project")
    # Whichever of these runs second waits to be cancelled, so its group has a finished member to lose.
    waiting = "sh -c 'test -e first || exec touch first; test -e started || { touch started; sleep 300; }'"
    project.config["locality"]["workloads"] += [
        {"name": name, "command": f"{waiting} {name}"} for name in "ab"
    ]
    project.config["locality"]["max_seconds"] = 600
    project.config |= {"cache_dir": "cache", "cluster": {"partition": "studies", "node_type": "pinned"}}
    project.run("prepare")

    with cluster(tmp_path / "slurm") as enter, (tmp_path / "output").open("w") as output:

        def slurm(*command):
            return subprocess.run([*enter, *command], capture_output=True, text=True, check=True).stdout

        project.launcher = (*enter, *project.launcher)
        process = project.start("--profile", "slurm", "--seconds-between-status-checks", "2", stdout=output)
        wait_until(lambda: (project.folder / "started").exists() or process.poll() is not None, 600)
        assert project.measurements("locality/measurements/profiles")
        kept = project.measurements()
        (running,) = re.findall(r"^(\d+) .*profiles", slurm("squeue", "-h", "-o", "%i %k"), re.MULTILINE)
        slurm("scancel", running)
        process.wait(timeout=900)
        jobs = slurm_jobs(enter)

    printed = (tmp_path / "output").read_text()
    assert process.returncode == 0, printed[-6000:] + project.logs()
    assert "1 failed, such as needs a file" in printed and "Report: " in printed
    assert kept.items() <= project.measurements().items()
    assert {job["Partition"] for job in jobs} == {"studies"}

    (timing,) = [job for job in jobs if "timings" in job["Comment"]]
    assert (timing["OverSubscribe"], timing["Features"]) == ("NO", "pinned")
    first, second = [job for job in jobs if "profiles" in job["Comment"]]
    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert "01:00:00" < first["TimeLimit"] < second["TimeLimit"]  # six jobs of 10 minutes or more
    assert not [job for job in jobs if "build_" in job["Comment"]]


def test_jobs_get_their_tasks_and_threads_and_groups_fit_the_partition(tmp_path):
    for name in ("slurm", "project"):
        (tmp_path / name).mkdir()
    workloads = [{"name": f"short {number}", "command": f"echo {number}"} for number in range(8)]
    workloads += [
        {"name": f"srun {n}", "command": "true", "launcher": f"srun -n {n}", "threads": n} for n in (1, 2)
    ]
    project = Project(tmp_path / "project", only("locality", workloads=workloads, max_seconds=240))
    project.config["cluster"] = {"partition": "brief", "max_minutes": 120}
    project.run("prepare")
    profiles = re.findall(r"results/\S+/profiles/\S+\.parquet", project.run("--summary"))

    with cluster(tmp_path / "slurm") as enter:
        project.launcher = (*enter, *project.launcher)
        project.run(*profiles, "--profile", "slurm", "--seconds-between-status-checks", "2")
        jobs = slurm_jobs(enter)

    stored = [read_profile(project.folder / path) for path in profiles]
    assert len(stored) == 10 and all(profile.accesses for profile in stored), project.logs()
    assert {job["JobState"] for job in jobs} == {"COMPLETED"}
    assert max(job["TimeLimit"] for job in jobs) <= "02:00:00" and len(jobs) < 5
    assert ("2", "2") in {(job["NumTasks"], job["CPUs/Task"]) for job in jobs}


def test_ranks_on_two_nodes_are_profiled_there_and_joined(tmp_path):
    (tmp_path / "slurm").mkdir()
    (tmp_path / "sweep.c").write_text(SWEEP)
    subprocess.run(["gcc", "-O1", "-g", "sweep.c", "-o", "sweep"], cwd=tmp_path, check=True)
    ensure_tracer()
    with cluster(tmp_path / "slurm") as enter:

        def trace(*arguments):
            command = [
                *enter,
                sys.executable,
                "-m",
                "perfatlas",
                "trace",
                "--launcher",
                "srun -p both -N 2 -n 2",
            ]
            environment = os.environ | {"PERFATLAS_SCRATCH": "/run/scratch"}
            return subprocess.run(
                [*command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
            )

        done = trace("--function", "sweep", "--by", "function", "-o", "joined.parquet", "--", "./sweep")
        failed = trace("--", "sh", "-c", 'test "$SLURM_PROCID" = 0 && exec sleep 600; exit 3')

    assert done.returncode == 0, done.stderr
    joined = read_profile(tmp_path / "joined.parquet")
    assert joined.details["nodes"] == 2
    assert [part.process for part in joined.parts] == ["sweep rank 0", "sweep rank 1"]
    assert [part.accesses for part in joined.parts] == pytest.approx([100_000, 200_000], abs=10)
    assert joined.sites["function"][0].accesses == pytest.approx(300_000, abs=20)
    assert failed.returncode == 2 and "status 3" in failed.stderr
