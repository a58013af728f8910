import numpy as np
import pytest
from scipy import sparse

from perfatlas.solver.models.probes import probe
from perfatlas.solver.selection.descriptions import describe
from perfatlas.solver.solving.features import matrix_features
from perfatlas.solver.solving.system import System


def tridiagonal(below, on, above, rows=100):
    return sparse.diags_array(
        [below, on, above], offsets=[-1, 0, 1], shape=(rows, rows), format="csr", dtype=float
    )


def test_features_of_a_laplacian():
    found = matrix_features(System(tridiagonal(-1, 2, -1)))
    expected = {"log_rows": 2, "log_entries": np.log10(298), "asymmetry": 0, "zero_diagonal_share": 0}
    expected |= {"dominant_share": 1, "opposing_share": 1, "row_scale_decades": np.log10(4 / 3)}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_features_of_a_skew_matrix():
    found = matrix_features(System(tridiagonal(-1, 0, 1)))
    assert (found["asymmetry"], found["zero_diagonal_share"], found["dominant_share"]) == (1, 1, 0)


@pytest.mark.parametrize("scale", [0, 1e-320, 1e-200, 1e200, 8e307])
def test_extreme_values_give_finite_features_and_probes(scale):
    A = tridiagonal(1, 2, 1) * scale
    numbers = [value for value in describe(A, 8).values() if not isinstance(value, bytes)]
    assert np.isfinite(np.array(numbers, np.float32)).all()


def test_a_probe_is_ten_steps_of_least_squares_over_the_krylov_space():
    A = tridiagonal(-1.2, 2.5, -0.8)
    b = A @ np.ones(100)
    basis = b[:, None] / np.linalg.norm(b)
    for _ in range(9):
        basis = np.linalg.qr(np.column_stack([basis, A @ basis[:, -1]]))[0]
    residual = np.sqrt(np.linalg.lstsq(A @ basis, b)[1][0]) / np.linalg.norm(b)
    values = probe(A, b, "none").values
    assert values["none_iterations"] == 10
    assert values["none_log_residual"] == pytest.approx(np.log10(residual))
