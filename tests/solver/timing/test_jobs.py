import ast
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy import sparse
from scipy.sparse.linalg import gmres

from perfatlas.core.errors import Fault, InputChanged
from perfatlas.core.machine import host
from perfatlas.solver.selection.descriptions import DESCRIPTIONS
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.jobs import describe_matrix
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.cores import cores
from perfatlas.solver.timing.runners.gmres import GmresRunner
from perfatlas.solver.timing.table import TIMINGS
from perfatlas.solver.timing.test_systems import with_solution
from tests.jobs import run_job

BANDED = sparse.diags_array([-1.0, 3.0, -1.5], offsets=[-1, 0, 1], shape=(200, 200)).tocsr()
PROTOCOL = SolverConfig().protocol()


@pytest.fixture
def job_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def job_for(matrix, **settings):
        scipy.io.mmwrite("m.mtx", matrix)
        config = SolverConfig(**{"matrices": ["m.mtx"], "stopping": "screened", "repeats": 2} | settings)
        return plan(config).jobs[0]

    return job_for


def run(job):
    return TIMINGS.read(run_job(job))


def test_rows_agree_with_scipy_and_name_the_cpu(job_for):
    affinity = os.sched_getaffinity(0)
    frame, metadata = run(job_for(BANDED, restart=10))
    steps = []
    options = {"restart": 10, "rtol": 1e-8, "callback": steps.append, "callback_type": "pr_norm"}
    x, _ = gmres(BANDED, BANDED @ np.ones(200), **options)
    plain = frame[frame.preconditioner == "none"]
    assert plain.iterations.tolist() == [len(steps)] * 4
    np.testing.assert_allclose(plain.forward_error, np.linalg.norm(x - 1) / 200**0.5, rtol=1e-3)
    assert set(frame[frame.preconditioner == "ilu0"].iterations) == {1}  # exact for a tridiagonal matrix
    assert (len(frame), frame.best.sum(), set(frame.nonzeros)) == (24, 1, {598})
    assert set(frame.cpu_model) == {metadata["cpu_model"]} == {host.cpu_model()}
    assert os.sched_getaffinity(0) == affinity


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((2, 3)), "square"),
        (np.diag([1, np.inf]), "finite"),
        (np.array([[1.0, -1], [-1, 1]]), "sums to zero"),
    ],
)
def test_an_unusable_matrix_is_an_outcome(job_for, matrix, cause):
    job = job_for(matrix)
    frame, metadata = run(job)
    assert frame.empty
    assert cause in metadata["failed"]
    describe_matrix(Path("d.parquet"), job.arguments["source"], 32)
    assert DESCRIPTIONS.read(Path("d.parquet"))[0].empty == (cause != "sums to zero")


def test_a_crawling_run_is_censored():
    chain = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(2000, 2000)).tocsr()
    runner = GmresRunner(with_solution(chain), replace(PROTOCOL, restart=5, time_limit=600))
    early, whole = runner.run("gmres+none/rows", 600), runner.run("gmres+none/rows", math.inf)
    assert (early.ending, early.reason, whole.ending) == ("stopped", "hopeless", "restart_limit")
    assert early.iterations < whole.iterations / 5
    assert runner.run("gmres+none/rows", 1e-9).reason == "too slow"


KILLED = """
import os, signal
from pathlib import Path
from perfatlas.solver.study.jobs import time_matrix
from perfatlas.solver.timing.journal import Journal

def record(journal, run, count=[], original=Journal.record):
    original(journal, run)
    count.append(run)
    if len(count) == {runs}:
        print([os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")], flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

Journal.record = record
time_matrix(Path({job.output!r}), **{job.arguments!r})
"""


def kill_after(runs, job):
    """Returns the CPUs that each of its threads could use."""
    command = [sys.executable, "-c", KILLED.format(job=job, runs=runs)]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -9, killed.stderr
    return ast.literal_eval(killed.stdout)


@pytest.mark.skipif(len(cores()) < 2, reason="needs two CPUs")
def test_each_thread_is_bound_to_a_cpu_of_its_own(job_for):
    affinities = kill_after(1, job_for(sparse.eye_array(100_000), threads=2, restart=2))
    assert all({cpu} in affinities for cpu in cores()[:2])


def test_a_killed_job_resumes_on_the_same_cpu_model_only(job_for, monkeypatch):
    job = job_for(BANDED, repeats=1, repeat_seconds=600, time_limit=600)
    kill_after(10, job)
    (journal,) = Path(job.output).parent.iterdir()
    torn = journal.read_text() + '{"candidate": "gm'
    calls, original = [], GmresRunner.run
    monkeypatch.setattr(GmresRunner, "run", lambda *args: calls.append(args) or original(*args))
    for text, attempts in [(torn, 48 - 10), (torn.replace(host.cpu_model(), "another"), 48)]:
        journal.write_text(text)
        calls.clear()
        frame, _ = run(job)
        assert (len(calls), len(frame), journal.exists()) == (attempts, 24, False)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"cpu_model": "A64FX-X"}, "landed on"), ({"threads": len(cores()) + 1}, "only")]
)
def test_the_wrong_node_is_a_fault(job_for, settings, cause):
    with pytest.raises(Fault, match=cause):
        run(job_for(BANDED, **settings))


def test_a_file_that_changed_since_planning_is_not_timed(job_for):
    job = job_for(BANDED)
    scipy.io.mmwrite("m.mtx", 2 * BANDED)
    with pytest.raises(InputChanged, match=r"m\.mtx has changed"):
        run(job)
    assert not Path(job.output).exists()
