"""Each way of measuring, from its config key to its table, on a program whose accesses are known."""

import os
import subprocess

import pytest

from perfatlas.core.tables import read_parquet
from tests.workflow.projects import Project, only

pytestmark = pytest.mark.system

WRITES = 40 * 65536
SOURCE = """volatile long data[65536];
__attribute__((noinline)) void sweep(void) {
    for (int pass = 0; pass < 40; pass++)
        for (int i = 0; i < 65536; i++) data[i] = i;
}
int main(void) { sweep(); }
"""
VARIANTS = [
    {
        "name": "inside",
        "function": "sweep",
        "by": ["line"],
        "phases": 3,
        "hierarchy": ["48K:12", "1M:16:shared"],
    },
    {"name": "sampled", "sample": 0.5, "threads": [1, 2]},
]


@pytest.mark.parametrize("tracer", ["valgrind", "dynamorio"])
def test_the_keys_reach_the_tables(tmp_path, tracer):
    if tracer == "dynamorio" and not os.environ.get("DYNAMORIO_HOME"):
        pytest.skip("needs a release or build of DynamoRIO in DYNAMORIO_HOME")
    (tmp_path / "sweep.c").write_text(SOURCE)
    subprocess.run(["cc", "-g", "-O1", "sweep.c", "-o", "sweep"], cwd=tmp_path, check=True)
    (tmp_path / "keys.csv").write_text("when,key\n1,10\n2,200\n3,10\n")
    traces = [{"path": "keys.csv", "columns": "address=key", "address_base": 10}]
    workloads = [{"name": "sweep", "command": "./sweep"}]
    config = only("locality", tracer=tracer, workloads=workloads, traces=traces, variants=VARIANTS)
    assert "failed" not in Project(tmp_path, config).run()

    def table(variant, name):
        return read_parquet(tmp_path / f"results/locality/analysis/{variant}/tables/{name}.parquet")

    accesses = table("inside", "runs").set_index("name")["accesses"]
    assert sorted(accesses) == pytest.approx([3, WRITES], abs=2)
    first, second = table("inside", "levels").query("name == 'sweep'")["misses"]
    assert (first, second) == pytest.approx((WRITES / 8, 65536 / 8), rel=0.01)  # 512 KiB fits the second only
    assert table("inside", "sites").nlargest(1, "accesses")["line"].tolist() == [4]
    assert table("inside", "phases")["weight"].sum() == pytest.approx(1)
    assert {"sweep", "sweep (2 threads)"} <= set(table("sampled", "thread_counts")["name"])
    small = table("sampled", "caches").query("name == 'sweep'").nsmallest(1, "cache_bytes")
    assert small["miss_ratio"].item() == pytest.approx(1 / 8, rel=0.1)
