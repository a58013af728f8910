"""No method may call a residual small that exact arithmetic finds large."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

from perfatlas.solver import gmres, read_matrix
from perfatlas.solver.krylov import checks
from perfatlas.solver.krylov.iterative import KrylovSolver
from perfatlas.solver.krylov.names import METHODS, PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.krylov.operands import checked_matrix
from tests.solver import textbook

pytestmark = pytest.mark.usefixtures("instruction_set")


def solvers(A):
    for method, names in METHODS.items():
        yield from (KrylovSolver(A, method, name) for name in names)
        yield KrylovSolver(aslinearoperator(np.asarray(A, dtype=float)), method)
    for spmv in SPMV_KERNELS:
        yield from (KrylovSolver(A, "gmres", name, spmv=spmv) for name in PRECONDITIONERS)


def nearly_singular(random):
    rows = random.integers(2, 6)
    factor = random.integers(-6, 7, (rows, rows - 1)).astype(float)
    A = factor @ (factor.T if random.integers(2) else random.integers(-3, 4, (rows - 1, rows)))
    return A + np.diag(random.normal(size=rows)) * random.choice([0, 1e-15, 1e-12, 1e-9, 1e-7])


def test_an_inconsistent_system_never_converges():
    for solver in solvers([[-6, -3], [-4, -2]]):
        result = solver.solve([2, 2], max_iterations=200)
        assert not result.converged
        assert result.residual > 0.1  # the least possible is 0.196
        assert result.history[-1] > 0.1 or result.status == "restart_limit"


def test_the_nearly_singular_field_case(shared_data):
    A = read_matrix(shared_data / "field-cases/nearly-singular.mtx")
    for solver in solvers(A.toarray()):
        result = solver.solve(np.ones(3), max_iterations=200)
        assert not result.converged
    result = gmres(A, np.ones(3))
    assert result.residual >= textbook.exact_residual(A, np.ones(3), result.x) / 1.1


def test_verdicts_and_residuals_hold_in_exact_arithmetic():
    random, passed = np.random.default_rng(0), []
    for _ in range(40):
        A = nearly_singular(random) * 10.0 ** random.choice([0, 0, -150, 150])
        b, rtol = random.integers(1, 5, len(A)), random.choice([1e-4, 1e-8, 1e-12])
        for solver in solvers(A):
            result = solver.solve(b, rtol=rtol, max_iterations=60)
            exact = textbook.exact_residual(A, b, result.x)
            assert result.converged == (result.residual <= rtol)
            assert exact <= rtol or not result.converged
            passed.append(result.converged)
    assert 0.05 < np.mean(passed) < 0.95


@pytest.mark.parametrize("method", METHODS)
def test_a_start_that_only_rounding_makes_look_right_is_not_taken(method):
    A, x0 = sp.csr_array([[3.0, 1.0], [6.0, 2.0]]), np.array([2.0**52 + 1, -3 * 2.0**52])
    b = A @ x0
    assert textbook.exact_residual(A, b, x0) == 0.25
    assert KrylovSolver(A, method).solve(b, x0=x0, max_iterations=0).residual == pytest.approx(0.25)


@pytest.mark.parametrize("method", METHODS)
def test_a_true_solution_passes_however_much_cancels(method):
    A, x = np.array([[1.0, 1.0], [1.0, 1.0 + 2.0**-40]]), np.array([1 - 2.0**40, 2.0**40])
    assert KrylovSolver(A, method).solve([1, 2], x0=x, rtol=0).converged


@pytest.mark.parametrize("scale", [1, 1e-305, 1e290])
def test_the_residuals_on_their_own(scale):
    random = np.random.default_rng(1)
    for _ in range(60):
        A = checked_matrix(nearly_singular(random) * scale)
        x = np.linalg.svd(A.toarray() / scale)[2][-1] * 10.0 ** random.integers(0, 16)
        if not (b := A @ x).any():
            continue
        exact = textbook.exact_residual(A, b, x)
        for rtol in (0, 1e-8, 1e-2):
            assert (checks.proven_residual(A, b, x, rtol) <= rtol) <= (exact <= rtol)
        if scale >= 1:
            # With fused products, as on AArch64, rounding alone can fail the plain residual.
            loose = 2 * exact + 1e-14
            if exact and np.linalg.norm(checks.residual(A, b, x)[0] / scale) <= loose * np.linalg.norm(
                b / scale
            ):
                assert checks.proven_residual(A, b, x, loose) <= loose
            r, terms = checks.residual(A, b, x, precise=True)
            expected = np.array([float(value) for value in textbook.exact_residuals(A, b, x)])
            assert (abs(r - expected) <= 1e-15 * abs(expected) + 1e-30 * terms).all()
            np.testing.assert_allclose(terms, abs(A) @ abs(x) + abs(b))
    assert checks.proven_residual(checked_matrix(sp.eye_array(1)), [1e-300], [1e300], 1e-8) == np.inf
