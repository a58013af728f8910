"""AMD, CHOLMOD and UMFPACK, from the libraries that come with cvxopt.

They are called through their C interfaces. cvxopt's own wrappers copy a matrix in time that is quadratic in
a column's length, share one CHOLMOD state among all threads, and make UMFPACK refine every solve.
"""

import ctypes
import weakref
from ctypes import POINTER, Structure, byref, c_double, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from importlib import import_module

import numpy as np
from scipy.sparse import csr_array

from perfatlas.solver.solving.outcome import GaveUp, Indefinite

CHOLMOD_REAL, CHOLMOD_COMPLEX = 1, 2
CHOLMOD_SIMPLICIAL, CHOLMOD_SUPERNODAL = 0, 2
CHOLMOD_A = 0
UMFPACK_CONTROL = 20
UMFPACK_STRATEGY, UMFPACK_IRSTEP, UMFPACK_SYM_PIVOT_TOLERANCE = 5, 7, 15
UMFPACK_STRATEGY_UNSYMMETRIC, UMFPACK_STRATEGY_SYMMETRIC = 1, 3
UMFPACK_A = 0
UMFPACK_FAILURES = {1: "the matrix is singular", -1: "out of memory"}


class _Common(Structure):
    """The start of cholmod_common, then more room than any version needs for the rest."""

    _fields_ = (
        ("growth", c_double * 3),
        ("sizes", c_size_t * 2),
        ("supernodal_switch", c_double),
        ("supernodal", c_int),
        ("final", c_int * 6),
        ("zrelax", c_double * 3),
        ("nrelax", c_size_t * 3),
        ("prefer", c_int * 2),
        ("quick_return_if_not_posdef", c_int),
        ("prefer_binary", c_int),
        ("print", c_int),
        ("precise", c_int),
        ("try_catch", c_int),
        ("error_handler", c_void_p),
        ("nmethods", c_int),
        ("rest", c_double * 2048),
    )


class _Sparse(Structure):
    _fields_ = (
        *((name, c_size_t) for name in ("nrow", "ncol", "nzmax")),
        *((name, c_void_p) for name in ("p", "i", "nz", "x", "z")),
        *((name, c_int) for name in ("stype", "itype", "xtype", "dtype", "sorted", "packed")),
    )


class _Dense(Structure):
    _fields_ = (
        *((name, c_size_t) for name in ("nrow", "ncol", "nzmax", "d")),
        *((name, c_void_p) for name in ("x", "z")),
        *((name, c_int) for name in ("xtype", "dtype")),
    )


class _Factor(Structure):
    """The start of cholmod_factor. `minor` is the column at which factorising failed, or else `n`."""

    _fields_ = (("n", c_size_t), ("minor", c_size_t))


@cache
def _library(module: str) -> ctypes.CDLL:
    """A library's functions are found through the cvxopt module that links it."""
    library = ctypes.CDLL(import_module(f"cvxopt.{module}").__file__)
    if module == "cholmod":
        library.cholmod_analyze_p.restype = POINTER(_Factor)
        library.cholmod_solve.restype = POINTER(_Dense)
    return library


def _address(array: np.ndarray) -> c_void_p:
    return c_void_p(array.ctypes.data)


def minimum_degree(A: csr_array) -> np.ndarray:
    """AMD's order of elimination for the pattern of A + Aᵀ."""
    order = np.empty(A.shape[0], np.int32)
    arrays = map(_address, (A.indptr, A.indices, order))
    if _library("amd").amd_order(A.shape[0], *arrays, None, None) < 0:
        raise MemoryError
    return order


