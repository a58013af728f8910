from pathlib import Path

import numpy as np
import pytest

from perfatlas.core.reporting.findings import Section
from perfatlas.core.study.plans import Plan
from perfatlas.locality.engine.store import write_profile
from perfatlas.locality.paper import reproduce
from perfatlas.locality.paper.claims import verdict_over_seeds
from perfatlas.locality.paper.clusters import differing_rows, renumbered
from perfatlas.locality.paper.minife import PUBLISHED, reproduce_table
from perfatlas.locality.paper.pathfinder import reproduce_reasoning, shipped_profiles
from perfatlas.locality.study.config import LocalityConfig
from tests.locality.study.made_up import histogram, sweeps


def names(section):
    return [block["name"] for block in section.blocks if "name" in block]


def test_every_figure_and_claim_comes_from_the_atlas(tmp_path):
    section = Section(tmp_path)
    reproduce(LocalityConfig(stability_repeats=3), Plan(), section)
    assert names(section) == [*(f"figure-{number}" for number in range(2, 10)), "pathfinder", "table-3"]
    assert [claim.source for claim in section.claims if claim.verdict == "not testable"] == [
        "Figure 2",
        "Figure 3",
    ]
    assert len(next(block for block in section.blocks if block.get("name") == "figure-4")["points"]) == 30


def test_measured_data_never_borrows_from_the_atlas(tmp_path):
    write_profile(tmp_path / "fib.parquet", sweeps(1000, near=1))
    section = Section(tmp_path)
    reproduce(LocalityConfig(profiles=tmp_path / "fib.parquet", paper_data="measured"), Plan(), section)
    assert names(section) == ["figure-6", "table-3"]
    tested = [(claim.source, claim.verdict) for claim in section.claims if claim.verdict != "not testable"]
    assert tested == [("Figure 6", "differs")]


@pytest.mark.parametrize(
    ("stretch", "verdicts"), [(1, ["reproduced"] * 7), (2, ["differs"] * 6 + ["reproduced"])]
)
def test_table_3_verdicts_follow_the_data(tmp_path, stretch, verdicts):
    histograms = {
        f"miniFE_{size}_{size}_{size}": histogram(
            1, {5: 100, stretch * sum(peak) // 2: 10, stretch * 99 * first[1]: 1}
        )
        for size, (first, peak) in PUBLISHED.items()
    }
    section = Section(Path(tmp_path))
    reproduce_table(histograms, "made-up data", section)
    assert [claim.verdict for claim in section.claims] == verdicts


@pytest.mark.parametrize(("large", "verdicts"), [(1024, "rrrr"), (8192, "rddr"), (128, "nnnn")])
def test_the_reasoning_on_pathfinder_follows_the_data(tmp_path, large, verdicts):
    section, shipped = Section(tmp_path), shipped_profiles()
    reproduce_reasoning({128: shipped[128], large: shipped[1024]}, "relabelled", section)
    assert "".join(claim.verdict[0] for claim in section.claims) == verdicts


def test_a_bare_majority_of_seeds_settles_nothing():
    # Wilson's 95% interval leaves a half at 15 of 20, and at 5.
    verdicts = [verdict_over_seeds(holding, 20) for holding in (15, 14, 6, 5)]
    assert verdicts == ["reproduced", "inconclusive", "inconclusive", "differs"]


def test_matching_clusters_get_one_number():
    assert renumbered(np.array([0, 0, 1, 2, 2]), like=np.array([1, 1, 0, 0, 0])).tolist() == [1, 1, 2, 0, 0]


def test_clusterings_are_compared_whatever_their_numbering():
    assert differing_rows(np.array([0, 0, 0, 1, 1, 2]), np.array([1, 1, 2, 2, 2, 0])).tolist() == [2]
