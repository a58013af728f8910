import pandas as pd
import pytest

from perfatlas.core.reporting.verdicts import Evidence
from perfatlas.solver.paper.claims import PUBLISHED, protocol_claims


def verdicts(change=0.0, noise=0.0, synthetic=False, costly_splits=0, machine="", timed=1429):
    """Of eight splits that give the published figures, but for image 2's share of right preconditioners."""
    table = PUBLISHED.rename_axis("image").reset_index()
    shifts = ([0, change + noise * (-1) ** split] for split in range(8))
    splits = [
        table.assign(split=split, preconditioner_right=table["preconditioner_right"] + shift)
        for split, shift in enumerate(shifts)
    ]
    for split in splits[:costly_splits]:
        split["error_seconds"] = 100
    claims = protocol_claims(pd.concat(splits), Evidence("", synthetic, unlike=machine), timed, 1058)
    return {claim.claim: claim.verdict for claim in claims if "best time" not in claim.claim}


def test_the_published_figures_reproduce_themselves_but_not_on_synthetic_matrices():
    assert set(verdicts().values()) == {"reproduced"}
    assert set(verdicts(synthetic=True).values()) == {"not testable"}


@pytest.mark.parametrize(
    ("change", "noise", "share", "gain"),
    [
        (0, 0.02, "reproduced", "reproduced"),
        (0, 0.2, "inconclusive", "inconclusive"),
        (-0.15, 0.02, "differs", "same direction only"),
        (-0.21, 0.02, "differs", "differs"),
        (-0.215, 0, "differs", "differs"),  # a gain of less than one test matrix
    ],
)
def test_a_verdict_follows_the_spread_over_splits(change, noise, share, gain):
    found = verdicts(change, noise)
    assert found["Image 2: preconditioner right"] == share
    assert found["Image 2 does better than image 1: preconditioner right"] == gain


def test_stand_ins_test_directions_and_no_numbers():
    assert set(verdicts(timed=308).values()) == {"not testable", "same direction only"}
    elsewhere = verdicts(machine="a laptop")
    assert elsewhere["Image 2: SpMV right"] == "not testable"
    assert elsewhere["Image 2: preconditioner right"] == "reproduced"
    gain = "Image 2 does better than image 1: preconditioner right"
    assert [verdicts(change, 0.02, timed=308)[gain] for change in (-0.21, -0.4)] == [
        "inconclusive",
        "differs",
    ]


def test_the_time_lost_must_be_small_on_every_split():
    found = [
        verdicts(costly_splits=each)["Picks that converge lose about 1% of the time at most"]
        for each in (1, 8)
    ]
    assert found == ["inconclusive", "differs"]
