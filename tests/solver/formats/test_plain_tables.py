"""Triplets and dense matrices as pandas, R and spreadsheets save them, and files that need an option."""

import io
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from typer.testing import CliRunner

from perfatlas.cli.solver import commands
from perfatlas.core.errors import InputError
from perfatlas.solver.matrices.formats import read_matrix, read_rhs
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.listing import list_sources

pytestmark = pytest.mark.filterwarnings("error")
DENSE = np.array([[4.5, 1.25, 0], [-1500.5, 3.75, 0], [0, 0, 2]])
A = sparse.coo_array(DENSE)
TABLE = pd.DataFrame({"row": A.row + 1, "col": A.col + 1, "value": A.data})
CSV = TABLE.to_csv(index=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "m"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(path, **options).toarray()

    return read


def workbook(table, **options):
    table.to_excel(file := io.BytesIO(), **options)
    return file.getvalue()


FORMS = {
    "quoted decimal commas": TABLE.to_csv(index=False, header=False, decimal=","),
    "decimal commas between blanks": TABLE.to_csv(index=False, header=False, decimal=",", sep=" "),
    "thousands": CSV.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
    "value first": TABLE[["value", "row", "col"]].to_csv(index=False),
    "a header in a comment": "% made by hand\n% value j i\n"
    + TABLE.iloc[:, ::-1].to_csv(sep=" ", index=False, header=False),
    "other names": CSV.replace("row,col,value", "from,to,k"),
    **{
        names: TABLE[["col", "row", "value"]].to_csv(index=False, header=names.split(","))
        for names in ("colonne,ligne,valeur", "ja,ia,a", "col (1-based),row (1-based),val")
    },
    "Shift JIS headers": TABLE.iloc[:, ::-1].to_csv(index=False, header=["値", "列", "行"]).encode("cp932"),
    "as pandas prints it": TABLE.to_string(),
    "Markdown": "|row|col|value|\n|--:|--:|--:|\n" + "".join(f"|{i}|{j}|{x}|\n" for i, j, x in TABLE.values),
    "pandas's index": TABLE.to_csv(),
    "pandas's index, saved again": TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "pandas without names": TABLE.set_axis(range(3), axis=1).to_csv(),
    "R's write.csv": '"","i","j","x"\n' + TABLE.set_axis(range(1, 6)).to_csv(header=False, quoting=1),
    "R's write.table": '"i" "j" "x"\n' + TABLE.set_axis(range(1, 6)).to_csv(header=False, sep=" "),
    "R's x first, and its index last": TABLE.iloc[:, ::-1]
    .assign(n=range(5))
    .to_csv(index=False, header=[*"xji", ""]),
    "R's index, saved again": TABLE.to_csv(header=list("ijv"), index_label="X"),
    "titles": "Stiffness, lower floor\nfrom run 7 of May\n\n" + CSV,
    "a title without a header": "Stiffness matrix\n" + CSV.partition("\n")[2],
    **{
        title: f"{title}\n" + TABLE.to_csv(sep=" ", index=False, header=False)
        for title in (
            "% data from Bob",
            "% one row per entry",
            "Real valued matrix",
            "Values, first and second floor",
        )
    },
    "MATLAB's rows": TABLE.to_csv(sep=" ", index=False, header=False, lineterminator=";\n"),
    "remarks": TABLE.assign(note=["a, b", "", "", "c", ""]).to_csv(index=False),
    "workbook": workbook(TABLE),
    "parquet": TABLE.to_parquet(),
    "dense": pd.DataFrame(DENSE).to_csv(index=False, header=False),
    "dense with pandas's labels": pd.DataFrame(DENSE).to_csv(),
    "dense with pandas's header": pd.DataFrame(DENSE).to_csv(index=False),
    "dense with labels from 1": pd.DataFrame(DENSE, [1, 2, 3], [1, 2, 3]).to_csv(),
    "dense workbook": workbook(pd.DataFrame(DENSE), index=False, header=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_real_matrix(read, form):
    found = read(FORMS[form])
    assert (found.dtype, found.tolist()) == (np.float64, DENSE.tolist())


def test_a_quoted_decimal_comma_far_down_is_no_imaginary_part(read):
    text = "".join(f"{i},{i},2\n" for i in range(1, 400)) + '400,400,"4,5"\n'
    assert read(text)[-1, -1] == 4.5


@given(st.permutations(list(TABLE)), st.sampled_from(",;\t |"), st.sampled_from(".,"), st.booleans())
def test_reads_what_pandas_writes(read, order, separator, decimal, index):
    text = TABLE[order].to_csv(sep=separator, decimal=decimal, index=index, index_label="index")
    assert read(text).tolist() == DENSE.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("3.75", ""), "line 5: a value is missing"),
        (CSV.replace("2,2,", "#N/A,2,"), "line 5: '#N/A' is not a finite number"),
        (TABLE.to_csv().replace("3,2,2,", "3,2.5,2,"), "line 5: row index 2.5"),
        (TABLE.to_csv(header=False), "first column may number the lines"),
        (TABLE.iloc[[4, 0, 2, 3, 1]].to_csv(header=False), "first column may number the lines"),
        (TABLE.set_axis(range(3), axis=1).to_csv(index=False), "header that pandas gives"),
        (TABLE.assign(weight=1).to_csv(), "which of its 4 columns is which"),
        ("Values of K\n" + TABLE.to_csv(sep=" ", index=False, header=False), "a title or its header"),
        ("1 2 3 4 5\n6 7 8 9 0\n", "no triplets, nor a square matrix.*--layout dense"),
    ],
    ids=range(9),
)
def test_bad_tables_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_dense_or_triplets_is_asked(read):
    text = "3,1,2\n1,3,1\n2,2,5\n"
    with pytest.raises(InputError, match="--layout dense or --layout triplets"):
        read(text)
    assert read(text, layout="dense").tolist() == [[3, 1, 2], [1, 3, 1], [2, 2, 5]]
    assert read(text, layout="triplets").tolist() == [[0, 0, 1], [0, 5, 0], [2, 0, 0]]
    assert read("i,j,x\n" + text).tolist() == [[0, 0, 1], [0, 5, 0], [2, 0, 0]]


