"""The strategies and their summary, on a model of a machine whose times are known."""

import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.solving.candidates import CANDIDATES, PAPER
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.timing.records import Timing, status_of
from perfatlas.solver.timing.strategies.paper import PapersOrder
from perfatlas.solver.timing.strategies.race import Race
from perfatlas.solver.timing.strategies.rounds import Runs
from perfatlas.solver.timing.strategies.stopping import Progress, reason_to_stop
from perfatlas.solver.timing.table import timing_frame, timing_row

PROTOCOL = SolverConfig(time_limit=10, repeats=3, repeat_seconds=100).protocol()
KERNEL_COSTS = {"rows": 1.0, "balanced": 1.05, "branchless_scan": 1.3, "segmented_scan": 2.0}
SECONDS = {"ilu0": 0.12, "ilut": 0.1, "dilu": 0.6, "ssor": 3, "jacobi": 50, "none": 50}


def ended(name, ending, seconds, **more):
    fields = {"residual": 1, "forward_error": 0, "setup_seconds": 0, "waited_seconds": 0} | more
    return Timing(name, status_of(ending), "", seconds, ending=ending, spent_seconds=seconds, **fields)


def machine(seconds):
    def run(name, allowed):
        needed = seconds[CANDIDATES[name].preconditioner] * KERNEL_COSTS[CANDIDATES[name].spmv]
        limit = min(allowed, PROTOCOL.time_limit)
        ending = "converged" if needed <= limit else "stopped" if allowed < math.inf else "time_limit"
        return ended(name, ending, min(needed, limit))

    return run


def after(runs, kept=()):
    so_far = Runs(kept)
    for run in runs:
        so_far.add(run)
    return so_far


def papers_runs(run, earlier=(), **changes):
    return list(PapersOrder(PAPER, replace(PROTOCOL, **changes)).remaining_runs(run, after(earlier)))


def table(runs):
    rows = (timing_row("m", each, {}) for each in PapersOrder(PAPER, PROTOCOL).timings(after(runs)))
    return timing_frame(rows).set_index(["preconditioner", "spmv"])


@pytest.mark.parametrize(
    ("stopping", "runs"),
    [
        ("early", {"ilu0": 16, "ilut": 16, "dilu": 1, "ssor": 1, "jacobi": 1, "none": 1}),
        ("screened", {"ilu0": 16, "ilut": 16, "dilu": 16, "ssor": 16, "jacobi": 1, "none": 1}),
        ("exhaustive", {"ilu0": 16, "ilut": 16, "dilu": 16, "ssor": 16, "jacobi": 4, "none": 4}),
    ],
)
def test_how_often_each_preconditioner_runs(stopping, runs):
    made = papers_runs(machine(SECONDS), stopping=stopping)
    assert Counter(CANDIDATES[run.candidate].preconditioner for run in made) == runs


def test_rows_mark_the_best_near_ties_censored_runs_and_untried_kernels():
    rows = table(papers_runs(machine(SECONDS)))
    assert len(rows) == 24
    assert rows.index[rows["best"]].tolist() == [("ilut", "rows")]
    assert rows.index[rows["near_tie"]].tolist() == [("ilut", "rows"), ("ilut", "balanced")]
    assert {key[0] for key in rows.index[rows["censored"]]} == {"ssor", "jacobi", "none"}
    assert rows.loc["dilu", "repeats"].tolist() == [0, 1, 0, 0]


def test_each_round_has_another_order():
    order = [run.candidate for run in papers_runs(machine(SECONDS))][-16:]
    assert sorted(order[:8]) == sorted(order[8:])
    assert order[:8] != order[8:]


def test_long_runs_are_not_repeated():
    rows = table(papers_runs(machine(SECONDS), stopping="screened", repeat_seconds=1))
    assert (rows.loc[("ilut", "rows"), "repeats"], rows.loc[("ssor", "rows"), "spent_seconds"]) == (3, 3)


def test_neither_the_warm_up_nor_a_disturbed_run_counts():
    runs = [ended("lu", "converged", seconds, setup_seconds=1) for seconds in (100, 4, 5, 10)]
    summary = after([*runs, ended("lu", "converged", 50, waited_seconds=45)]).summary("lu")
    assert (summary.seconds, summary.setup_seconds, summary.spread, summary.repeats) == (5, 1, 6 / 5, 3)
    assert (summary.spent_seconds, summary.disturbed) == (169, False)


