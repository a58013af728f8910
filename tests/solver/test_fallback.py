from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from time import perf_counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from perfatlas.solver import gmres, solve
from perfatlas.solver.krylov.gmres import GmresRun
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.solving.race import Entrant, iterations_left, race
from perfatlas.solver.solving.residual import true_residual
from perfatlas.solver.solving.superlu import client
from perfatlas.solver.solving.superlu.worker import structural_rank


def laplacian(side):
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line))


def shuffled(side=15):
    """Well conditioned, but with zeros on the diagonal and a spectrum all around the origin."""
    return laplacian(side)[np.random.default_rng(0).permutation(side * side)]


def exact_residual(A, b, x):
    """The square of the relative residual, in rational arithmetic."""
    rows = zip(sparse.csr_array(A).toarray(), b, strict=True)
    gaps = (
        Fraction(value) - sum(Fraction(a) * Fraction(v) for a, v in zip(row, x, strict=True))
        for row, value in rows
    )
    return sum(gap**2 for gap in gaps) / sum(Fraction(value) ** 2 for value in b)


@pytest.fixture
def worker(tmp_path, monkeypatch):
    """Replaces SuperLU's process with one that runs the given code."""

    def replace(code):
        client.end_idle_workers()
        (tmp_path / "worker.py").write_text(code)
        monkeypatch.setattr(client, "WORKER", tmp_path / "worker.py")

    yield replace
    client.end_idle_workers()


def test_an_easy_system_is_solved_by_one_of_the_papers_preconditioners():
    A, x = laplacian(40), np.random.default_rng(0).random(1600)
    solution = solve(A, A @ x)
    assert (solution.converged, solution.status) == (True, "converged")
    assert solution.method.removeprefix("gmres+") in PRECONDITIONERS
    assert solution.x == pytest.approx(x, abs=1e-4)
    assert solution.residual == pytest.approx(
        np.linalg.norm(A @ (x - solution.x)) / np.linalg.norm(A @ x), rel=1e-4
    )


def test_pivoting_solves_what_none_of_the_six_does():
    A = shuffled()
    b = A @ np.ones(225)
    assert not any(gmres(A, b, preconditioner=name, max_restarts=50).converged for name in PRECONDITIONERS)
    solution = solve(A, b)
    assert solution.method in ("gmres+ilutp", "lu")
    assert solution.x == pytest.approx(1, abs=1e-6)
    assert any(attempt.startswith("gmres+jacobi: set-up fails") for attempt in solution.attempts)


def test_a_singular_system_is_solved_if_it_has_a_solution_and_not_otherwise():
    A = sparse.diags_array(np.arange(225) >= 3, dtype=float) @ shuffled()
    b = A @ np.arange(225.0)
    solution = solve(A, b)
    assert (solution.converged, solution.method) == (True, "regularised_lu")
    assert np.linalg.norm(b - A @ solution.x) <= 1e-8 * np.linalg.norm(b)
    b[0] = 100
    failure = solve(A, b)
    assert (failure.converged, failure.status) == (False, "stagnated")
    assert failure.residual == pytest.approx(100 / np.linalg.norm(b), rel=1e-3)


@given(st.integers(1, 7), st.integers(0, 10**6), st.sampled_from([0, 3, 20, 150]), st.booleans())
def test_success_holds_in_exact_arithmetic(rows, seed, decades, consistent):
    random = np.random.default_rng(seed)
    A = random.integers(-2, 3, (rows, rows)) * 10 ** random.uniform(-decades, decades, (rows, rows))
    b = A @ np.ones(rows) if consistent else random.normal(size=rows)
    solution = solve(A, b)
    assert np.isfinite(solution.x).all()
    assert solution.converged == (solution.status == "converged") == (solution.residual <= 1e-8)
    if consistent and not decades:
        assert solution.converged
    if solution.converged and b.any():
        assert exact_residual(A, b, solution.x) <= Fraction(1.001e-8) ** 2


def test_a_residual_that_only_rounding_makes_small_does_not_pass():
    A, x = sparse.csr_array([[1.0, 1, 1]] * 3), np.array([1e17, 1.0, -1e17 + 16])
    b = A @ x
    assert exact_residual(A, b, x) > 1e-3
    assert true_residual(A, b, x, 1e-8) > 1e-8


@given(st.integers(1, 30), st.integers(0, 999), st.sampled_from([0.02, 0.1, 0.5]))
def test_structural_rank_is_the_rank_with_random_values(rows, seed, density):
    A = sparse.random_array((rows, rows), density=density, format="csr", rng=seed)
    assert structural_rank(A) == np.linalg.matrix_rank(A.toarray())


def test_a_zero_right_hand_side_gives_zero():
    solution = solve(shuffled(), np.zeros(225))
    assert (solution.converged, solution.residual, solution.x.any()) == (True, 0, False)


def test_the_race_leaves_a_stalling_favourite_and_can_take_it_up_again():
    A = laplacian(60)
    slow, fast = (
        Entrant(name, GmresRun(A, np.ones(3600), name, restart=5), 1.0) for name in ("none", "ilu0")
    )
    slow.cost_left, fast.cost_left = 1, 200
    entrants = [slow, fast]
    assert [each.name for each in race(entrants, 1e-8, 1000, np.inf)] == ["ilu0"]
    assert (entrants, slow.run.iterations) == ([slow], 60)
    assert [each.run.status for each in race(entrants, 1e-8, np.inf, np.inf)] == ["converged"]


def test_the_trend_of_a_history_gives_the_iterations_left():
    assert iterations_left(10.0 ** -np.linspace(0, 2, 41), 1e-8) == pytest.approx(120)
    assert iterations_left(np.ones(41), 1e-8) == np.inf


def test_threads_each_get_their_own_answer():
    A = shuffled()
    with ThreadPoolExecutor(2) as pool:
        solutions = list(pool.map(lambda scale: solve(A, A @ np.full(225, scale)), [1.0, 2.0, 3.0, 4.0]))
    assert [solution.x.mean() for solution in solutions] == pytest.approx([1, 2, 3, 4])


def test_a_crash_in_superlu_is_a_status(worker):
    worker("import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.kill(os.getpid(), 11)")
    solution = solve(shuffled(), np.arange(225.0))
    assert not solution.converged
    assert "lu: SuperLU's process crashed or ran out of memory (status -11)" in solution.attempts


def test_a_hang_in_superlu_ends_at_the_time_limit(worker):
    worker("import time; time.sleep(600)")
    began = perf_counter()
    solution = solve(shuffled(100), np.arange(10_000.0), time_limit=0.5)  # more than a pipe holds
    assert solution.status == "time_limit"
    assert perf_counter() - began < 120


def test_no_time_gives_a_status_and_a_bad_limit_an_error():
    assert solve(laplacian(40), np.ones(1600), time_limit=0).status == "time_limit"
    for limit in (-1, np.nan, "soon"):
        with pytest.raises(ValueError, match="time_limit"):
            solve([[1]], [1], time_limit=limit)


def test_real_matrices_that_the_six_cannot_solve(shared_data):
    from perfatlas.solver import read_matrix

    for name in ("HB/west0479", "HB/nnc666", "HB/mbeacxc", "Hamrle/Hamrle2"):
        A = read_matrix(shared_data / "suitesparse" / "matrices" / f"{name}.mtx.xz")
        b = A @ np.ones(A.shape[0])
        solution = solve(A, b)
        assert solution.converged
        assert np.linalg.norm(b - A @ solution.x) <= 1e-8 * np.linalg.norm(b)
