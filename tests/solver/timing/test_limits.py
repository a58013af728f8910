"""Raising `time_limit` times again only the runs that it had cut."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.attempts import Bench
from perfatlas.solver.timing.candidates import sweep
from perfatlas.solver.timing.candidates.schedule import Measured
from perfatlas.solver.timing.candidates.table import CANDIDATE_TIMINGS
from perfatlas.solver.timing.limits import uncut_implementations
from perfatlas.solver.timing.protocol import Trial
from perfatlas.solver.timing.timings import of_one_cpu
from tests.jobs import pending, run_pending
from tests.workflow.projects import write_matrix

EASY_ROWS, HARD_ROWS = 20, 30
# Made-up seconds: 0.1 on the easy matrix, and these on the hard one.
HARD_SECONDS = {"ilu0": 5, "lu": 5}


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Replace every solve by a made-up time, and list the solves."""
    monkeypatch.chdir(tmp_path)
    write_matrix(Path("mine/easy.mtx"), EASY_ROWS)
    write_matrix(Path("mine/hard.mtx"), HARD_ROWS)
    made = []

    def seconds_of(system, name):
        made.append((len(system.b), name))
        return HARD_SECONDS.get(name, 0.9) if len(system.b) == HARD_ROWS else 0.1

    def attempt(bench, preconditioner, spmv, deadline):
        seconds, limit = seconds_of(bench.test_system, preconditioner), bench.protocol.time_limit
        status = "converged" if seconds <= limit else "time_limit"
        return Trial(preconditioner, spmv, status, 0, min(seconds, limit), 5, 1e-9, 1e-9)

    def run_candidate(system, protocol, name, allowed, reads):
        seconds = seconds_of(system, name)
        status = "converged" if seconds <= allowed else "stopped"
        return Measured(name, status, "", min(seconds, allowed), forward_error=1e-9)

    monkeypatch.setattr(Bench, "attempt", attempt)
    monkeypatch.setattr(sweep, "run_candidate", run_candidate)
    return made


def configured(time_limit, **settings):
    return SolverConfig(matrices=["mine"], time_limit=time_limit, **settings)


@pytest.mark.parametrize("stopping", ["early", "screened", "exhaustive"])
def test_the_24_end_as_a_fresh_run_would(runs, stopping, tmp_path, monkeypatch):
    run_pending(plan(configured(1, stopping=stopping)))
    higher = configured(10, stopping=stopping)
    assert pending(plan(higher)) == ["hard"]
    runs.clear()
    raised = load_timings(higher, run_pending(plan(higher)))
    assert set(runs) == {(HARD_ROWS, "ilu0")} and raised.notes == ()
    assert (
        pending(plan(configured(20, stopping=stopping)))
        == pending(plan(configured(1, stopping=stopping)))
        == []
    )
    fresh = load_timings(higher, run_pending(plan(higher), everything=True))
    assert len(set(runs)) > 6 and raised.frame.equals(fresh.frame)


def test_candidates_that_finished_are_kept(runs):
    candidates = {"candidates": ["lu", "gmres+ilu0"], "stopping": "screened"}
    run_pending(plan(configured(1, **candidates)))
    assert pending(plan(configured(10, **candidates))) == ["hard"]
    runs.clear()
    jobs = run_pending(plan(configured(10, **candidates))).jobs
    assert set(runs) == {(HARD_ROWS, "lu")}
    (hard,) = (job.output for job in jobs if job.rule == "time_matrix" and job.name == "hard")
    np.testing.assert_array_equal(CANDIDATE_TIMINGS.read(Path(hard))[0]["seconds"], [5, 0.9])


def test_a_lower_limit_uses_nothing_of_a_higher(runs):
    run_pending(plan(configured(10)))
    assert pending(plan(configured(1))) == ["easy", "hard"]


@pytest.mark.parametrize(
    ("seconds", "best", "is_cut"),
    [(0.001, None, False), (0.5, None, True), (0.5, 0.05, False), (0.5, 0.5, True)],
)
def test_a_forecast_counts_as_cut_only_if_time_could_have_decided_it(seconds, best, is_cut):
    limits = {"time_limit": 1, "restart": 30, "max_restarts": 100, "iterations": 300, "setup_seconds": 0}
    stopped = limits | {
        "status": "stopped",
        "reason": "hopeless",
        "converged": False,
        "solve_seconds": seconds,
    }
    others = [{"status": "converged", "converged": True, "seconds": best}] if best else []
    assert (stopped not in uncut_implementations([stopped, *others])) == is_cut


def test_other_limits_are_noted_only_where_timings_have_them():
    frame = pd.DataFrame({"matrix": ["a", "b"], "cpu_model": "one"})
    assert not of_one_cpu(frame).notes, "a table of candidates states no limits"
    assert not of_one_cpu(frame.assign(time_limit=1.0)).notes
    assert "other limits" in of_one_cpu(frame.assign(time_limit=[1.0, 2.0])).notes[0]
