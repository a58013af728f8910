"""Feeds random systems to a given build of the solver: python -m tests.solver.krylov.fuzz LIBRARY CASES."""

import importlib.util
import sys
from collections import Counter

import numpy as np
import scipy.sparse as sp

from tests.solver import textbook


def random_matrix(random):
    rows = int(random.choice([1, 2, 3, 5, 8, 13, 64, 101, 530, 9001], p=[0.11] * 9 + [0.01]))
    kind = random.integers(3)
    if kind == 0:
        offsets = np.unique(random.integers(-min(rows - 1, 12), min(rows, 13), 6))
        A = sp.diags_array(list(random.normal(size=len(offsets))), offsets=offsets, shape=(rows, rows))
    else:
        block = random.integers(2, 6) if kind == 1 and rows < 1000 else 1
        A = sp.random_array((rows, rows), density=min(1, random.integers(6) / rows), rng=random)
        A = sp.kron(A, np.ones((block, block)), format="csr")
    A = sp.csr_array(A, dtype=float)
    if random.random() < 0.7:
        A = textbook.with_values(A, dominance=random.uniform(0.3, 1.2))
    return A * 10.0 ** random.choice([0, 0, 0, 0, 0, -310, -200, 200, 300])


def damage(A, random):
    array = [A.indptr, A.indices, A.data][random.integers(3)]
    if array.size:
        values = [np.nan, np.inf, 0, 1e308] if array is A.data else [-1, 0, 1, A.shape[0], A.nnz, 2**31 - 1]
        array[random.integers(array.size)] = random.choice(values)


def main(library, cases):
    name = "perfatlas.solver._native"
    native = sys.modules[name] = importlib.util.module_from_spec(
        importlib.util.spec_from_file_location(name, library)
    )
    from perfatlas.solver.krylov import gmres as krylov
    from perfatlas.solver.krylov import names, runs

    assert runs._native is native
    outcomes = Counter()
    for seed in range(cases):
        random = np.random.default_rng(seed)
        A = random_matrix(random)
        if random.random() < 0.2:
            damage(A, random)
        native.use_avx2(bool(random.integers(2)))
        spmv = random.choice([*names.SPMV_KERNELS, *["auto"] * 8])
        options = int(random.integers(1, 40)), random.choice([0, 1e-8, 1e-3]), 4, int(random.integers(1, 4))
        try:
            run = krylov.GmresRun(
                A, random.normal(size=A.shape[0]), random.choice(names.PRECONDITIONERS), spmv, *options
            )
            run.advance(int(random.integers(9)))
            run.result()
            result = run.finish()
        except ValueError:
            outcomes["refused"] += 1
            continue
        assert np.isfinite(result.x).all() and np.isfinite(A.data[: A.nnz]).all() and result.residual <= 1, (
            seed
        )
        outcomes[result.status] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