@pytest.mark.parametrize("outcome", ["converged", "restart_limit"])
def test_the_run_that_got_furthest_has_a_second_chance(outcome):
    def run(name, allowed):
        residual = {"ssor": 1e-6, "ilut": 1e-5}.get(CANDIDATES[name].preconditioner, 0.1)
        return ended(name, "stopped" if allowed < math.inf else outcome, 1, residual=residual)

    runs = papers_runs(run)
    assert {CANDIDATES[each.candidate].preconditioner for each in runs[6:]} == {"ssor"}
    assert table(runs).loc[("ssor", "balanced"), "ending"] == outcome
    assert table(runs)["spent_seconds"].sum() == len(runs)
    for cut in range(len(runs) + 1):
        assert papers_runs(run, runs[:cut]) == runs[cut:]


TIMES = st.fixed_dictionaries({name: st.floats(1e-4, 20) for name in PRECONDITIONERS})


@given(TIMES)
def test_stopping_early_keeps_the_best_time(seconds):
    if min(seconds.values()) * KERNEL_COSTS["balanced"] <= PROTOCOL.time_limit:
        runs = papers_runs(machine(seconds), stopping="early")
        assert min(run.seconds for run in runs if run.converged) == min(seconds.values())


@given(TIMES, st.integers(0, 100), st.sampled_from(["early", "screened", "exhaustive"]), st.booleans())
def test_resuming_makes_exactly_the_remaining_runs(seconds, cut, stopping, is_race):
    strategy = (Race if is_race else PapersOrder)(PAPER, replace(PROTOCOL, stopping=stopping))
    whole = list(strategy.remaining_runs(machine(seconds), Runs()))
    assert list(strategy.remaining_runs(machine(seconds), after(whole[:cut]))) == whole[cut:]


def race(seconds, kept=(), errors={}):  # noqa: B006
    """Return the timings, and the candidates that ran."""

    def run(name, allowed):
        ending = "converged" if seconds[name] <= allowed else "stopped"
        return ended(name, ending, min(seconds[name], allowed), forward_error=errors.get(name, 0))

    strategy, runs = Race(list(seconds), replace(PROTOCOL, time_limit=1000)), Runs(kept)
    ran = Counter(each.candidate for each in strategy.remaining_runs(run, runs))
    return strategy.timings(runs), ran


def test_a_run_stops_at_ten_times_the_best_accurate_one_and_resumes_when_that_leaves():
    first, ran = race({"fast": 1, "fair": 9, "slow": 50})
    assert [(each.status, each.seconds) for each in first] == [
        ("converged", 1),
        ("converged", 9),
        ("stopped", 10),
    ]
    assert ran == {"fast": 4, "fair": 1, "slow": 1}
    assert not race({"slow": 50, "fair": 9, "fast": 1}, first)[1]
    again, ran = race({"slow": 50, "fair": 9}, first)
    assert (again[0].status, again[0].seconds, set(ran)) == ("converged", 50, {"slow"})
    assert race({"wrong": 1, "slow": 50}, errors={"wrong": 0.5})[0][1].status == "converged"


def test_a_whole_call_of_solve_neither_sets_a_deadline_nor_gets_one():
    assert all(each.converged for each in race({"solve": 1, "slow": 50})[0])
    timings, ran = race({"fast": 1, "solve": 20})
    assert (timings[1].seconds, ran["solve"]) == (20, 4)


@pytest.mark.parametrize(
    ("factor", "cycles", "deadline", "reason"),
    [
        (1.0, 2, 10, None),
        (1.0, 20, 10, "hopeless"),
        (0.999, 20, 10, "hopeless"),  # needs 18,400 cycles
        (0.98, 20, 10, None),  # needs 912
        (0.98, 20, 0.1, "too slow"),
        (0.5, 20, 0.1, None),
    ],
)
def test_forecast_of_a_steady_rate(factor, cycles, deadline, reason):
    history = [Progress(0.001 * cycle, factor**cycle) for cycle in range(cycles + 1)]
    assert reason_to_stop(history, deadline, PROTOCOL) == reason
