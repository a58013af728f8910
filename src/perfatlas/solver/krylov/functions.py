"""Operators and preconditioners that callers supply, as the functions that the C code calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from perfatlas.core.errors import InputError

Callback = Callable[[bytearray], np.ndarray]
Function = Callable[[np.ndarray], Any]


def is_operator(matrix: Any) -> bool:
    """Whether it is known only by its products, as SciPy's LinearOperator is."""
    return hasattr(matrix, "matvec") and hasattr(matrix, "shape")


def product_callback(operator: Any) -> Callback:
    rows, columns = operator.shape
    if rows != columns:
        raise InputError(f"The operator is rectangular ({rows} × {columns}), but must be square.")
    return _callback(operator.matvec, rows, "operator")


def preconditioner_callback(given: Any, rows: int) -> Callback:
    return _callback(preconditioner_function(given, rows), rows, "preconditioner")


def preconditioner_function(given: Any, rows: int) -> Function:
    """`given` applies M⁻¹: a function, an operator, a matrix, a factorisation or a PyAMG hierarchy."""
    if hasattr(given, "aspreconditioner"):
        given = given.aspreconditioner()
    shape = getattr(given, "shape", (rows, rows))
    if tuple(shape) != (rows, rows):
        raise InputError(f"The preconditioner has shape {shape}, but the matrix is {rows} × {rows}.")
    if sp.issparse(given) or isinstance(given, np.ndarray):
        function = given.dot
    else:
        function = getattr(given, "matvec", None) or getattr(given, "solve", given)
    if not callable(function):
        raise InputError(
            f"Unknown preconditioner {given!r}. Give a name, or something that applies M⁻¹: "
            "a function, a LinearOperator, a matrix, a factorisation with `solve`, or a PyAMG hierarchy."
        )
    return _in_its_own_type(function)


def _in_its_own_type(function: Function) -> Function:
    """SuperLU and PyAMG raise TypeError for a vector of a wider type than that of their matrix."""

    def single(vector: np.ndarray) -> np.ndarray:
        size = np.float64(np.abs(vector).max() or 1)  # a small residual would underflow
        narrow = (vector / size).astype(np.complex64 if vector.dtype.kind == "c" else np.float32)
        return size * np.asarray(function(narrow))

    def by_parts(real: Function) -> Function:
        return lambda vector: np.array(real(vector.real.copy())) + 1j * real(vector.imag.copy())

    chosen: list[Function] = []

    def apply(vector: np.ndarray) -> Any:
        if chosen:
            return chosen[0](vector)
        ways = [function, single] + [by_parts(function), by_parts(single)] * (vector.dtype.kind == "c")
        refusals = []
        for way in ways:
            try:
                answer = way(vector)
            except TypeError as refusal:
                refusals.append(refusal)
            else:
                chosen.append(way)
                return answer
        raise refusals[0]

    return apply


def _callback(function: Function, rows: int, name: str) -> Callback:
    def call(vector: bytearray) -> np.ndarray:
        answer = np.asarray(function(np.frombuffer(vector)))
        if answer.size != rows or answer.dtype.kind not in "iuf":
            raise InputError(
                f"The {name} must return one real number per row, "
                f"but gave shape {answer.shape} of type {answer.dtype} for {rows} rows."
            )
        return np.ascontiguousarray(answer, dtype=np.float64)

    return call
