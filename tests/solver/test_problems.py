import numpy as np
import pytest
from scipy.sparse.linalg import spsolve

from perfatlas.solver.matrices.problems import KINDS, build

INDEFINITE = {"stokes2d", "darcy2d", "control2d", "helmholtz2d", "helmholtz3d"}
UNSYMMETRIC = {"convection2d", "convection3d", "pagerank"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_problem_follows_its_seed_and_has_the_algebra_of_its_kind(kind):
    (A, b), (again, _), (other, _) = (build(kind, 300, seed) for seed in (0, 0, 1))
    assert A.data.tolist() == again.data.tolist()
    assert (A.data.tolist() == other.data.tolist()) == kind.startswith("stencil")
    dense = A.toarray()
    assert b.shape == A.shape[:1]
    assert b.any()
    assert np.linalg.cond(dense) < 1e10
    assert np.allclose(dense, dense.T) == (kind not in UNSYMMETRIC)
    if kind not in UNSYMMETRIC:
        assert (np.linalg.eigvalsh(dense)[0] < 0) == (kind in INDEFINITE)


def test_the_peak_of_a_stencil_is_the_known_one():
    """On the unit square, the solution of -Δu = 1 peaks at 0.07367."""
    assert spsolve(*build("stencil2d", 31**2)).max() / 32**2 == pytest.approx(0.07367, rel=2e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_moving_a_beam_as_a_whole_strains_only_the_elements_at_the_clamp(dimensions):
    A, _ = build(f"elasticity{dimensions}d", 3000)
    forces = A @ np.tile(np.eye(dimensions)[0], A.shape[0] // dimensions)
    assert 0 < np.mean(np.abs(forces) > 1e-10) < 0.2
