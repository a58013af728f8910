"""The schedule and the summary, on a model of a machine whose times are known."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.timing.protocol import Trial
from perfatlas.solver.timing.schedule import remaining_runs
from perfatlas.solver.timing.stopping import Progress, reason_to_stop
from perfatlas.solver.timing.summary import summarise

PROTOCOL = SolverConfig(time_limit=10, repeats=3, repeat_seconds=100).protocol()
KERNEL_COSTS = {"rows": 1.0, "balanced": 1.05, "branchless_scan": 1.3, "segmented_scan": 2.0}
SECONDS = {"ilu0": 0.12, "ilut": 0.1, "dilu": 0.6, "ssor": 3, "jacobi": 50, "none": 50}


def machine(seconds):
    def attempt(preconditioner, spmv, deadline):
        needed, limit = seconds[preconditioner] * KERNEL_COSTS[spmv], deadline or PROTOCOL.time_limit
        status = "converged" if needed <= limit else "stopped" if deadline else "time_limit"
        return Trial(preconditioner, spmv, status, 0, min(needed, limit), residual=1, forward_error=1)

    return attempt


def sweep(seconds=SECONDS, **changes):
    return list(remaining_runs(machine(seconds), replace(PROTOCOL, **changes)))


def table(runs):
    return {(row["preconditioner"], row["spmv"]): row for row in summarise(runs)}


@pytest.mark.parametrize(
    ("stopping", "runs"),
    [
        ("early", {"ilu0": 16, "ilut": 16, "dilu": 1, "ssor": 1, "jacobi": 1, "none": 1}),
        ("screened", {"ilu0": 16, "ilut": 16, "dilu": 16, "ssor": 16, "jacobi": 1, "none": 1}),
        ("exhaustive", {"ilu0": 16, "ilut": 16, "dilu": 16, "ssor": 16, "jacobi": 4, "none": 4}),
    ],
)
def test_how_often_each_preconditioner_runs(stopping, runs):
    assert Counter(run.preconditioner for run in sweep(stopping=stopping)) == runs


def test_rows_mark_the_best_near_ties_censored_runs_and_untried_kernels():
    rows = table(sweep())
    assert len(rows) == 24
    assert [key for key, row in rows.items() if row["best"]] == [("ilut", "rows")]
    assert [key for key, row in rows.items() if row["near_tie"]] == [("ilut", "rows"), ("ilut", "balanced")]
    assert {key[0] for key, row in rows.items() if row["censored"]} == {"ssor", "jacobi", "none"}
    assert [rows["dilu", kernel]["repeats"] for kernel in KERNEL_COSTS] == [0, 1, 0, 0]


def test_each_round_has_another_order():
    order = [(run.preconditioner, run.spmv) for run in sweep()][-16:]
    assert sorted(order[:8]) == sorted(order[8:])
    assert order[:8] != order[8:]


def test_long_runs_are_not_repeated():
    rows = table(sweep(stopping="screened", repeat_seconds=1))
    assert (rows["ilut", "rows"]["repeats"], rows["ssor", "rows"]["spent_seconds"]) == (3, 3)


def test_the_warm_up_does_not_count():
    others = [run for run in sweep() if (run.preconditioner, run.spmv) != ("ilut", "rows")]
    row = table(others + [Trial("ilut", "rows", "converged", 1, t) for t in (99, 3, 4, 9)])["ilut", "rows"]
    assert (row["seconds"], row["solve_seconds"], row["spread"], row["repeats"]) == (5, 4, 6 / 5, 3)


@pytest.mark.parametrize("outcome", ["converged", "restart_limit"])
def test_the_run_that_got_furthest_has_a_second_chance(outcome):
    def attempt(preconditioner, spmv, deadline):
        residual = {"ssor": 1e-6, "ilut": 1e-5}.get(preconditioner, 0.1)
        status = "stopped" if deadline else outcome
        return Trial(preconditioner, spmv, status, 0, 1, residual=residual, forward_error=1)

    runs = list(remaining_runs(attempt, PROTOCOL))
    assert {run.preconditioner for run in runs[6:]} == {"ssor"}
    assert table(runs)["ssor", "balanced"]["status"] == outcome
    assert sum(row["spent_seconds"] for row in summarise(runs)) == len(runs)
    for cut in range(len(runs) + 1):
        assert list(remaining_runs(attempt, PROTOCOL, runs[:cut])) == runs[cut:]


TIMES = st.fixed_dictionaries({name: st.floats(1e-4, 20) for name in PRECONDITIONERS})


@given(TIMES)
def test_stopping_early_keeps_the_best_time(seconds):
    early, exhaustive = (table(sweep(seconds, stopping=mode)) for mode in ("early", "exhaustive"))
    if min(seconds.values()) * KERNEL_COSTS["balanced"] <= PROTOCOL.time_limit:
        best = [[row["seconds"] for row in rows.values() if row["best"]] for rows in (early, exhaustive)]
        assert best[0] == best[1] == [min(seconds.values())]


@given(TIMES, st.integers(0, 100), st.sampled_from(["early", "screened", "exhaustive"]))
def test_resuming_makes_exactly_the_remaining_runs(seconds, cut, stopping):
    whole = sweep(seconds, stopping=stopping)
    protocol = replace(PROTOCOL, stopping=stopping)
    assert list(remaining_runs(machine(seconds), protocol, whole[:cut])) == whole[cut:]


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
