"""Operators and preconditioners that the caller supplies."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from perfatlas.solver import bicgstab, cg, gmres
from perfatlas.solver.krylov import multigrid
from tests.solver import textbook

pyamg = pytest.importorskip("pyamg", reason="PyAMG has wheels for x86-64 only")

A = textbook.stencil(30)
B = np.random.default_rng(0).standard_normal(900)
each_method = pytest.mark.parametrize("method", [cg, bicgstab, gmres])


@each_method
def test_an_operator_takes_the_steps_of_its_matrix(method):
    given, own = (method(matrix, B) for matrix in (sla.aslinearoperator(A), A))
    assert given.converged
    np.testing.assert_allclose(given.history[:10], own.history[:10], rtol=1e-6)
    np.testing.assert_allclose(given.x, own.x, atol=1e-5)


@each_method
def test_every_form_of_preconditioner_is_taken(method):
    factors, inverse = sla.splu(A.tocsc()), np.linalg.inv(A.toarray())
    for exact in (factors, factors.solve, inverse, sla.aslinearoperator(inverse)):
        result = method(sla.aslinearoperator(A), B, preconditioner=exact)
        assert (result.converged, result.iterations) == (True, 1)
    scaled = method(A, B, preconditioner=sp.diags_array(1 / A.diagonal()))
    np.testing.assert_allclose(scaled.history[:9], method(A, B, preconditioner="jacobi").history[:9])
    assert method(A, B, preconditioner=pyamg.ruge_stuben_solver(A)).iterations < 10


@each_method
def test_a_function_may_keep_or_change_its_argument(method):
    kept = []

    def halve(v):
        kept.append(v)
        v /= 2
        return v

    assert method(A, B, preconditioner=halve).converged
    np.testing.assert_allclose(kept[0], B / np.linalg.norm(B) / 2)


@each_method
def test_what_cannot_work_is_refused_with_its_cause(method):
    operator = sla.aslinearoperator(A)
    for matrix, preconditioner, message in [
        (operator, "jacobi", "needs the matrix's entries"),
        (sla.aslinearoperator(A[:, 1:]), "none", "rectangular"),
        (operator * 1j, "none", "operator must return one real number per row"),
        (A, sp.eye_array(3), r"shape \(3, 3\)"),
        (A, lambda v: None, "preconditioner must return one real number per row"),
        (A, 3, "Unknown preconditioner 3"),
        (A, multigrid.build_hierarchy(textbook.stencil(9), "classical"), "does not fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            method(matrix, B, preconditioner=preconditioner)
    with pytest.raises(ZeroDivisionError):
        method(A, B, preconditioner=lambda v: 1 / 0)
