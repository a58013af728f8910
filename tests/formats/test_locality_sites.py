"""Sites with chains, sizes and costs, from `tests.locality.study.made_up.priced`.

In `before`, line 2 of a.c has 99,000 stall cycles. In `after` it is line 3, and has 33,000.
"""

from pathlib import Path

import pytest

from perfatlas.locality.engine.sites.site import SourceLine, Touch
from perfatlas.locality.engine.store import read_profile
from perfatlas.locality.study.analysis import read_table

V3 = Path(__file__).with_name("v3")
FIRST_ROWS = {
    "sites": {"name": "after", "label": "a.c:3 (step)", "share": 33 / 34, "remedy": "padding"},
    "site_arrays": {"name": "after", "by": "line", "rank": 1, "data": "grid", "stall_cycles": 33_000},
    "changes": {"before": "before", "after": "after", "size_bytes": 4096, "misses_factor": 1},
    "site_changes": {"line_before": 2, "line": 3, "misses_before": 9900, "stall_cycles_factor": 1 / 3},
}


def test_profile_version_3():
    sites = read_profile(V3 / "profile.parquet").sites
    loader, line, _ = sites["line"]
    assert loader.is_loader and (line.stall_cycles, line.costs.used_share) == (99_000, 1 / 8)
    assert line.chain == (SourceLine("memcpy", "", 0), SourceLine("step", "a.c", 2, True))
    assert line.arrays == (Touch("grid", 99_000, 9900, 99_000),)
    assert (len(line.file_digest), len(line.line_digest)) == (16, 6)
    assert [(site.size_bytes, site.allocations, site.allocated_bytes) for site in sites["data"]] == [
        (4096, 2, 8192)
    ]


def test_sites_of_version_2_have_no_costs():
    site = read_profile(V3.with_name("v2") / "profile.parquet").sites["line"][0]
    assert (site.stall_cycles, site.chain, site.summary()["stall_cycles"]) == (None, (), None)


@pytest.mark.parametrize("name", FIRST_ROWS)
def test_a_table(name):
    row = (
        read_table(V3 / "locality_tables", name)
        .query("by == 'line'" if "site" in name else "ways > 0")
        .iloc[0]
    )
    assert row[list(FIRST_ROWS[name])].to_dict() == pytest.approx(FIRST_ROWS[name])
