"""Tables of clusters, maps and nearest neighbours, by the paper's vectors and by miss-ratio curves."""

from collections import Counter

import numpy as np
import pandas as pd

from perfatlas.locality.methods import clustering
from perfatlas.locality.methods.clustering import PAPER_CLUSTERS, Clusterer
from perfatlas.locality.suite.runs import Suite

CLUSTER_COLUMNS = ["method", "name", "cluster", "seed_stability", "resampling_stability", "map_x", "map_y"]
NEIGHBOUR_COLUMNS = ["features", "name", "nearest", "distance", "siblings", "nearest_is_sibling"]


def paper_clusterers(suite: Suite, clusters: int = PAPER_CLUSTERS) -> dict[str, Clusterer]:
    return {
        "kmeans": lambda rows, seed: clustering.kmeans(suite.vectors[rows], clusters, seed),
        "mixture": lambda rows, seed: clustering.bayesian_mixture(suite.vectors[rows], clusters, seed),
    }


def cluster_tables(suite: Suite, clusters: int | None, seed: int, repeats: int) -> dict[str, pd.DataFrame]:
    scores = clustering.silhouettes(suite.curve_distances, seed) if len(suite) else {}
    chosen = clusters or max(scores, key=lambda count: scores[count], default=1)
    return {
        "clusters": _clusters(suite, clusters or PAPER_CLUSTERS, chosen, seed, repeats),
        "silhouettes": pd.DataFrame(list(scores.items()), columns=["clusters", "silhouette"]),
        "neighbours": neighbours(suite),
    }


def _clusters(suite: Suite, paper_count: int, our_count: int, seed: int, repeats: int) -> pd.DataFrame:
    if not suite:
        return pd.DataFrame(columns=CLUSTER_COLUMNS)
    methods = paper_clusterers(suite, paper_count)
    methods["curves"] = lambda rows, seed: clustering.k_medoids(
        suite.curve_distances[np.ix_(rows, rows)], our_count, seed
    )
    vector_map = clustering.tsne_map(suite.vector_distances, seed)
    curve_map = clustering.tsne_map(suite.curve_distances, seed)
    frames = []
    for method, cluster in methods.items():
        labels = cluster(np.arange(len(suite)), seed)
        stability = clustering.stability(cluster, labels, seed, repeats)
        places = curve_map if method == "curves" else vector_map
        columns = (
            method,
            suite.names,
            labels + 1,
            stability.over_seeds,
            stability.over_resampling,
            *places.T,
        )
        frames.append(pd.DataFrame(dict(zip(CLUSTER_COLUMNS, columns, strict=True))))
    return pd.concat(frames, ignore_index=True)


def neighbours(suite: Suite) -> pd.DataFrame:
    """Each run's nearest other run, and whether that is a sibling: the same program on another input."""
    if len(suite) < 2:
        return pd.DataFrame(columns=NEIGHBOUR_COLUMNS)
    runs_of = Counter(run.program for run in suite.runs if run.program)
    rows = []
    for kind, distances in (("vectors", suite.vector_distances), ("curves", suite.curve_distances)):
        for row, (run, nearest) in enumerate(
            zip(suite.runs, clustering.nearest_neighbours(distances), strict=True)
        ):
            other, siblings = suite.runs[nearest], max(runs_of[run.program] - 1, 0)
            is_sibling = siblings > 0 and other.program == run.program
            rows.append((kind, run.name, other.name, distances[row, nearest], siblings, is_sibling))
    return pd.DataFrame(rows, columns=NEIGHBOUR_COLUMNS)
