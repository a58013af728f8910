"""What a config measures, and what a change of it measures again."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from perfatlas.core.errors import InputError
from perfatlas.solver.matrices.generators import FAMILIES, generate
from perfatlas.solver.matrices.names import family
from perfatlas.solver.selection.shipped import shipped_timings
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.timings import load_timings
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing.runners.gmres import GmresRunner
from perfatlas.solver.timing.test_systems import with_solution
from tests.jobs import run_pending
from tests.loopback import serving
from tests.solver.test_suitesparse import INDEX, TANK, archive


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    save("mine/a.mtx", 1)
    save("mine/行列 $x/b.mtx", 2)


def save(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("wb") as file:
        scipy.io.mmwrite(file, np.array([[4.0, value], [0, 3]]))


def configured(**settings):
    return SolverConfig(**{"matrices": ["mine"], "repeats": 1} | settings)


def outputs(rule="time_matrix", **settings):
    return {job.name: job.output for job in plan(configured(**settings)).jobs if job.rule == rule}


def measure(**settings):
    config = configured(**settings)
    return load_timings(config, run_pending(plan(config)))


def test_folders_give_groups_and_companions_are_passed_over():
    for name in ("a_b.mtx", ".hidden.mtx", "notes.txt", "G/c/c.mtx", "G/c/c_coord.mtx", "d_b.MTX"):
        save(f"mine/{name}", 5)
    save("mine/a.rb", 7)
    Path("mine/loop").symlink_to(".")
    assert set(outputs()) == {"a", "mine/a.rb", "G/c", "d_b", "行列 $x/b"}
    assert set(outputs(exclude=["G/*", "b", "a"])) == {"d_b"}
    save("results/selector.npz", 5)
    assert set(outputs(matrices=["."], exclude=["mine/*"], generated=1)) == {"generated/reservoir1"}


@pytest.mark.parametrize("change", [{"image_size": 16}, {"cnn_steps": 5}, {"seed": 3}, {"folds": 3}])
def test_analysis_settings_time_nothing(change):
    assert outputs(**change) == outputs()
    assert (outputs("describe_matrix", **change) == outputs("describe_matrix")) == (
        "image_size" not in change
    )


@pytest.mark.parametrize(
    "change", [{"restart": 5}, {"rtol": 1e-6}, {"threads": 2}, {"time_limit": 1}, {"stopping": "exhaustive"}]
)
def test_solver_settings_time_beside_the_old_and_describe_nothing(change):
    assert not set(outputs(**change).values()) & set(outputs().values())
    assert outputs("describe_matrix", **change) == outputs("describe_matrix")


def test_only_a_new_or_changed_matrix_is_timed():
    before = outputs(generated=11)
    Path("mine").rename("moved")
    save("moved/a.mtx", 9)
    after = outputs(generated=12, matrices=["moved"])
    assert {name for name in after if after[name] != before.get(name)} == {"a", "generated/convection2"}


def test_measurements_made_elsewhere_are_not_made_again():
    theirs = measure().frame
    shutil.move("results/solver/measurements", "theirs")
    for matrices in ([], ["mine"]):
        assert not plan(configured(matrices=matrices, measurements=["theirs"])).jobs
        assert measure(matrices=matrices, measurements=["theirs"]).frame.equals(theirs)
    assert len(outputs(measurements=["theirs"], restart=5)) == 2
    with pytest.raises(InputError, match=r"none was made with restart 5.*They have: restart 30"):
        outputs(matrices=[], measurements=["theirs"], restart=5)
    save("mine/a.mtx", 9)
    assert (
        set(outputs(measurements=["theirs"]))
        == set(outputs("describe_matrix", measurements=["theirs"]))
        == {"a"}
    )


def test_an_unreadable_file_costs_only_itself():
    Path("mine/a.mtx").write_text("nonsense")
    assert set(measure().frame.matrix) == {"行列 $x/b"}
    assert measure(exclude=["b"]).frame.empty


def test_the_collection_is_downloaded_once_and_the_mirror_decides_nothing(monkeypatch):
    Path("index.csv").write_bytes(INDEX)
    with serving(monkeypatch) as site:
        site.files[TANK] = archive("tank", 300)
        collection = {"mirror": site.url, "index": "index.csv", "names": ["Lab/tank"]}
        assert set(measure(matrices=[], collection=collection).frame.rows) == {300}
        shutil.rmtree("results")
        measure(matrices=[], collection=collection)
        assert outputs(collection=collection) == outputs(collection=collection | {"mirror": f"{site.url}/x"})
        assert site.requests == [TANK]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"matrices": [], "generated": 0}, "no matrices"),
        ({"matrices": ["empty"]}, "no file named like a matrix"),
        ({"measurements": ["empty"]}, "no timings"),
    ],
)
def test_nothing_to_study_is_explained(settings, cause):
    Path("empty").mkdir()
    with pytest.raises(InputError, match=cause):
        outputs(**settings)


def test_the_default_is_synthetic_and_labelled_so():
    assert len({family(name) for name in outputs(matrices=[])}) == len(FAMILIES)
    frame = measure(generated=1, generated_rows=100).frame
    assert set(frame[frame.synthetic].matrix) == {"generated/reservoir1"}


@pytest.mark.parametrize("name", FAMILIES)
def test_generated_matrices_follow_the_seed_and_can_be_solved(name):
    A, again, other = (generate(name, 1, seed, 200) for seed in (0, 0, 1))
    assert A.data.tolist() == again.data.tolist() != other.data.tolist()
    assert np.linalg.cond(A.toarray()) < 1e12
    runner = GmresRunner(with_solution(A), SolverConfig(time_limit=600).protocol())
    assert any(runner.run(f"gmres+{each}/rows", math.inf).converged for each in ("ilut", "ilu0", "none"))


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [("HB/bcsstk01", "hb/bcsstk"), ("HB/fs_183_6", "hb/fs"), ("HB/1138_bus", "hb/1138_bus"), ("7", "7")],
)
def test_families(matrix, expected):
    assert family(matrix) == expected


def test_the_shipped_timings_are_whole():
    frame = shipped_timings().frame
    assert set(frame.groupby("matrix").size()) == {24}
    assert (frame[frame.converged].residual <= 1e-8).all()
    assert frame.groupby("matrix").best.sum().equals(frame.groupby("matrix").converged.any().astype(int))
    assert frame[frame.converged].matrix.nunique() >= 400
    assert set(frame.threads) == {2} and not frame.disturbed.any()
    assert not frame.synthetic.any()
