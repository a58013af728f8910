import pandas as pd
import pytest

from perfatlas.power.study.analysis import analyse
from perfatlas.power.study.config import PowerConfig
from perfatlas.power.study.plan import plan
from perfatlas.power.study.tables import TABLES


@pytest.mark.parametrize("runs", [0, 1], ids=["synthetic", "too few to fit"])
def test_the_analysis_writes_the_tables_that_are_named(tmp_path, runs):
    table = tmp_path / "one.csv"
    table.write_text("workload,threads,frequency_ghz,seconds,watts\na,1,1.2,3,4\n")
    config = PowerConfig(tables=[table] * runs, synthetic_programs=3)
    analyse(config, plan(config), tmp_path / "out")
    written = {path.stem for path in (tmp_path / "out").glob("*.parquet")}
    assert {name for name in written if not name.startswith("samples-")} == set(TABLES)
    assert all(
        {"source", "synthetic"} <= set(pd.read_parquet(tmp_path / "out" / f"{name}.parquet"))
        for name in TABLES
    )