@pytest.mark.parametrize(("size", "first"), [(3, 0), (3, 1), (4, 0)])
def test_whole_numbers_under_numbered_columns_may_be_dense(read, size, first):
    dense = np.arange(size * size).reshape(size, size) % 5 + 1
    text = pd.DataFrame(dense, columns=range(first, first + size)).to_csv(index=False)
    with pytest.raises(InputError, match="--layout dense or --layout triplets"):
        read(text)
    assert read(text, layout="dense").tolist() == dense.tolist()


def test_complex_entries_with_one_in_each_row_are_no_numbered_lines(read):
    assert read("1 2 3 1\n2 1 5 -1\n").tolist() == [[0, 3 + 1j], [5 - 1j, 0]]


def test_triangular_or_symmetric_is_asked(read):
    text = "1 1 4\n2 1 -1\n"
    with pytest.raises(InputError, match="--symmetry general or --symmetry symmetric"):
        read(text)
    assert read(text, symmetry="general").tolist() == [[4], [-1]]
    assert read(text, symmetry="symmetric").tolist() == [[4, -1], [-1, 0]]
    with pytest.raises(InputError, match="contradict"):
        read(CSV, symmetry="symmetric")
    with pytest.raises(InputError, match="symmetry must be one of general"):
        read(text, symmetry="lower")


def test_the_command_and_the_config_take_the_options(tmp_path):
    (path := tmp_path / "lower.txt").write_text("1 1 4\n2 1 -1\n2 2 4\n")
    (tmp_path / "b").write_text("3\n3\n")
    arguments = ["solve", path, "--rhs", tmp_path / "b", "-o", tmp_path / "x", "--layout", "triplets"]
    CliRunner().invoke(commands, [*map(str, arguments), "--symmetry", "symmetric"], catch_exceptions=False)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "x"), [1, 1])

    entry = {"path": path, "layout": "triplets", "symmetry": "symmetric"}
    (plain,), (settled,) = (list_sources(SolverConfig(matrices=[each])) for each in (path, entry))
    assert settled.load().toarray().tolist() == [[4, -1], [-1, 4]]
    assert settled.fingerprint != plain.fingerprint


def quad(value):
    """Widen a double to IEEE's binary128, bit by bit."""
    (bits,) = struct.unpack(">Q", struct.pack(">d", value))
    exponent = (bits >> 52 & 0x7FF) - 1023 + 16383
    return (bits >> 63 << 127 | exponent << 112 | bits % 2**52 << 60).to_bytes(16) if value else bytes(16)


def petsc_diagonal(values, scalar):
    parts = np.array(values, complex).view(float) if "complex" in scalar else np.array(values, float)
    data = (
        b"".join(map(quad, parts))
        if "quad" in scalar
        else parts.astype(">f4" if "single" in scalar else ">f8").tobytes()
    )
    n = len(values)
    matrix = np.array([1211216, n, n, n, *[1] * n, *range(n)], ">i4").tobytes()
    return matrix + data + np.array([1211214, n], ">i4").tobytes() + data


@pytest.mark.parametrize(
    ("scalar", "values"),
    [
        ("single-complex", [3 + 1j, -0.5 - 0.25j, 7]),
        ("single-complex", [3.97 + 0.013j, -1, -1]),
        ("single-complex", [4, -1, 6]),
        ("single-complex", [-10000, -5714.287, 6666.667]),
        ("single-complex", [-1, 1 / 6, 2 / 3, 4]),
        ("quad", [-1.0625, -0.96875, 3.970703125]),
        ("quad", [6, -2, 1.5]),
        ("quad", [1e6 / 3, -0.1, 7.3, 2 / 7, 1e-9]),
    ],
)
def test_petsc_types_of_one_width_are_asked(read, tmp_path, scalar, values):
    content = petsc_diagonal(values, scalar)
    with pytest.raises(InputError, match=f"--scalar {scalar} "):
        read(content)
    np.testing.assert_allclose(read(content, scalar=scalar).diagonal(), values, rtol=1e-7)
    (tmp_path / "b").write_bytes(content)
    np.testing.assert_allclose(read_rhs(tmp_path / "b", len(values), scalar), values, rtol=1e-7)


@pytest.mark.parametrize("scalar", ["double", "double-complex", "quad-complex"])
@pytest.mark.parametrize("values", [[4, -1, 4], [1024, -256, 1], [0.1, 1 / 3, np.pi, 1e9 / 7]])
def test_usual_petsc_types_need_no_option(read, scalar, values):
    assert read(petsc_diagonal(values, scalar)).diagonal().tolist() == values
