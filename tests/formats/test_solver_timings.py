from pathlib import Path

from perfatlas.core.tables import read_parquet
from perfatlas.solver.selection.descriptions import DESCRIPTIONS, images_of
from perfatlas.solver.study.analysis import FORMATS
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.jobs import RECEIPT
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.table import TIMINGS, implementations_table

V1, V3 = Path(__file__).with_name("v1"), Path(__file__).with_name("v3")


def test_timings_of_version_1():
    """They are of the tests' made-up collection, whose matrix is diagonal."""
    config = SolverConfig(measurements=[V1 / "solver_timings.parquet"])
    frame = load_timings(config, plan(config)).frame
    assert (len(frame), set(frame.matrix), set(frame.nonzeros)) == (24, {"Lab/tank"}, {300})
    assert set(frame[frame.preconditioner == "jacobi"].iterations) == {1}
    assert frame[frame.best].seconds.item() == frame.seconds.min() > 0
    stored = read_parquet(V1 / "solver_timings.parquet")
    assert implementations_table(frame)[stored.columns].astype(stored.dtypes).equals(stored), "it opens whole"


def test_timings_of_version_2():
    """They are of a race on a diagonal matrix of three rows."""
    frame, about = TIMINGS.read(V3 / "solver_timings.parquet")
    rows = frame.set_index("candidate")
    assert (about["strategy"], about["methods"]["candidate_timing"], set(frame["rows"])) == ("race", 2, {3})
    assert (rows.loc["solve", "first_pick"], rows.loc["cg+jacobi", "iterations"]) == ("ldl", 1)


def test_a_description_of_version_2():
    frame, about = DESCRIPTIONS.read(V3 / "solver_description.parquet")
    assert (about["feature_set"], frame["definite"].item(), frame["log_cancellation"].item()) == (
        "ours",
        1,
        0,
    )
    assert images_of(frame, 3).shape == (1, 8, 8, 4)


def test_a_table_of_designs():
    frame, _ = FORMATS["designs"].read(V3 / "solver_study/designs.parquet")
    assert frame.groupby("fold")["chosen"].sum().tolist() == [1, 1]
    assert frame["design"].iloc[0] == "image 2, paper's network, learning labels"


def test_a_download_receipt_of_version_1():
    frame, metadata = RECEIPT.read(V1 / "solver_download.parquet")
    assert (frame.matrix.item(), frame.sha256.item()) == ("Lab/tank", metadata["sha256"])
    assert frame.url.item().endswith("/MM/Lab/tank.tar.gz")
