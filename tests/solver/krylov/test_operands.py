"""Whatever form a system comes in, it is solved the same or refused with the cause."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from perfatlas.solver import gmres
from tests.solver import textbook

CLEAN = textbook.stencil(5)
B = np.arange(25.0)


def altered(matrix=CLEAN, **arrays):
    """A copy with other arrays, put in behind SciPy's back."""
    matrix = matrix.copy()
    for name, change in arrays.items():
        setattr(matrix, name, change(getattr(matrix, name)))
    return matrix


def jumbled():
    """Each entry is split in two, and each row reversed."""
    order = np.concatenate([np.arange(*CLEAN.indptr[i : i + 2])[::-1].repeat(2) for i in range(25)])
    return sp.csr_array((CLEAN.data[order] / 2, CLEAN.indices[order], CLEAN.indptr * 2))


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


FORMS = {
    **{name: CLEAN.asformat(name) for name in ("csc", "coo", "bsr", "dia", "lil", "dok")},
    **{kind: CLEAN.astype(kind) for kind in ("int8", "int64", "float32", "longdouble")},
    "csr_matrix": sp.csr_matrix(CLEAN),
    "dense": CLEAN.toarray(),
    "half floats": CLEAN.toarray().astype(np.float16),
    "lists": CLEAN.toarray().tolist(),
    "jumbled": jumbled(),
    "64-bit indices": altered(indices=np.int64, indptr=np.int64),
    "big-endian": altered(data=lambda a: a.astype(">f8"), indices=lambda a: a.astype(">i4")),
    "strided": altered(data=lambda a: a.repeat(2)[::2]),
    "read-only": altered(data=read_only, indices=read_only, indptr=read_only),
    "unaligned": altered(data=unaligned, indices=unaligned),
    "spare room": altered(data=lambda a: np.append(a, np.nan), indices=lambda a: np.append(a, np.int32(-7))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_matrix_gives_the_same_and_is_left_alone(form):
    A, b = FORMS[form], B.copy()
    before = {name: getattr(A, name).copy() for name in ("data", "indices", "indptr") if hasattr(A, "indptr")}
    np.testing.assert_allclose(gmres(A, b, preconditioner="ssor").x, gmres(CLEAN, B, preconditioner="ssor").x)
    for name, array in before.items():
        np.testing.assert_array_equal(getattr(A, name), array)
    np.testing.assert_array_equal(b, B)


@pytest.mark.parametrize(
    "b",
    [
        B.tolist(),
        B.astype(int),
        B[:, None],
        B[None],
        B.repeat(2)[::2],
        unaligned(B),
        sp.csc_array(B[:, None]),
    ],
)
def test_every_form_of_right_hand_side_gives_the_same(b):
    np.testing.assert_array_equal(gmres(CLEAN, b).x, gmres(CLEAN, B).x)


@pytest.mark.parametrize("form", [sp.coo_array, sp.csr_array])
def test_duplicates_of_small_integers_do_not_overflow(form):
    place = ([0, 0], [0, 0]), ([0, 0], [0, 2])
    values = np.int8([100, 100])
    A = form((values, place[0])) if form is sp.coo_array else form((values, *place[1]))
    assert gmres(A, [200]).x == pytest.approx([1])


def with_entry(value, at=7):
    return lambda array: np.where(np.arange(len(array)) == at, array.dtype.type(value), array)


@pytest.mark.parametrize(
    ("A", "b", "message"),
    [
        (CLEAN * 1j, B, "matrix is complex"),
        (CLEAN, B * 1j, "right-hand side is complex"),
        (CLEAN[:, :24], B, r"rectangular \(25 × 24\)"),
        (sp.hstack([CLEAN, sp.csr_array((25, 1))], format="csr"), B, "rectangular"),
        (altered(data=with_entry(np.nan)), B, "nan at row 2, column 1"),
        (altered(data=with_entry(-np.inf)), 0 * B, "-inf at row 2, column 1"),
        (sp.csr_array(([1e308, 1e308], [0, 0], [0, 2])), [1], "not finite"),
        (CLEAN, with_entry(np.inf)(B), "inf at index 7"),
        (CLEAN, B[1:], "25 values"),
        (CLEAN, B.reshape(5, 5), "one vector"),
        (CLEAN, np.ma.masked_greater(B, 3), "masked"),
        (CLEAN, ["1"] * 25, "real numbers"),
        ([[1, 2], [3]], [1, 2], "not an array"),
        ("matrix.mtx", B, "read_matrix"),
        (altered(indices=with_entry(25)), B, "corrupt"),
        (altered(indices=with_entry(-1)), B, "corrupt"),
        (altered(indices=lambda a: a.astype(np.int64) + 2**32), B, "corrupt"),
        (altered(indices=lambda a: a + 0.5), B, "corrupt"),
        (altered(indptr=with_entry(10**9)), B, "corrupt"),
        (altered(indptr=lambda a: a[:-1]), B, "corrupt"),
        (altered(data=lambda a: a[:-1]), B, "corrupt"),
        (altered(CLEAN.tocsc(), indices=with_entry(10**9)), B, "corrupt"),
        (altered(CLEAN.tocoo(), row=with_entry(10**9)), B, "corrupt"),
    ],
)
def test_bad_systems_are_refused_with_the_cause(A, b, message):
    with pytest.raises(ValueError, match=message):
        gmres(A, b)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("preconditioner", "ILU(0)", "Did you mean 'ilu0'"),
        ("preconditioner", None, "Did you mean 'none'"),
        ("spmv", ["rows"], "Unknown spmv"),
        ("restart", 0, "restart must be"),
        ("restart", 2.5, "restart must be"),
        ("max_restarts", -1, "max_restarts must be"),
        ("threads", 0, "threads must be"),
        ("rtol", np.nan, "rtol must be"),
        ("rtol", "1e-8", "rtol must be"),
        ("time_limit", -1, "time_limit must be"),
        ("x0", B * np.nan, "start vector is not finite"),
    ],
)
def test_bad_options_are_refused_by_name(option, value, message):
    with pytest.raises(ValueError, match=message):
        gmres(CLEAN, B, **{option: value})


def test_a_cycle_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit is 10,000"):
        gmres(sp.eye_array(20_000), np.ones(20_000), restart=20_000)


def test_huge_counts_mean_no_limit_and_results_can_be_pickled():
    result = gmres(CLEAN, B, max_restarts=10**30, threads=10**9, restart=np.int64(30))
    assert pickle.loads(pickle.dumps(result)).converged
