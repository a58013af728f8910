import numpy as np
import pytest

from perfatlas.solver.models import gmres_selector as selector
from perfatlas.solver.models.candidate_selector import (
    expected_slowdowns,
    load_candidate_selector,
    train_candidate_selector,
)

SIZES = np.geomspace(1e-30, 1e30, 41)
# The first candidate is best on the smaller half. The third was timed on one matrix alone.
SLOWDOWN = np.where(SIZES[:, np.newaxis] < 2, [1, 8, np.nan], [5, 1, np.nan])
SLOWDOWN[0, 2] = 2


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranker") / "ranker.npz"
    features = {"size": SIZES, "unknown": np.full(41, np.nan)}
    train_candidate_selector(features, SLOWDOWN, ["small", "large", "rare"], seed=0).save(path)
    return path


@pytest.mark.parametrize("place", [0, 20, 21, 40])
def test_a_training_matrix_finds_itself_over_any_range_of_values(stored, place):
    found = list(expected_slowdowns({"size": SIZES[place]}, stored).values())
    assert found == pytest.approx(np.nan_to_num(SLOWDOWN[place], nan=100), rel=0.05)


def test_either_kind_of_file_can_be_named_and_the_other_is_the_shipped_one(stored, monkeypatch):
    assert load_candidate_selector(selector.SHIPPED) is load_candidate_selector()
    monkeypatch.setenv("PERFATLAS_SELECTOR", str(stored))
    assert selector.load_gmres_selector() is selector.load_gmres_selector(selector.SHIPPED)
    assert list(expected_slowdowns({"size": 1e300})) == ["small", "large", "rare"]


@pytest.mark.parametrize(
    ("name", "change"), [("logs", lambda logs: logs[:5]), ("number", lambda each: each + 50)]
)
def test_a_candidate_selector_that_points_outside_its_timings_is_refused(stored, tmp_path, name, change):
    with np.load(stored) as arrays:
        np.savez(tmp_path / "bad.npz", **dict(arrays) | {name: change(arrays[name])})
    with pytest.raises(ValueError, match="damaged"):
        load_candidate_selector(tmp_path / "bad.npz")
