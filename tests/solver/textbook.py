"""Slow, dense versions of the preconditioners and of the methods, and the systems to try them on."""

import math
from fractions import Fraction

import numpy as np
import scipy.sparse as sp


def preconditioner_matrix(A, name):
    """M as a dense matrix."""
    dense = A.toarray()
    lower, diagonal, upper = np.tril(dense, -1), np.diag(dense).copy(), np.triu(dense, 1)
    if name == "none":
        return np.eye(len(dense))
    if name == "jacobi":
        return np.diag(diagonal)
    if name in ("ilu0", "ic0", "ilut"):
        factors = _ilut(dense) if name == "ilut" else _ilu0(dense)
        return (np.tril(factors, -1) + np.eye(len(dense))) @ np.triu(factors)
    if name == "dilu":
        for i in range(len(dense)):
            diagonal[i] -= np.sum(dense[i, :i] * dense[:i, i] / diagonal[:i])
    return (np.diag(diagonal) + lower) @ np.diag(1 / diagonal) @ (np.diag(diagonal) + upper)


def _ilu0(dense):
    factors, pattern = dense.copy(), dense != 0
    for i in range(len(dense)):
        for k in np.flatnonzero(pattern[i, :i]):
            factors[i, k] /= factors[k, k]
            factors[i, k + 1 :] -= factors[i, k] * factors[k, k + 1 :] * pattern[i, k + 1 :]
    return factors


def _ilut(dense, tau=1e-8):
    factors = dense.copy()
    for i, row in enumerate(factors):
        mean = np.abs(row[row != 0]).mean()
        for k in range(i):
            row[k] = row[k] / factors[k, k] if abs(row[k] / factors[k, k]) > tau else 0
            row[k + 1 :] -= row[k] * factors[k, k + 1 :]
        left, right = row[:i], row[i + 1 :]
        right[np.abs(right) <= tau * mean] = 0
        left[np.argsort(-np.abs(left))[5:]] = 0
        right[np.argsort(-np.abs(right))[4:]] = 0
        row[i] = row[i] or (1e-4 + tau) * mean
    return factors


def gmres_iterate(A, b, M, steps, restart):
    """The iterate after `steps` steps, each cycle as a least-squares problem over its Krylov space."""
    operator, x = A @ np.linalg.inv(M), np.zeros(len(b))
    for done in range(0, steps, restart):
        residual = b - A @ x
        basis = residual[:, None] / np.linalg.norm(residual)
        for _ in range(min(restart, steps - done) - 1):
            basis = np.linalg.qr(np.column_stack([basis, operator @ basis[:, -1]]))[0]
        x += np.linalg.solve(M, basis @ np.linalg.lstsq(operator @ basis, residual)[0])
    return x


def cg_iterate(A, b, M, steps):
    """The point of the Krylov space with the least error in A's norm."""
    basis = np.linalg.solve(M, b)[:, None]
    for _ in range(steps - 1):
        basis = np.linalg.qr(np.column_stack([basis, np.linalg.solve(M, A @ basis[:, -1])]))[0]
    return basis @ np.linalg.solve(basis.T @ (A @ basis), basis.T @ b)


def exact_residuals(A, b, x):
    """b − A x in rational numbers."""
    A = sp.coo_array(A)
    r = [Fraction(float(value)) for value in b]
    for i, j, value in zip(A.row, A.col, A.data, strict=True):
        r[i] -= Fraction(float(value)) * Fraction(x[j])
    return r


def exact_residual(A, b, x):
    squares = sum(value**2 for value in exact_residuals(A, b, x))
    return math.sqrt(squares / sum(Fraction(float(value)) ** 2 for value in b))


def true_residual(A, b, x):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


def with_values(pattern, seed=0, dominance=1.02):
    """Random negative values on `pattern`, and a diagonal that makes the matrix just diagonally dominant."""
    off = sp.csr_array(sp.triu(pattern, 1) + sp.tril(pattern, -1), dtype=float)
    off.eliminate_zeros()
    off.data = -np.random.default_rng(seed).uniform(0.1, 1, off.nnz)
    return sp.csr_array(off + sp.diags_array(0.01 - dominance * off.sum(axis=1)))


def stencil(side, dimensions=2, wind=0.0):
    """Convection and diffusion with constant coefficients."""
    line = sp.diags_array([-1 - wind, 2, -1 + wind], offsets=[-1, 0, 1], shape=(side, side))
    matrix = line
    for _ in range(dimensions - 1):
        matrix = sp.kronsum(matrix, line)
    return sp.csr_array(matrix)


def scattered(rows, per_row=4, seed=0):
    density = min(per_row / rows, 1)
    return with_values(sp.random_array((rows, rows), density=density, rng=seed), seed)


def shapes(size=1):
    """Matrices that reach each layout of the fast path, with sizes that are no multiple of four."""
    side = 13 * size
    band = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
    arrow = sp.lil_array(scattered(side * side, 2))
    arrow[0, :] = arrow[:, 0] = arrow[-1, :] = 1
    return {
        "constant stencil": stencil(side, wind=0.2),
        "varying stencil": with_values(stencil(side)),
        "nine points": with_values(sp.kron(band, band, format="csr")),
        "blocks": with_values(sp.kron(stencil(7 * size), np.ones((3, 3)), format="csr")),
        "narrow band": with_values(_band(side * side)),
        "scattered": scattered(side * side + 2),
        "arrow": with_values(arrow),
    }


def definite_shapes(size=1):
    """Symmetric positive definite matrices with the patterns of `shapes`."""
    definite = {}
    for name, A in shapes(size).items():
        off = sp.triu(A + A.T, 1)
        off = off + off.T
        diagonal = np.full(A.shape[0], 8.0) if name == "constant stencil" else 0.01 - 1.02 * off.sum(axis=1)
        definite[name] = sp.csr_array(off + sp.diags_array(diagonal))
    return definite


def _band(rows):
    return sp.diags_array([1.0] * 5, offsets=[-5, -3, -2, 1, 2], shape=(rows, rows))