class Cholesky:
    """CHOLMOD's LLᵀ in dense blocks if `supernodal`, and else its LDLᵀ, which takes pivots of either sign."""

    def __init__(self, A: csr_array, order: np.ndarray, supernodal: bool) -> None:
        self._library = library = _library("cholmod")
        self._common = common = _Common()
        library.cholmod_start(byref(common))
        if (common.supernodal_switch, common.nrelax[2], common.print) != (40, 48, 3):
            raise GaveUp("this version of CHOLMOD lays its settings out in an unknown way")
        common.print, common.nmethods, common.quick_return_if_not_posdef = 0, 1, True
        common.supernodal = CHOLMOD_SUPERNODAL if supernodal else CHOLMOD_SIMPLICIAL
        self._kind = CHOLMOD_COMPLEX if A.dtype.kind == "c" else CHOLMOD_REAL
        # Rows read as columns are the transpose, which for a Hermitian matrix is the conjugate.
        values = A.data.conj()
        pointers = A.indptr.ctypes.data, A.indices.ctypes.data, None, values.ctypes.data, None
        matrix = _Sparse(*A.shape, A.nnz, *pointers, stype=1, xtype=self._kind, sorted=True, packed=True)
        self._factor = library.cholmod_analyze_p(
            byref(matrix), _address(order), None, c_size_t(0), byref(common)
        )
        weakref.finalize(self, self._free, library, self._factor, common)
        if not (self._factor and library.cholmod_factorize(byref(matrix), self._factor, byref(common))):
            raise GaveUp("out of memory")
        if self._factor.contents.minor < A.shape[0]:
            raise Indefinite("the matrix is not definite") if supernodal else GaveUp("a pivot is zero")

    @staticmethod
    def _free(library: ctypes.CDLL, factor: "ctypes._Pointer[_Factor]", common: _Common) -> None:
        library.cholmod_free_factor(byref(factor), byref(common))
        library.cholmod_finish(byref(common))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        count, size = rows.shape
        right = _Dense(size, count, rows.size, size, rows.ctypes.data, None, self._kind)
        solved = self._library.cholmod_solve(CHOLMOD_A, self._factor, byref(right), byref(self._common))
        if not solved:
            raise MemoryError
        result = np.empty_like(rows)
        ctypes.memmove(result.ctypes.data, solved.contents.x, result.nbytes)
        self._library.cholmod_free_dense(byref(solved), byref(self._common))
        return result


class Multifrontal:
    """UMFPACK's LU. It prefers pivots on the diagonal in `order`, or without one orders the columns."""

    def __init__(self, A: csr_array, order: np.ndarray | None, pivoting: bool = True) -> None:
        library, columns = _library("umfpack"), A.tocsc()
        prefix = "umfpack_zl_" if A.dtype.kind == "c" else "umfpack_dl_"
        # A complex array is two arguments, of which the second is null when the parts alternate in the first.
        self._imaginary = (None,) if A.dtype.kind == "c" else ()
        self._solve = getattr(library, f"{prefix}solve")
        self._control = control = (c_double * UMFPACK_CONTROL)()
        getattr(library, f"{prefix}defaults")(control)
        control[UMFPACK_IRSTEP], control[UMFPACK_STRATEGY] = 0, UMFPACK_STRATEGY_UNSYMMETRIC
        if not pivoting:
            control[UMFPACK_SYM_PIVOT_TOLERANCE] = 0
        if order is not None:
            control[UMFPACK_STRATEGY], order = UMFPACK_STRATEGY_SYMMETRIC, order.astype(np.int64)
        arrays = columns.indptr.astype(np.int64), columns.indices.astype(np.int64), columns.data
        matrix = *map(_address, arrays), *self._imaginary
        size, first = c_int64(A.shape[0]), None if order is None else _address(order)
        symbolic, self._numeric = c_void_p(), c_void_p()
        weakref.finalize(self, getattr(library, f"{prefix}free_numeric"), byref(self._numeric))
        status = getattr(library, f"{prefix}qsymbolic")(
            size, size, *matrix, first, byref(symbolic), control, None
        )
        status = status or getattr(library, f"{prefix}numeric")(
            *matrix, symbolic, byref(self._numeric), control, None
        )
        getattr(library, f"{prefix}free_symbolic")(byref(symbolic))
        if status:
            raise GaveUp(UMFPACK_FAILURES.get(status, f"UMFPACK ended with status {status}"))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        result, no_matrix = np.empty_like(rows), (None, None, None, *self._imaginary)
        for x, b in zip(result, rows, strict=True):
            vectors = _address(x), *self._imaginary, _address(b), *self._imaginary
            if self._solve(c_int64(UMFPACK_A), *no_matrix, *vectors, self._numeric, self._control, None):
                raise MemoryError
        return result
