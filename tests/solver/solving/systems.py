"""Small systems whose kind is known, and exact arithmetic to judge answers by."""

from fractions import Fraction

import numpy as np
from scipy import sparse


def laplacian(side, dimensions=2, floating=False):
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side)).tolil()
    if floating:
        line[0, 0] = line[-1, -1] = 1
    A = line
    for _ in range(dimensions - 1):
        A = sparse.kronsum(A, line)
    A = sparse.csr_array(A)
    A.eliminate_zeros()
    return A


def convected(side):
    return sparse.csr_array(
        laplacian(side) + sparse.diags_array([-0.5, 0.5], offsets=[-1, 0], shape=(side**2,) * 2)
    )


def shuffled(side=15):
    """Well conditioned, but with zeros on the diagonal and a spectrum all around the origin."""
    return laplacian(side)[np.random.default_rng(0).permutation(side * side)]


def saddle(side):
    K = laplacian(side)
    B = sparse.eye_array(side**2, format="csr")[::3] - 0.5 * sparse.eye_array(side**2, k=1, format="csr")[::3]
    return sparse.block_array([[K, B.T], [B, None]], format="csr")


def random_solution(A, *shape):
    return np.random.default_rng(1).random((A.shape[0], *shape))


def relative_error(x, exact):
    return np.linalg.norm(x - exact) / np.linalg.norm(exact)


def exact_residual(A, b, x):
    """The square of the relative residual, in rational arithmetic."""
    rows = zip(sparse.csr_array(A).toarray(), b, strict=True)
    gaps = (
        Fraction(value) - sum(Fraction(a) * Fraction(v) for a, v in zip(row, x, strict=True))
        for row, value in rows
    )
    return sum(gap**2 for gap in gaps) / sum(Fraction(value) ** 2 for value in b)
