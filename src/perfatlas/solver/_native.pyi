from collections.abc import Callable

import numpy as np

class Handle: ...

def inspect(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, rows: int, /) -> int:
    """The flaw of a square CSR matrix, or 0."""

def setup_work(run: Handle, /) -> int:
    """About the multiply-adds of an ILU(0) or ILUT factorisation; 0 for other preconditioners."""

def start(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    b: np.ndarray,
    x: np.ndarray,
    from_zero: bool,
    preconditioner: int,
    external: Callable[[bytes], bytes] | None,
    spmv: int,
    restart: int,
    rtol: float,
    max_cycles: int,
    threads: int,
    seconds: float,
    max_setup_work: int,
    keep_history: bool,
    /,
) -> Handle | int:
    """Sets a run up, or returns the flaw of its arrays. `x` gets the solution; it may hold a start."""

def advance(run: Handle, steps: int, seconds: float, settle: bool, /) -> tuple[int, int, float, int]:
    """Iterates; returns status (0: unfinished), iterations, the residual of `x`, and where set-up failed.

    `x` changes at the end of each cycle and, with `settle`, on return.
    """

def history(run: Handle, /) -> bytes:
    """The relative residual estimates as float64, if the run keeps them."""

def use_avx2(wanted: bool, /) -> bool:
    """Chooses the AVX2 or the portable kernels for the whole process. Returns whether AVX2 is in use."""
