import multiprocessing
import os
import resource
import signal
import time

import numpy as np
import pytest

from perfatlas.solver import prepare, solve
from perfatlas.solver.solving import search, system
from perfatlas.solver.solving.methods import direct
from tests.solver.solving.systems import convected, saddle

A = convected(15)
B = A @ np.ones(225)


@pytest.fixture
def children(monkeypatch):
    """Isolates even small systems, and lists the processes that are started."""
    started, fork = [], os.fork
    monkeypatch.setattr(search, "IN_PROCESS_ROWS", 0)
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    return started


def is_alive(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def crash(*_, **__):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), signal.SIGSEGV)


def test_a_crash_is_a_failed_attempt_and_the_next_method_goes_on(children, monkeypatch):
    monkeypatch.setattr(direct, "_superlu", crash)
    solution = solve(A, B)
    assert "symmetric_lu: its process crashed or ran out of memory (status -11)" in solution.attempts
    assert solution.x == pytest.approx(1, abs=1e-5)
    assert not any(map(is_alive, children))


def test_a_runaway_ends_at_the_time_limit(children, monkeypatch):
    monkeypatch.setattr(direct, "_superlu", lambda *_, **__: time.sleep(600))
    assert solve(A, B, method="lu", time_limit=0.2).status == "time_limit"
    assert [is_alive(child) for child in children] == [False]


def test_an_ordering_that_runs_away_leaves_the_iterations(children, monkeypatch):
    monkeypatch.setattr(search, "IN_PROCESS_ENTRIES", 0)
    large = saddle(60)
    b = large @ np.ones(large.shape[0])
    assert solve(large, b).method == "ldl"
    monkeypatch.setattr(system, "minimum_degree", crash)
    solution = solve(large, b)
    assert solution.accurate
    assert solution.method.startswith("gmres")


def test_the_process_lives_as_long_as_what_was_prepared(children):
    prepared = prepare(A)
    assert prepared.solve(B).x == pytest.approx(1)
    assert [is_alive(child) for child in children] == [True]
    del prepared
    assert not is_alive(children[0])


def test_a_process_that_was_killed_meanwhile_is_replaced(children):
    prepared = prepare(A, method="lu")
    os.kill(children[0], signal.SIGKILL)
    os.waitid(os.P_PID, children[0], os.WEXITED | os.WNOWAIT)
    assert prepared.solve(B).x == pytest.approx(1)


def test_a_fork_of_the_caller_solves_without_disturbing_it(children):
    prepared = prepare(A, method="lu")
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not prepared.solve(B).accurate)
    )
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    assert prepared.solve(B).x == pytest.approx(1)
    assert is_alive(children[0])
