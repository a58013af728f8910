"""Raising `time_limit` times again only the runs that it had cut."""

from pathlib import Path

import numpy as np
import pytest

from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.records import Timing, status_of
from perfatlas.solver.timing.runners.candidates import CandidateRunner
from perfatlas.solver.timing.runners.gmres import GmresRunner
from perfatlas.solver.timing.strategies.paper import PapersOrder
from perfatlas.solver.timing.table import TIMINGS, caveats, timing_frame, timing_row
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

    def run_gmres(runner, name, allowed):
        seconds = seconds_of(runner.test_system, name.partition("+")[2].partition("/")[0])
        limit = runner.protocol.time_limit
        ending = "converged" if seconds <= limit else "time_limit"
        return Timing(name, status_of(ending), "", min(seconds, limit), 5, 1e-9, 1e-9, 0, ending)

    def run_candidate(runner, name, allowed):
        seconds = seconds_of(runner.test_system, name)
        status = "converged" if seconds <= allowed else "stopped"
        return Timing(name, status, "", min(seconds, allowed), forward_error=1e-9)

    monkeypatch.setattr(GmresRunner, "run", run_gmres)
    monkeypatch.setattr(CandidateRunner, "run", run_candidate)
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
    assert len(set(runs)) > 6
    assert raised.frame.drop(columns="allowed_seconds").equals(fresh.frame.drop(columns="allowed_seconds"))


def test_candidates_that_finished_are_kept(runs):
    candidates = {"candidates": ["lu", "gmres+ilu0"], "stopping": "screened"}
    run_pending(plan(configured(1, **candidates)))
    assert pending(plan(configured(10, **candidates))) == ["hard"]
    runs.clear()
    jobs = run_pending(plan(configured(10, **candidates))).jobs
    assert set(runs) == {(HARD_ROWS, "lu")}
    (hard,) = (job.output for job in jobs if job.rule == "time_matrix" and job.name == "hard")
    np.testing.assert_array_equal(TIMINGS.read(Path(hard))[0]["seconds"], [5, 0.9])


def test_a_lower_limit_uses_nothing_of_a_higher(runs):
    run_pending(plan(configured(10)))
    assert pending(plan(configured(1))) == ["easy", "hard"]


@pytest.mark.parametrize(
    ("seconds", "best", "is_cut"),
    [(0.001, None, False), (0.5, None, True), (0.5, 0.05, False), (0.5, 0.5, True)],
)
def test_a_forecast_counts_as_cut_only_if_time_could_have_decided_it(seconds, best, is_cut):
    protocol = SolverConfig(time_limit=1, max_restarts=100).protocol()
    stopped = Timing("a", "stopped", "hopeless", seconds, iterations=300, setup_seconds=0, ending="stopped")
    others = [Timing("b", "converged", seconds=best)] if best else []
    assert PapersOrder([], protocol).holds([stopped, *others], protocol) != is_cut


def test_other_limits_are_noted_only_where_timings_have_them():
    def noted(*settings):
        return list(caveats(timing_frame(timing_row("m", Timing("lu", "failed"), each) for each in settings)))

    ours = {"strategy": "race", "time_limit": 1, "stopping": "early"}
    assert not noted(ours, ours, {}), "others' tables state no limits"
    assert "other limits" in noted(ours, ours | {"time_limit": 2})[0]
