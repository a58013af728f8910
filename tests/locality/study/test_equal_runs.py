"""Suites in which runs are equal or nearly so, down to a single run many times."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from perfatlas.core.reporting.findings import Section
from perfatlas.locality import Profiler, pick_representatives
from perfatlas.locality.methods import clustering, subsets
from perfatlas.locality.methods.features import pairwise, paper_vector
from perfatlas.locality.methods.run import Run
from perfatlas.locality.paper import clusters
from perfatlas.locality.paper.clusters import MINIFE, MINITRI
from perfatlas.locality.study.suite.runs import Suite
from tests.locality.study.made_up import phased, sweeps
from tests.locality.study.suites import TABLES, configured, described, notes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NOISES = [0, 1e-15, 1e-12, 1e-8, 1e-5, 1e-2]


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def copies(seed):
    """Draw up to 13 vectors from up to 4, and disturb about half of them. Also return each one's original."""
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 5), 100)
    originals = random.uniform(1, 9, shape) * (random.random(shape) < random.choice([0.1, 0.5, 1]))
    origins = random.integers(len(originals), size=random.integers(1, 14))
    noise = random.normal(size=(len(origins), 100)) * (random.random((len(origins), 1)) < 0.5)
    return originals[origins] * (1 + NOISES[seed % len(NOISES)] * noise), origins


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("seed", range(48))
def test_every_clustering_keeps_equal_runs_together_and_unlike_runs_apart(seed):
    vectors, origins = copies(seed)
    distances, count = pairwise(vectors, vectors, 2), 4 + seed % 4
    by_kmeans = clustering.kmeans(vectors, count, seed)
    by_medoids = clustering.k_medoids(distances, count, seed)
    for labels in (by_kmeans, by_medoids, clustering.bayesian_mixture(vectors, count, seed)):
        assert together(labels)[distances == 0].all()
        assert set(labels) == set(range(labels.max() + 1))
        assert labels.max() < count
    for labels in (by_kmeans, by_medoids):
        assert not together(labels)[~together(origins)].any()
    assert all(-1 <= score <= 1 for score in clustering.silhouettes(distances, seed).values())


@pytest.mark.parametrize("seed", range(48))
def test_every_subset_gives_the_mean_if_each_kind_of_run_fits_the_budget(seed):
    vectors, _ = copies(seed)
    shares, budget = np.random.default_rng(seed).dirichlet(np.full(len(vectors), 5)), 4 + seed % 4
    own = pick_representatives(vectors, budget, weights=shares, seed=seed)
    ours = subsets.Subset(own.index.to_numpy(), own.to_numpy())
    for subset in (ours, subsets.from_clusters(vectors, shares, budget, seed)):
        assert len(set(subset.rows)) == len(subset.rows) <= budget
        assert subset.weights.min() > 0
        assert subset.weights.sum() == pytest.approx(1)
        tolerance = 1e-4 + 5 * NOISES[seed % len(NOISES)]
        assert subset.mean(vectors) == pytest.approx(shares @ vectors, rel=tolerance)


def squares(count, modulus):
    profiler = Profiler(line_size=1)
    profiler.feed(np.arange(1, count + 1) ** 2 % modulus * 64)
    return paper_vector(profiler.finish().histograms[1])


def test_the_mixture_survives_a_component_that_loses_its_runs():
    vectors = np.array([squares(4000, 101), squares(4000, 257), *[squares(400, 37)] * 8])
    labels = clustering.bayesian_mixture(vectors, 5, 0)
    assert len(set(labels[2:])) == 1
    steady = clustering.stability(
        lambda rows, seed: clustering.bayesian_mixture(vectors[rows], 5, seed), labels, 0, 20
    )
    assert steady.over_seeds.min() > 0


def equal_suite(seed):
    """Draw runs of `seed % 3 + 1` kinds. With an odd seed, some of a kind differ by a single line."""
    random = np.random.default_rng(seed)
    kinds = random.choice([30, 3000, 300_000], seed % 3 + 1, replace=False)
    sizes = [*kinds, *random.choice(kinds, random.integers(5, 8))]
    with_phases = phased([0.5, 0.5], [100, 100], [0, 1, 0, 1])
    return [
        replace(
            sweeps(int(lines + seed % 2 * random.integers(2))),
            timeline=with_phases.timeline,
            phases=with_phases.phases,
        )
        for lines in sizes
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_study_and_its_figures_take_equal_runs(project, seed):
    profiles = {f"run{number}": profile for number, profile in enumerate(equal_suite(seed))}
    settings = {"clusters": 6, "features": "curves+spatial"} if seed > 1 else {}
    section = described(configured(profiles, representatives=3, seed=seed, **settings))
    assert "nan" not in " ".join([*section.answers, notes(section)]).replace("%", " ").split()
    clusters = pd.read_parquet(TABLES / "clusters.parquet")
    clusters["accesses"] = clusters["name"].map(lambda name: profiles[name].accesses)
    assert (clusters.groupby(["method", "accesses"])["cluster"].nunique() == 1).all()
    errors = pd.read_parquet(TABLES / "subset_errors.parquet").query(
        "method == 'recommended' and budget >= 3"
    )
    assert errors["error"].max() < 0.01
    assert pd.read_parquet(TABLES / "suite_slices.parquet")["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_maps_are_drawn_unless_all_runs_are_equal(project, seed):
    named = zip([*MINIFE, *MINITRI], equal_suite(seed), strict=False)
    section = Section(Path("paper"))
    suite = Suite([Run(name, "profile", each) for name, each in named])
    maps, claims = clusters.analyse(suite, 5, seed, 2, "a test")
    clusters.show(maps, 5, 99, section)
    figures = [block["name"] for block in section.blocks if block["type"] == "figure"]
    assert figures == (["figure-4", "figure-5"] if seed else [])
    assert len(claims) == 5
