"""Triplets, PETSc's files, the number parser, several right-hand sides, and the limits."""

import gzip
import io
import sys

import numpy as np
import pytest
from scipy import sparse

from perfatlas.core.errors import InputError
from perfatlas.solver.matrices.formats import read_matrix, read_rhs
from perfatlas.solver.matrices.formats.solutions import write_solution

pytestmark = pytest.mark.filterwarnings("error")
DENSE = np.array([[2.5, -1, 0], [0, 3, 0], [7, 0, 0.25]])
A = sparse.coo_array(DENSE)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "m").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "m"

    return save


def listed(line="{} {} {}", base=1):
    return "".join(
        line.format(i + base, j + base, v) + "\n" for i, j, v in zip(*A.coords, A.data, strict=True)
    )


def petsc(integer, scalar, factor=1):
    integers = np.array([1211216, 3, 3, 5, 2, 1, 2, *A.col], integer).tobytes()
    vector = np.array([1211214, 3], integer).tobytes() + np.array([1, 2, 4], scalar).tobytes()
    return integers + (factor * A.data).astype(scalar).tobytes() + vector


LIS = f"{BANNER}3 3 5 1 1\n{listed()}1 1\n2 2\n3 4\n1 9\n2 9\n3 9\n"
FORMS = {
    "triplets": listed(),
    "from zero": listed(base=0),
    "matlab": listed("{:.7e} {:.7e} {:.7e}"),
    "csv": "row,col,value\r\n" + listed("{},{},{}\r"),
    "columns first": "col row value\n" + listed("{1} {0} {2}"),
    "decimal commas": listed("{};{};{}").replace(".", ","),
    "no banner": "% note\n3 3 5\n" + listed(),
    "hypre": "0 2 0 2\n" + listed(base=0),
    "lis": LIS,
    "petsc": petsc(">i4", ">f8"),
    "petsc 64": petsc(">i8", ">f8"),
    "petsc single": petsc(">i4", ">f4"),
    "petsc dense": np.array([1211216, 3, 3, -1], ">i4").tobytes() + DENSE.astype(">f8").tobytes(),
    "boeing": "t\n 3 1 1 1 0\nRUA 3 3 5 0\n(1X,4I1) (2X,5I1) (5(1P,E8.1))\n 1356\n  13123\n"
    " 2.5E+00 7.0E+00-1.0E+00 3.0E+00 2.5E-01\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(saved, form):
    np.testing.assert_array_equal(read_matrix(saved(FORMS[form])).toarray(), DENSE)


def test_complex_values_and_the_vectors_after_a_matrix(saved):
    for content in (petsc(">i8", ">c16", 1j), listed("{} {} 0 {}")):
        np.testing.assert_array_equal(read_matrix(saved(content)).toarray(), 1j * DENSE)
    for content in (petsc(">i4", ">f8"), petsc(">i8", ">c16"), LIS):
        assert read_rhs(saved(content), 3).tolist() == [1, 2, 4]


def test_doubtful_forms_warn(saved):
    with pytest.warns(match="both triangles"):
        full = read_matrix(saved("%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n2\n3\n"))
    assert full.toarray().tolist() == [[1, 2], [2, 3]]
    with pytest.warns(match="line 1: 'times 1000' is taken for a title"):
        read_rhs(saved("times 1000\n1.5\n2\n"), 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("3 3 9\n" + listed(), "promises 9 entries, but 5"),
        ("0 1 0 1\n0 0 1.5\n1 2 1.5\n", "one process's part"),
        ("9 1 2\n1 8 1\n2 1 1\n", "--layout dense or --layout triplets"),
        ("1,1, 1,1, 4.0\n1,2, 1,1, -1.0\n", "Abaqus"),
        ("Mat Object: 1 MPI process\n  type: seqaij\nrow 0: (0, 4.)\n", "-mat_view binary"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n0\n3\n", "contradict"),
        (petsc(">i4", ">f8")[:70], "cut short"),
        (bytes(range(256)), "unknown binary data"),
        (f"{BANNER}99000000 99000000 1\n1 1 1\n", "an entry for every 10"),
        (f"{BANNER}99000000 99000000 99000000\n1 1 1\n", "but 1 follow"),
        (gzip.compress(f"{BANNER}1 1 1\n".encode()) + gzip.compress(b"1 1 1\n" * 2**17) * 5000, "but more"),
        (gzip.compress(f"{BANNER}1 1 1\n".encode()) + gzip.compress(b"% a\n" * 2**18) * 5000, "other text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_matrix(saved(content))


def test_numbers_are_rounded_as_python_rounds_them(saved):
    random = np.random.default_rng(0)
    doubles = np.frombuffer(random.bytes(8 * 20_000))
    doubles = [*doubles[np.isfinite(doubles)].tolist(), *random.normal(size=20_000).tolist()]
    texts = [
        f"{value:.{digits}e}" for value, digits in zip(doubles, random.integers(8, 24, 40_000), strict=False)
    ]
    texts += [
        "9007199254740993",
        "9007199254740993.0000000001",
        "4.9e-324",
        "0.000000000000000000000123",
        ".5",
        "5.",
    ]
    places = random.permutation(len(texts))
    body = "".join(f"{place + 1} 1 {texts[place]}\n" for place in places)
    matrix = read_matrix(saved(f"{BANNER}{len(texts)} 1 {len(texts)}\n{body}"))
    assert matrix.data.tolist() == [float(text) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        "b =\n\n   1.0e+03 *\n\n    0.5000\n   -0.2500\n    2.0000\n",
        "b =\n 1.0e+03 *\n Columns 1 through 2\n 0.5000 -0.2500\n Column 3\n 2.0000\n",
        "Vec Object: 2 MPI processes\n  type: mpi\nProcess [0]\n500.\nProcess [1]\n-250.\n2000.\n",
        "0 2\n0 500\n1 -250\n2 2000\n",
        "%%MatrixMarket vector coordinate real general\n3\n1 500\n2 -250\n3 2000\n",
    ],
    ids=["matlab", "matlab row", "petsc", "hypre", "lis"],
)
def test_vectors_as_tools_print_them(saved, text):
    assert read_rhs(saved(text), 3).tolist() == [500, -250, 2000]


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".mtx", ".npy", ".npz"])
@pytest.mark.parametrize("x", [DENSE[0] / 3j, DENSE[:, :2] / 3, DENSE[:, :2] / (3 - 1j)], ids=range(3))
def test_a_written_solution_reads_back(tmp_path, suffix, x):
    write_solution(tmp_path / f"x{suffix}", x)
    np.testing.assert_array_equal(read_rhs(tmp_path / f"x{suffix}", 3), x)


def test_standard_input_is_read_no_further_than_the_limit(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1 " * 2**22)))
    with pytest.raises(InputError, match="standard input: a line is longer than the limit"):
        read_rhs("-", 3)
    assert sys.stdin.buffer.tell() < 2**22
