"""The process that runs SuperLU. It answers requests on standard input until that closes.

It is started by path, and imports nothing of perfatlas.
"""

import math
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import norm
from scipy.sparse.csgraph import maximum_flow
from scipy.sparse.linalg import LinearOperator, gmres, spilu, splu

Vector = NDArray[np.float64]
Inverse = Callable[[Vector], Vector]

DROP_TOLERANCE = 1e-5
FILL_FACTOR = 15
REGULARISATION = 1e-10
SCALING_PASSES = 3
RESTART = 30
MAX_CYCLES = 12
# A cycle that leaves more of the residual than this is the last: the next method will be quicker.
USEFUL_REDUCTION = 0.2
# GMRES aims this far below the tolerance, since applying the factors again to its answer loses accuracy.
SAFETY = 0.25


def structural_rank(A: sparse.csr_array) -> int:
    """The most entries that share no row or column, as a flow through the rows and then the columns.

    SciPy's function of this name takes hundreds of times as long on some matrices, such as Hamrle/Hamrle2.
    """
    if A.diagonal().all():
        return A.shape[0]
    rows, entries = A.shape[0], A.tocoo()
    lines, source, sink = np.arange(rows), 2 * rows, 2 * rows + 1
    tails = np.concatenate([np.full(rows, source), entries.row, rows + lines]).astype(np.int32)
    heads = np.concatenate([lines, rows + entries.col, np.full(rows, sink)]).astype(np.int32)
    network = sparse.csr_array((np.ones(len(tails), np.int32), (tails, heads)), shape=(sink + 1, sink + 1))
    return int(maximum_flow(network, source, sink, method="dinic").flow_value)


def _full_rank(A: sparse.csr_array) -> sparse.csc_array:
    """SuperLU can crash on a structurally singular matrix, so it never sees one."""
    if structural_rank(A) < A.shape[0]:
        raise RuntimeError("the matrix is structurally singular")
    return A.tocsc()


def _incomplete(A: sparse.csr_array) -> Inverse:
    return spilu(_full_rank(A), drop_tol=DROP_TOLERANCE, fill_factor=FILL_FACTOR).solve


def _complete(A: sparse.csr_array) -> Inverse:
    return splu(_full_rank(A)).solve


def _regularised(A: sparse.csr_array) -> Inverse:
    """Aᵀ(AAᵀ + δ²I)⁻¹, near the pseudo-inverse, from an augmented matrix that is regular whatever A is."""
    rows = A.shape[0]
    shift = REGULARISATION * sparse.eye_array(rows)
    factors = splu(sparse.block_array([[shift, A], [A.T, -shift]], format="csc"))
    return lambda residual: factors.solve(np.concatenate([residual, np.zeros(rows)]))[rows:]


FACTORISATIONS = {"ilutp": _incomplete, "lu": _complete, "regularised_lu": _regularised}


def _scaled_inverse(A: sparse.csr_array, method: str) -> Inverse:
    """Factorise after Ruiz's scaling, so that pivots and dropped entries are compared in like units."""
    scaled = A.copy()
    scaled.eliminate_zeros()
    left, right = np.ones(A.shape[0]), np.ones(A.shape[0])
    for _ in range(SCALING_PASSES):
        largest = (abs(scaled).max(axis=axis).toarray().ravel() for axis in (1, 0))
        by_row, by_column = (1 / np.sqrt(np.where(values > 0, values, 1)) for values in largest)
        scaled.data *= np.repeat(by_row, np.diff(scaled.indptr)) * by_column[scaled.indices]
        left, right = left * by_row, right * by_column
    inverse = FACTORISATIONS[method](scaled)
    return lambda residual: right * inverse(left * residual)


def factorise_and_solve(method: str, A: sparse.csr_array, b: Vector, rtol: float) -> tuple[Vector, int]:
    """Apply the factors, and refine by GMRES with them as preconditioner. Gives x and the iterations."""
    inverse = _scaled_inverse(A, method)
    operator = LinearOperator(A.shape, lambda vector: A @ inverse(vector), dtype=np.float64)
    steps: list[float] = []
    options = {"restart": RESTART, "maxiter": 1, "callback": steps.append, "callback_type": "pr_norm"}

    def error(x: Vector) -> float:
        return norm(b - A @ x, check_finite=False)

    x = min(np.zeros_like(b), inverse(b), key=error)  # NaN is never less, so the first argument then stays
    target, before = rtol * norm(b), math.inf
    for _ in range(MAX_CYCLES):
        if not target < (size := error(x)) < USEFUL_REDUCTION * before:
            break
        correction, _ = gmres(operator, (b - A @ x) / size, rtol=SAFETY * target / size, **options)
        x, before = min(x, x + size * inverse(correction), key=error), size
    return x, len(steps)


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # SuperLU prints
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # if memory runs out, this process goes first
    while True:
        seconds, request = pickle.load(sys.stdin.buffer)
        signal.alarm(math.ceil(seconds) + 1)  # ends this process even if the caller is no longer there to
        reply: tuple[Vector, int] | str
        try:
            reply = factorise_and_solve(*request)
        except (RuntimeError, MemoryError, ValueError) as error:
            reply = str(error).strip() or "out of memory"
        signal.alarm(0)
        pickle.dump(reply, replies)
        replies.flush()
        del request, reply


if __name__ == "__main__":
    with suppress(EOFError):
        serve()
