"""Every implementation against dense textbook versions, on both instruction sets."""

import csv

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.solver import gmres, read_matrix
from perfatlas.solver.krylov.gmres import GmresRun
from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from tests.solver import textbook

KERNELS = (*SPMV_KERNELS, "auto")
SHAPES = textbook.shapes()


def random_vector(A):
    return np.random.default_rng(1).standard_normal(A.shape[0])


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("preconditioner", PRECONDITIONERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_iterates_are_the_textbooks(shape, preconditioner):
    A = SHAPES[shape]
    if (shape, preconditioner) == ("constant stencil", "ilut"):
        pytest.skip("ILUT may keep either of two equal entries")
    b = random_vector(A)
    M = textbook.preconditioner_matrix(A, preconditioner)
    expected = textbook.gmres_iterate(A, b, M, steps=10, restart=6)
    for spmv in KERNELS:
        run = GmresRun(A, b, preconditioner, spmv, restart=6, rtol=0)
        run.advance(10)
        np.testing.assert_allclose(run.result().x, expected, atol=1e-9 * abs(expected).max(), err_msg=spmv)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("preconditioner", PRECONDITIONERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_fast_path_follows_the_papers_residuals_after_repacking(shape, preconditioner):
    A = SHAPES[shape]
    runs = [
        GmresRun(A, random_vector(A), preconditioner, spmv, restart=5, rtol=0) for spmv in ("rows", "auto")
    ]
    for run in runs:
        run.advance(100)  # rtol = 0 makes the forecast long, so the fast path repacks at once
    paper, fast = (run.history[:8] for run in runs)
    np.testing.assert_allclose(fast, paper, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("spmv", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_threads_change_only_the_rounding(shape, spmv, large_shapes):
    A = large_shapes[shape]
    b = random_vector(A)
    options = {"spmv": spmv, "restart": 7, "max_restarts": 1, "rtol": 0}
    if spmv == "auto":
        options |= {"preconditioner": "dilu", "max_restarts": 4}
    one, three, again = (gmres(A, b, threads=threads, **options) for threads in (1, 3, 3))
    np.testing.assert_allclose(three.x, one.x, atol=1e-9 * abs(one.x).max())
    np.testing.assert_array_equal(three.x, again.x)


@pytest.fixture(scope="module")
def large_shapes():
    return textbook.shapes(size=9)


@given(
    rows=st.integers(1, 70),
    per_row=st.integers(0, 12),
    seed=st.integers(0, 10**6),
    preconditioner=st.sampled_from(PRECONDITIONERS),
    spmv=st.sampled_from(KERNELS),
    restart=st.integers(4, 80),
)
def test_dominant_systems_are_solved(rows, per_row, seed, preconditioner, spmv, restart):
    A = textbook.scattered(rows, per_row, seed) + sp.eye_array(rows)
    b = random_vector(A)
    result = gmres(A, b, preconditioner=preconditioner, spmv=spmv, restart=restart)
    assert (result.converged, result.status, result.reason) == (True, "converged", "")
    np.testing.assert_allclose(result.x, np.linalg.solve(A.toarray(), b), atol=1e-6)


@pytest.mark.parametrize("spmv", KERNELS)
@given(rows=st.integers(1, 40), seed=st.integers(0, 10**6), preconditioner=st.sampled_from(PRECONDITIONERS))
def test_any_system_gets_an_honest_answer(spmv, rows, seed, preconditioner):
    generator = np.random.default_rng(seed)
    A = sp.random_array((rows, rows), density=generator.random() ** 2, format="csr", rng=generator)
    A.data *= 10.0 ** generator.integers(-8, 8, A.nnz)
    b = generator.standard_normal(rows)
    result = gmres(A, b, preconditioner=preconditioner, spmv=spmv, max_restarts=5)
    assert np.isfinite(result.x).all()
    assert result.residual <= 1
    exact = textbook.exact_residual(A, b, result.x)
    rounding = rows * np.finfo(float).eps * np.linalg.norm(abs(A) @ abs(result.x)) / np.linalg.norm(b)
    assert result.residual == pytest.approx(exact, rel=1e-6, abs=1e-12 + rounding)
    assert exact <= 1.1 * result.residual + 1e-8
    assert result.converged == (result.residual <= 1e-8) == (result.status == "converged")


@pytest.mark.parametrize("spmv", KERNELS)
def test_products_handle_empty_and_very_long_rows(spmv):
    dense = np.zeros((400, 400))
    dense[[3, 200, 390]] = np.random.default_rng(0).random((3, 400))
    dense[201:300, 201:300] = np.eye(99)
    b = random_vector(dense)
    result = gmres(dense, b, spmv=spmv, restart=2, max_restarts=1)
    np.testing.assert_allclose(result.x, textbook.gmres_iterate(dense, b, np.eye(400), 2, 2), rtol=1e-8)


def test_slices_give_the_same_iterates_as_one_call():
    A = SHAPES["varying stencil"]
    b = random_vector(A)
    whole = gmres(A, b, spmv="rows", restart=10)
    run = GmresRun(A, b, spmv="rows", restart=10)
    while not run.advance(7):
        assert run.result().residual == pytest.approx(run.history[-1], rel=1e-4)
    np.testing.assert_array_equal(run.result().x, whole.x)
    assert len(run.history) == whole.iterations + 1
    assert run.history[0] == 1


@pytest.mark.parametrize("preconditioner", PRECONDITIONERS)
def test_cycles_of_one_step_and_repeated_results_agree_with_the_papers(preconditioner):
    A = SHAPES["varying stencil"]
    for restart, steps in ((1, 3), (30, 1)):
        paper, fast = (
            GmresRun(A, random_vector(A), preconditioner, spmv, restart) for spmv in ("rows", "auto")
        )
        for run in (paper, fast):
            run.advance(steps)
            run.result()
        np.testing.assert_allclose(fast.result().x, paper.result().x, atol=1e-10)


def test_a_function_can_precondition():
    A = SHAPES["scattered"]
    inverse = np.linalg.inv(A.toarray())
    assert GmresRun(A, random_vector(A), lambda v: inverse @ v).finish().iterations == 1
    with pytest.raises(ZeroDivisionError):
        GmresRun(A, random_vector(A), lambda v: 1 / 0).finish()
    with pytest.raises(ValueError, match="one real number per row"):
        GmresRun(A, random_vector(A), lambda v: v[1:]).finish()


def test_a_factorisation_stops_at_its_limit_of_work():
    A = SHAPES["scattered"]
    work = GmresRun(A, random_vector(A), "ilut").setup_work
    assert GmresRun(A, random_vector(A), "ilut", max_setup_work=work).status is None
    assert GmresRun(A, random_vector(A), "ilut", max_setup_work=work - 1).status == "time_limit"


def test_one_dense_row_does_not_make_ilu0_quadratic(large_shapes):
    A = large_shapes["arrow"]
    assert GmresRun(A, random_vector(A), "ilu0").setup_work < 100 * A.nnz


def test_iteration_counts_agree_with_the_reference_on_real_matrices(shared_data):
    folder = shared_data / "suitesparse"
    with (folder / "gmres-reference.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    short = [row for row in rows if row["status"] == "converged" and int(row["iterations"]) <= 100]
    paths = {row["matrix"]: folder / "matrices" / f"{row['matrix']}.mtx.xz" for row in short}
    matrices = {name: read_matrix(path) for name, path in paths.items() if path.stat().st_size < 30_000}
    short = [row for row in short if row["matrix"] in matrices]
    assert len(short) > 100
    for spmv in ("balanced", "auto"):
        agreeing = 0
        for row in short:
            A = matrices[row["matrix"]]
            result = gmres(A, A @ np.ones(A.shape[0]), preconditioner=row["preconditioner"], spmv=spmv)
            agreeing += result.converged and abs(result.iterations - int(row["iterations"])) <= 1
        assert agreeing >= 0.95 * len(short), spmv
