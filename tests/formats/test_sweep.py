from pathlib import Path

from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.jobs import RECEIPT
from perfatlas.solver.study.plan import plan

V1 = Path(__file__).with_name("v1")


def test_timings_of_version_1():
    """They are of the tests' made-up collection, whose matrix is diagonal."""
    config = SolverConfig(measurements=[V1 / "solver_timings.parquet"])
    frame = load_timings(config, plan(config)).frame
    assert (len(frame), set(frame.matrix), set(frame.nonzeros)) == (24, {"Lab/tank"}, {300})
    assert set(frame[frame.preconditioner == "jacobi"].iterations) == {1}
    assert frame[frame.best].seconds.item() == frame.seconds.min() > 0


def test_a_download_receipt_of_version_1():
    frame, metadata = RECEIPT.read(V1 / "solver_download.parquet")
    assert (frame.matrix.item(), frame.sha256.item()) == ("Lab/tank", metadata["sha256"])
    assert frame.url.item().endswith("/MM/Lab/tank.tar.gz")
