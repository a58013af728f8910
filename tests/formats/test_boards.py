import json
from pathlib import Path

import pytest

from perfatlas.core.tables import TableFormat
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


def test_a_run_of_version_2_and_its_row_among_the_metered():
    """The made-up Pi had a PMIC with two rails."""
    folder = Path(__file__).with_name("v3")
    frame, metadata = RUN_FORMAT.read(folder / "power_run.parquet")
    (run,) = frame.itertuples()
    assert json.loads(run.part_watts) == pytest.approx({"A": 2, "B": 1.5})
    assert (json.loads(run.summed_parts), run.failed_readings, run.meter_doubts) == (["A", "B"], 0, "{}")
    assert metadata["meter"]["scale"] is None
    metered = TableFormat("power_metered").read(folder / "power_study/metered.parquet")[0].set_index("part")
    assert metered.watts.to_dict() == pytest.approx({"total": 4.59575, "A": 2, "B": 1.5})
    assert list(metered.runs) == [2, 2, 2]
