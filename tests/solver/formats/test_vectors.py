import gzip
import io
import tarfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.core.errors import InputError
from perfatlas.solver.matrices.formats import read_rhs

VECTOR = [1.5, -2000.25, 3.0]
ARRAY = "%%MatrixMarket matrix array real general\n3 1\n1.5\n-2000.25\n3\n"


def workbook(table, **options):
    table.to_excel(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "b.txt"

    def read(content, rows=3):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rhs(path, rows).tolist()

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1.5\n-2000.25\n3\n",
        "# from numpy\n1.5\r\n\r\n-2.00025D+03\r\n3",
        "1.5 -2000.25 3",
        "1.5,-2000.25,3,\n",
        "b;1,5;-2.000,25;3",
        "1,5\n-2000,25\n3\n",
        '"1.5"\n"-2,000.25"\n"3"\n',
        "Loads of 2024\n\nb\n1.5\n−2000.25\n３\n",
        "Title;;\n;;\n;b;\n;1,5;\n;-2000,25;\n;3;\n;;\n",
        "1\t1.5\n2\t-2000.25\n3\t3\n",
        "node,load\nleft,1.5\nmiddle,-2000.25\nright,3\n",
        "x,RHS,y\n7,1.5,8\n7,-2000.25,8\n7,3,8\n",
        "node,b,note\n,kN,\n1,1.5,top\n2,-2000.25,\n3,3,foot\n",
        "3\n1.5\n-2000.25\n3\n",
        "[1.5, -2000.25,\n 3]",
        "b = [1.5; -2000.25; 3];",
        "Vec Object: 1 MPI process\n  type: seq\n1.5\n-2000.25\n3.\n",
        pd.Series(VECTOR).to_csv(),
        pd.Series(VECTOR, name="b").to_csv(sep=";", decimal=","),
        "右辺\n1.5\n-2000.25\n3\n".encode("cp932"),
        "b\n1.5\n-2000.25\n3\n".encode("utf-16"),
        gzip.compress(ARRAY.encode()),
        "%%MatrixMarket vector coordinate real general\n3 3\n3 3\n1 1.5\n2 -2000.25\n",
        pd.DataFrame({"b": VECTOR}, [7, 3, 5]).to_parquet(),
        pd.DataFrame({"load": VECTOR}, [7, 3, 5]).to_parquet(),
        workbook(pd.Series(VECTOR)),
        workbook(pd.Series(VECTOR), index=False, header=False, startrow=2, startcol=1),
        workbook(pd.DataFrame({"node": ["left", "middle", "right"], "b": VECTOR})),
        '"x"\n"1" 1.5\n"2" -2000.25\n"3" 3\n',
        "Values,\nnode,b\n-,-\n1,1.5\n2,-2000.25\n3,3\n",
        "Values,\n1,1.5\n2,-2000.25\n3,3\n",
        "day,load\n2025-03-01,1.5\n2025-03-02,-2000.25\n2025-03-03,3\n",
    ],
    ids=range(32),
)
def test_every_form_gives_the_same_vector(read, content):
    assert read(content) == VECTOR


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n2\n", "2 values, but the matrix has 3 rows"),
        ("0\n1\n2\n3\n", "4 values.*header"),
        ("1\nabc\n3\n", "line 2: 'abc'"),
        ("1\nnan\n3\n", "line 2: 'nan' is not a finite"),
        ("i,b\n1,5\n2,\n3,7\n", "line 3: a value is missing"),
        ("i,load\n1,\n2,\n3,\n", "line 2: a value is missing"),
        ("1,5\n2,5\n3,5\n", "may be 1.5 or 5"),
        ("1,234\n5,678\n9,012\n", "may mean 1234 or 1.234"),
        ("x y\n5 6\n7 8\n9 10\n", "2 columns"),
        ("b\n1\n\n3\n", "line 3: a value is missing"),
        ("b\n#DIV/0!\n2\n3\n", "line 2: '#DIV/0!'"),
        ("# nothing\n", "no numbers"),
        (ARRAY.replace("3 1\n", "2 3\n1\n1\n1\n"), "2 × 3"),
        (ARRAY.replace("1.5", "inf"), "value 1 is inf"),
    ],
)
def test_bad_files_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"b.txt.*{cause}"):
        read(content)


def test_takes_the_companion_from_a_collection_archive(read):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as tar:
        for name, text in {"m/m.mtx": "", "m/m_x.mtx": "", "m/m_b.mtx": ARRAY}.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    assert read(file.getvalue()) == VECTOR


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from("\n\t ;,"))
def test_reads_what_numpy_writes(read, values, separator):
    file = io.BytesIO()
    np.savetxt(file, [values], delimiter=separator)
    assert read(file.getvalue(), len(values)) == values


@given(st.text('0123456789.,;-e "\t\n[]b', max_size=30), st.integers(1, 4))
def test_any_text_gives_a_whole_vector_or_a_message(read, text, rows):
    try:
        values = read(text, rows)
    except InputError as error:
        assert "b.txt" in str(error)
    else:
        assert len(values) == rows
        assert np.isfinite(values).all()
