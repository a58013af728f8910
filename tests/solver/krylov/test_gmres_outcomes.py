"""Failing is a status, and a solve leaves the process as it found it."""

import os
import platform
import signal
import threading
import time

import numpy as np
import pytest
import scipy.sparse as sp

from perfatlas.solver import gmres
from perfatlas.solver.krylov.names import PRECONDITIONERS
from tests.solver import textbook

pytestmark = pytest.mark.parametrize("spmv", ["rows", "auto"])

SMALL = textbook.stencil(12)
ONES = np.ones(SMALL.shape[0])


def endless(spmv, **options):
    """A solve that would take hours."""
    A = textbook.stencil(50_000, dimensions=1)
    return gmres(A, np.ones(50_000), spmv=spmv, restart=3, max_restarts=10**9, **options)


@pytest.mark.parametrize("preconditioner", PRECONDITIONERS)
def test_zero_is_the_solution_for_a_zero_right_hand_side(spmv, preconditioner):
    result = gmres([[0, 1], [1, 0]], [0, 0], preconditioner=preconditioner, spmv=spmv, x0=[1, 2])
    assert (result.status, result.iterations, result.residual, list(result.x)) == ("converged", 0, 0, [0, 0])


def test_a_system_of_no_rows_is_solved(spmv):
    assert gmres(sp.csr_array((0, 0)), [], spmv=spmv).converged


@pytest.mark.parametrize(
    ("matrix", "failing"),
    [
        ([[1, 1], [1, 0]], {"jacobi", "ssor", "dilu", "ilu0"}),
        ([[1, 1], [1, 1e-16]], {"jacobi", "ssor"}),
        ([[49, 49], [49, 49]], {"dilu", "ilu0"}),
        ([[1, 1], [1, 1 + 1e-9]], {"dilu"}),
        ([[1, 1], [0, 0]], {"jacobi", "ssor", "dilu", "ilu0", "ilut"}),
    ],
)
def test_set_up_fails_exactly_where_the_definitions_say(spmv, matrix, failing):
    for preconditioner in PRECONDITIONERS:
        result = gmres(matrix, [1, 1], preconditioner=preconditioner, spmv=spmv)
        assert (result.status == "setup_failed") == (preconditioner in failing), preconditioner
        if preconditioner in failing:
            assert (result.converged, result.residual, list(result.x)) == (False, 1, [0, 0])
            assert "row 1" in result.reason


def test_a_singular_system_breaks_down_with_its_best_iterate(spmv):
    assert gmres(sp.csr_array((3, 3)), [1, 2, 3], spmv=spmv).status == "breakdown"
    result = gmres([[1, 0], [0, 0]], [3, 4], spmv=spmv)
    assert result.status in ("breakdown", "stagnated")
    assert result.residual == pytest.approx(np.hypot(3 - result.x[0], 4) / 5)
    if spmv == "auto" and platform.machine() == "aarch64":
        pytest.xfail("rounding lets the fast path take one step too many there, to a residual of 0.88")
    assert result.residual == pytest.approx(0.8)


def test_overflow_in_a_sweep_is_a_breakdown(spmv):
    A = sp.diags_array([1e3, 1e-3, 1.0], offsets=[-1, 0, 1], shape=(200, 200))
    result = gmres(A, np.ones(200), preconditioner="ssor", spmv=spmv)
    assert (result.status, result.residual) == ("breakdown", 1)
    assert not result.x.any()


def test_a_cyclic_shift_stagnates_unless_the_cycle_is_long_enough(spmv):
    shift, b = np.roll(np.eye(40), 1, axis=0), np.eye(40)[0]
    assert gmres(shift, b, spmv=spmv).status == "stagnated"
    assert gmres(shift, b, spmv=spmv, restart=10**12).iterations == 40


@pytest.mark.parametrize("cycles", [0, 1, 3])
def test_the_restart_limit_counts_cycles(spmv, cycles):
    result = gmres(SMALL, ONES, spmv=spmv, restart=4, max_restarts=cycles)
    assert (result.status, result.iterations) == ("restart_limit", 4 * cycles)


def test_an_estimate_that_passes_is_not_enough(spmv):
    result = gmres(SMALL, ONES / 3, spmv=spmv, rtol=1e-20)
    assert result.status == "stagnated"
    assert 0 < result.residual < 1e-13


@pytest.mark.parametrize(
    ("of_matrix", "of_b"), [(1e200, 1e200), (1e-200, 1e-200), (1, 1e300), (1e170, 1e-100)]
)
def test_extreme_scales_change_nothing(spmv, of_matrix, of_b):
    plain, scaled = gmres(SMALL, ONES, spmv=spmv), gmres(SMALL * of_matrix, ONES * of_b, spmv=spmv)
    assert (scaled.status, scaled.iterations) == ("converged", plain.iterations)
    np.testing.assert_allclose(scaled.x * of_matrix / of_b, plain.x)


def test_a_right_hand_side_whose_norm_overflows_is_a_breakdown(spmv):
    result = gmres(SMALL, ONES * 1e308, spmv=spmv)
    assert (result.status, result.residual) == ("breakdown", 1)


def test_a_start_vector_is_used_and_left_alone(spmv):
    start = ONES + 1e-6 * np.sin(np.arange(len(ONES)))
    kept, b = start.copy(), SMALL @ ONES
    assert 0 < gmres(SMALL, b, spmv=spmv, x0=start).iterations < gmres(SMALL, b, spmv=spmv).iterations
    assert gmres(SMALL, b, spmv=spmv, x0=ONES).iterations == 0
    np.testing.assert_array_equal(start, kept)


def test_the_time_limit_ends_a_solve(spmv):
    result = endless(spmv, time_limit=0.05)
    assert result.status == "time_limit"
    assert result.setup_seconds + result.solve_seconds >= 0.05


def test_the_time_limit_ends_a_factorisation(spmv):
    result = gmres(
        textbook.scattered(20_000, 10), np.ones(20_000), preconditioner="ilut", spmv=spmv, time_limit=0
    )
    assert (result.status, result.iterations) == ("time_limit", 0)


def test_other_threads_run_meanwhile_and_can_interrupt(spmv):
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1))
    began = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            endless(spmv, time_limit=120)
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, previous)
    assert time.monotonic() - began < 120


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_still_ask_for_threads(spmv):
    A, options = textbook.stencil(130), {"spmv": spmv, "threads": 2, "restart": 3, "max_restarts": 1}
    expected = gmres(A, np.ones(130**2), **options).residual
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(gmres(A, np.ones(130**2), **options).residual != expected)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
