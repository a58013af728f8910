import json

import numpy as np
import pytest
from scipy import io, sparse
from typer.testing import CliRunner

from perfatlas.cli.app import app
from perfatlas.core.errors import InputError


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def saved(path, rows):
    with path.open("wb") as file:
        io.mmwrite(file, sparse.coo_array(np.array(rows, dtype=float)))
    return path


@pytest.fixture
def matrix(tmp_path):
    return saved(tmp_path / "行列 [a] $b.mtx", [[0, 3, 0], [2, 0, 1], [0, 1, 4]])


def test_advise_keeps_standard_output_for_json(perfatlas, matrix):
    done = perfatlas("advise", matrix, "--among", "paper", "--json", "-")
    ranking = json.loads(done.stdout)["ranking"]
    assert len({(each["preconditioner"], each["spmv"]) for each in ranking}) == 24
    assert ranking[-1]["slowdown"] is None
    assert f"{matrix}: 3 rows, 5 entries, 2 zeros on the diagonal" in done.stderr
    assert "set-up fails" in done.stderr and "-pc_type none" in done.stderr


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("x.txt", np.loadtxt),
        ("x.NPY", np.load),
        ("x.mtx", io.mmread),
        ("x.mat", lambda path: io.loadmat(path)["x"]),
    ],
)
def test_solve_writes_what_other_tools_read(matrix, tmp_path, name, read):
    (tmp_path / "b.txt").write_text("1\n0\n1\n")
    done = invoke("solve", matrix, "--rhs", tmp_path / "b.txt", "-o", tmp_path / name, "--json", "-")
    assert (done.exit_code, json.loads(done.stdout)["converged"]) == (0, True)
    assert np.ravel(read(tmp_path / name)) == pytest.approx([-1 / 12, 1 / 3, 1 / 6], rel=1e-13)


def test_without_a_right_hand_side_the_solution_is_ones(matrix, tmp_path):
    assert "Solved by " in invoke("solve", matrix, "-o", tmp_path / "x").output
    assert np.loadtxt(tmp_path / "x") == pytest.approx([1, 1, 1])


def test_a_failure_exits_with_1_and_keeps_an_earlier_solution(tmp_path):
    (tmp_path / "b").write_text("1 2")
    (tmp_path / "x").write_text("earlier")
    singular = saved(tmp_path / "a.mtx", [[1, 1], [1, 1]])
    done = invoke(
        "solve", singular, "--rhs", tmp_path / "b", "-o", tmp_path / "x", "--json", tmp_path / "out.json"
    )
    result = json.loads((tmp_path / "out.json").read_text())
    assert (done.exit_code, result["converged"], (tmp_path / "x").read_text()) == (1, False, "earlier")
    assert result["residual"] == pytest.approx(0.1**0.5)


def test_a_doubtful_answer_is_written_with_a_warning(tmp_path):
    singular = saved(tmp_path / "a.mtx", [[1, 1], [1, 1]])
    done = invoke("solve", singular, "-o", tmp_path / "x", "--json", "-")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["converged"], result["accurate"], result["error"]) == (
        0,
        True,
        False,
        None,
    )
    assert "Warning: The residual is small, but" in done.stderr
    assert np.loadtxt(tmp_path / "x").sum() == pytest.approx(2)


def test_a_null_space_is_given_in_a_file_or_recognised(tmp_path):
    (tmp_path / "v").write_text("1\n-1\n")
    matrix = saved(tmp_path / "a.mtx", [[1, 1], [1, 1]])
    done = invoke("solve", matrix, "--nullspace", tmp_path / "v", "-o", tmp_path / "x", "--json", "-")
    assert (json.loads(done.stdout)["accurate"], json.loads(done.stdout)["nullity"]) == (True, 1)
    assert np.loadtxt(tmp_path / "x") == pytest.approx([1, 1])
    floating = saved(tmp_path / "b.mtx", [[1, -1], [-1, 1]])
    assert "null space of dimension 1" in invoke("solve", floating, "--rhs", tmp_path / "v").output
    with pytest.raises(InputError, match=r"v: The matrix does not take"):
        invoke("solve", floating, "--nullspace", tmp_path / "v")


def test_the_transpose_can_be_solved(matrix, tmp_path):
    (tmp_path / "b").write_text("2 4 5")
    invoke("solve", matrix, "--transpose", "--rhs", tmp_path / "b", "-o", tmp_path / "x")
    assert np.loadtxt(tmp_path / "x") == pytest.approx([1, 1, 1])


def test_the_method_that_is_advised_can_be_named(matrix):
    done = invoke("advise", matrix, "--json", "-")
    best = json.loads(done.stdout)["ranking"][0]["method"]
    assert "Ruled out (the diagonal holds a zero): bicgstab+jacobi" in done.stderr
    assert json.loads(invoke("solve", matrix, "--method", best, "--json", "-").stdout)["method"] == best
    refused = invoke("solve", matrix, "--method", "cholmod")
    assert (refused.exit_code, "not symmetric and definite" in refused.output) == (1, True)


def test_an_input_is_never_overwritten(matrix):
    with pytest.raises(InputError, match="would overwrite the matrix"):
        invoke("solve", matrix, "-o", matrix)


@pytest.mark.parametrize("command", ["advise", "solve"])
def test_a_refusal_names_the_file(command, tmp_path):
    with pytest.raises(InputError, match=r"wide.mtx: The matrix is rectangular"):
        invoke(command, saved(tmp_path / "wide.mtx", [[1, 2]]))
