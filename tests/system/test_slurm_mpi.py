"""A real MPI program under Open MPI's launcher, in jobs of Snakemake's Slurm executor."""

import re
import shutil
import subprocess

import pytest

from perfatlas.locality.engine.store import read_profile
from perfatlas.workflow.planning.stored import read_summary
from tests.system.slurm import QUICK_PROFILE, cluster, needs_slurm, slurm_jobs
from tests.workflow.projects import Project, only

pytestmark = [
    pytest.mark.system,
    needs_slurm,
    pytest.mark.skipif(not shutil.which("mpicc"), reason="needs Open MPI"),
]
MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # The cluster has loopback only, and claims more CPUs than the machine may have.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
# It fails unless it has as many ranks and threads as its arguments say.
PROGRAM = """
#include <mpi.h>
#include <stdlib.h>
int main(int count, char **arguments) {
  int threads = 0, all = 0;
  MPI_Init(&count, &arguments);
#pragma omp parallel reduction(+ : threads)
  threads++;
  MPI_Allreduce(&threads, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return threads != atoi(arguments[2]) || all != atoi(arguments[1]) * threads;
}
"""
WORKLOADS = [
    {"name": "one", "launcher": "mpirun -n 1", "command": "./ranks 1 1"},
    {"name": "one_inline", "command": "mpirun -n 1 ./ranks 1 1"},
    {"name": "two", "launcher": "mpirun -n 2", "command": "./ranks 2 2", "threads": 2},
    {"name": "two_inline", "command": "mpirun -n 2 ./ranks 2 1"},
    # A node has eight CPUs.
    {"name": "two_nodes", "launcher": "mpirun -n 2", "command": "./ranks 2 5", "threads": 5},
    {
        "name": "srun",
        "launcher": "srun -n 2",
        "command": "sh -c 'test $SLURM_CPUS_PER_TASK = 3'",
        "threads": 3,
    },
    {"name": "refused", "launcher": "mpirun -n 1 --map-by nonsense", "command": "./ranks 1 1"},
    {"name": "hidden", "command": "sh -c 'mpirun -n $((1 + 1)) ./ranks 2 1'"},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trace all workloads on the cluster. Return their profiles, Slurm's jobs, and two runs' last lines."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "ranks.c").write_text(PROGRAM)
    subprocess.run(["mpicc", "-O1", "-fopenmp", "ranks.c", "-o", "ranks"], cwd=folder, check=True)
    config = only("locality", workloads=WORKLOADS, max_seconds=240)
    config |= {"attempts": 1, "cluster": {"partition": "both"}}
    project = Project(folder, config, environment=MPI_VARIABLES | {"OMP_WAIT_POLICY": "passive"})
    project.run("prepare")
    paths = re.findall(r"results/\S+/profiles/\S+\.parquet", project.run("--summary"))
    with cluster(tmp_path_factory.mktemp("slurm")) as enter:
        project.launcher = (*enter, *project.launcher)
        printed = project.run(*paths, *QUICK_PROFILE)
        jobs = slurm_jobs(enter)
        planned = project.run("--dry-run")
    profiles = {path.split("/")[-1].rpartition("-")[0]: folder / path for path in paths}
    return profiles, jobs, printed, planned


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("one", 1), ("one_inline", 1), ("two", 2), ("two_inline", 2), ("two_nodes", 2), ("srun", 2)],
)
def test_each_rank_is_profiled(run, name, ranks):
    profiles, *_ = run
    profile = read_profile(profiles[name])
    assert not profile.failure and not profile.cut
    assert len({part.process for part in profile.parts}) == ranks


def test_ranks_that_fit_no_node_run_on_two(run):
    profiles, *_ = run
    assert read_profile(profiles["two_nodes"]).details["nodes"] == 2


def test_single_ranks_share_a_job_and_the_others_get_their_tasks_and_threads(run):
    _, jobs, *_ = run
    asked = sorted((job["NumTasks"], job["CPUs/Task"]) for job in jobs)
    assert asked == [("1", "1"), ("2", "1"), ("2", "2"), ("2", "3"), ("2", "5")]


def test_a_failed_launcher_gives_its_own_cause(run):
    profiles, _, printed, _ = run
    assert "mpirun ended with status" in printed and "nonsense" in printed
    assert "does not see" not in printed
    assert "not enough slots" in read_profile(profiles["hidden"]).failure


def test_a_second_run_would_measure_nothing(run):
    *_, planned = run
    assert "adds 0 measurements" in planned and "older measurement" not in planned


def test_open_mpis_own_folder_is_no_input(run):
    profiles, *_ = run
    manifests = [read_summary(str(profiles[name])).manifest for name in ("two_nodes", "hidden")]
    assert [key for manifest in manifests for key in manifest.user if "/ompi." in key] == []
