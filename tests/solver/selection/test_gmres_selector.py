import json

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from perfatlas.solver.models import forest
from perfatlas.solver.models.loading import SHIPPED, users_selector
from perfatlas.solver.selection.selectors.trees import train_on_probes
from perfatlas.solver.selection.shipped import shipped_outcomes


@pytest.fixture(scope="module")
def cases():
    return shipped_outcomes().judged_by("accurate")


@pytest.fixture(scope="module")
def small(cases, tmp_path_factory):
    path = tmp_path_factory.mktemp("selector") / "small.npz"
    selector = train_on_probes(cases[np.arange(0, len(cases), 40)], seed=0)
    selector.save(path)
    return selector, path


def test_the_arrays_predict_what_scikit_learn_does():
    random = np.random.default_rng(0)
    rows, others = random.normal(size=(2, 150, 5))
    target, weights = np.sin(rows).sum(axis=1), random.random(150)
    peer = ExtraTreesRegressor(forest.TREES, min_samples_leaf=2, max_features=0.5, random_state=3)
    expected = peer.fit(rows, target, sample_weight=weights).predict(others)
    assert forest.grow_forest(rows, target, weights, 2, 3).predict(others) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_saved_selector_predicts_the_same(small, cases):
    selector, path = small
    assert np.array_equal(users_selector(path).slowdowns(cases.known), selector.slowdowns(cases.known))


def test_the_shipped_selector_was_trained_on_the_shipped_timings(cases):
    shipped = users_selector(SHIPPED)
    assert (shipped.about["matrices"], shipped.about["families"]) == (
        len(cases),
        sorted(set(cases.known["family"])),
    )
    picks = shipped.slowdowns(cases.known).reshape(len(cases), -1).argmin(axis=1)
    logs = np.log(cases.slowdown.to_numpy())
    assert logs[np.arange(len(cases)), picks].mean() < logs.mean(axis=0).min() / 2


def test_only_accurate_answers_teach_it():
    converging = shipped_outcomes()[np.arange(40) * 4]
    assert train_on_probes(converging, seed=0).about["matrices"] == len(converging.judged_by("accurate")) < 40


def test_the_environment_names_another_selector(small, monkeypatch):
    selector, path = small
    monkeypatch.setenv("PERFATLAS_SELECTOR", str(path))
    assert users_selector(None).about["matrices"] == selector.about["matrices"]
    assert users_selector(SHIPPED).about["matrices"] > selector.about["matrices"]
    monkeypatch.setenv("PERFATLAS_SELECTOR", "absent.npz")
    with pytest.raises(ValueError, match=r"absent.npz \(from PERFATLAS_SELECTOR\): no such"):
        users_selector(None)


def with_about(**changes):
    return lambda arrays: {"about": np.array(json.dumps(json.loads(str(arrays["about"])) | changes))}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: {"preconditioner.right": -arrays["preconditioner.right"]}, "damaged"),
        (lambda arrays: {"preconditioner.roots": arrays["preconditioner.roots"] + 10**6}, "damaged"),
        (lambda arrays: {"spmv.feature": arrays["spmv.feature"] + np.int16(100)}, "damaged"),
        (lambda arrays: {"spmv.number": arrays["spmv.number"] * np.float32("nan")}, "damaged"),
        (lambda arrays: {"about": np.array([{}], dtype=object)}, "damaged"),
        (with_about(columns={"preconditioner": ["unknown"], "spmv": []}), "damaged"),
        (with_about(families=None), "damaged"),
        (with_about(rtol="small"), "damaged"),
        (with_about(format_version=99), "Upgrade perfatlas"),
    ],
)
def test_a_selector_that_could_hang_or_mislead_is_refused(small, tmp_path, change, message):
    with np.load(small[1]) as stored:
        np.savez(tmp_path / "bad.npz", **dict(stored) | change(stored))
    with pytest.raises(ValueError, match=message):
        users_selector(tmp_path / "bad.npz")


def test_cut_or_garbled_files_are_refused_or_unchanged(small, cases, tmp_path):
    selector, path = small
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for attempt, place in enumerate(random.integers(len(whole), size=60)):
        garbled = tmp_path / f"{attempt}.npz"
        garbled.write_bytes(whole[:place] + (random.bytes(1) + whole[place + 1 :] if attempt % 4 else b""))
        try:
            loaded = users_selector(garbled)
        except ValueError as error:
            assert str(garbled) in str(error)
        else:
            assert np.array_equal(loaded.slowdowns(cases.known[:9]), selector.slowdowns(cases.known[:9]))
