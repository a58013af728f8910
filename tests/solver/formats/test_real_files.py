import csv
import re

import numpy as np
import pytest
from scipy import io, sparse

from perfatlas.solver.matrices.formats import read_matrix, read_rhs

REFUSED = {"zero_based_a2.mtx": "line 9.*start at 1", "bcsstk01_mod.mtx": "line 6.*value is missing"}


@pytest.mark.filterwarnings("ignore:.*both triangles")
def test_awkward_files_have_their_expected_contents(shared_data):
    folder = shared_data / "matrix-formats"
    with (folder / "EXPECTED.tsv").open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert expected
    for row in expected:
        path = folder / row["file"]
        if not row["rows"]:
            with pytest.raises(ValueError, match=f"{re.escape(row['file'])}.*{REFUSED[row['file']]}"):
                read_matrix(path)
            continue
        A = read_matrix(path)
        assert isinstance(A, sparse.csr_array)
        counts = [int(row[key]) for key in ("rows", "cols", "stored_entries", "nonzeros")]
        assert [*A.shape, A.nnz, A.count_nonzero()] == counts, path
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(A.data.sum(), complex(row["sum"]), 1e-10, 1e-12, err_msg=str(path))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("bcsstk01.rsa", "bcsstk01.rb"),
        ("can_24.psa", "can___24.mtx"),
        ("fs_183_6.rua", "fs_183_6_Dexp_DERIVED.mtx"),
        ("west0067.rua", "west0067_jumbled.mtx"),
        ("west0067.rua", "west0067_RB.tar.gz"),
    ],
)
def test_one_matrix_in_two_formats_is_the_same(shared_data, first, second):
    A, B = (read_matrix(shared_data / "matrix-formats" / name).toarray() for name in (first, second))
    np.testing.assert_allclose(A, B, rtol=1e-12)


@pytest.mark.parametrize("name", ["young1c", "cha", "csa", "plskz362", "full_symmetric", "ch3-3-b2"])
def test_agrees_with_scipy(shared_data, name):
    path = shared_data / "matrix-formats" / f"{name}.mtx"
    assert (read_matrix(path) != sparse.csr_array(io.mmread(path, spmatrix=False))).nnz == 0


def test_right_hand_side_of_a_collection_archive(shared_data):
    assert np.count_nonzero(read_rhs(shared_data / "matrix-formats" / "well1033.tar.gz", 1033)) > 1000
