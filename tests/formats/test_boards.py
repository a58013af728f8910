import json
from pathlib import Path

import pytest

from perfatlas.power.campaign.runs import RUN_FORMAT


def test_a_run_of_version_1():
    """Its counts and watts are those of the tests' made-up Pi."""
    frame, metadata = RUN_FORMAT.read(Path(__file__).with_name("v1") / "power_run.parquet")
    (run,) = frame.itertuples()
    assert (run.board, run.workload, run.threads, run.status) == ("pi", "nap", 1, "ok")
    assert (run.frequency_ghz, run.celsius, run.volts, run.throttling) == (1.2, 48.3, 1.2625, "")
    assert pytest.approx(0.75) == run.TOT_INS / run.TOT_CYC
    assert json.loads(run.event_specs)["L2_DCM"] == "r17"
    assert list(run.reading_watts) == pytest.approx([3.2] * len(run.reading_seconds))
    assert metadata["cpu_model"] == "Cortex-A53"
