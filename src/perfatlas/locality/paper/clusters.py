"""Figures 4 and 5, the t-SNE maps, and the paper's claims on which runs fall together."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from perfatlas.core.reporting.findings import Claim, Section
from perfatlas.locality.methods.clustering import PAPER_CLUSTERS, Indices, other_seeds, tsne_map
from perfatlas.locality.paper.claims import OVER_SEEDS, PublishedClaim, seeds_text, verdict_over_seeds
from perfatlas.locality.study.analysis.clusters import PAPER_CLUSTERINGS
from perfatlas.locality.study.section.drawing import draw_map
from perfatlas.locality.study.suite.runs import Suite

MINIFE = ["miniFE_8_8_8", "miniFE_16_16_16", "miniFE_32_32_32"]
MINITRI = [f"miniTri_{matrix}" for matrix in ("can_24", "dw2048", "fidapm05", "jgl009", "saylr3")]
PATHFINDER = ["pathfinder_100_100", "pathfinder_1000_1000"]
FIGURES = {"kmeans": (4, "KMeans"), "mixture": (5, "the Bayesian mixture")}
FRAGILE = "Five clusters of 30 runs shift with the seed, and with the runs and builds that stand in."


def _together(labels: Indices) -> bool:
    return len(set(labels)) == 1


def _last_apart(labels: Indices) -> bool:
    return labels[-1] not in labels[:-1]


GROUPINGS: list[tuple[str, list[str], Callable[[Indices], bool]]] = [
    ("fib and pathfinder 100 share a cluster", ["fib", PATHFINDER[0]], _together),
    ("pathfinder's two sizes share a cluster", PATHFINDER, _together),
    ("miniTri's five inputs share a cluster", MINITRI, _together),
    ("miniFE 32³ leaves the smaller miniFE runs", MINIFE, _last_apart),
]
AGREEMENT = PublishedClaim(
    "Figures 4 and 5", "KMeans and the mixture differ in miniFE 16³ alone", "1 run of 30 differs"
)


def reproduce_clusters(suite: Suite, seed: int, repeats: int, origin: str, section: Section) -> None:
    data = f"{len(suite)} runs, in {origin}"
    statements = [PublishedClaim("Section 5.1", claim, "yes") for claim, _, _ in GROUPINGS]
    if len(suite) <= PAPER_CLUSTERS:
        for statement in (AGREEMENT, *statements):
            section.claim(
                statement.untestable(f"Needs more than {PAPER_CLUSTERS} of the paper's runs.", data)
            )
        return
    seeds = [seed, *other_seeds(seed, repeats - 1)]
    rows = np.arange(len(suite))
    labels = {
        method: np.array(
            [PAPER_CLUSTERINGS[method].labels(suite, PAPER_CLUSTERS, rows, each) for each in seeds]
        )
        for method in FIGURES
    }
    _draw_maps(suite, labels, seed, section)
    section.claim(_agreement(suite.names, labels, data))
    for statement, (_, names, holds) in zip(statements, GROUPINGS, strict=True):
        if missing := [name for name in names if name not in suite.names]:
            section.claim(statement.lacking(missing, data))
            continue
        columns = [suite.names.index(name) for name in names]
        kmeans, mixture = (sum(map(holds, labels[method][:, columns])) for method in FIGURES)
        ours = f"KMeans: {seeds_text(kmeans, len(seeds))}; the mixture: {seeds_text(mixture, len(seeds))}"
        verdict = verdict_over_seeds(min(kmeans, mixture), len(seeds))
        section.claim(statement.graded(ours, verdict, f"{OVER_SEEDS} Both methods must pass.", FRAGILE, data))


def _draw_maps(suite: Suite, labels: Mapping[str, Indices], seed: int, section: Section) -> None:
    x, y = tsne_map(suite.distances("vectors"), seed).T
    if np.isnan(x).any():
        section.note("Figures 4 and 5 are left out, since all runs have the same vector.")
        return
    for method, (number, title) in FIGURES.items():
        clusters = renumbered(labels[method][0], like=labels["kmeans"][0]) + 1
        points = pd.DataFrame({"name": suite.names, "cluster": clusters, "map_x": x, "map_y": y})
        figure, hover = draw_map(
            points, f"{PAPER_CLUSTERS} clusters by {title}", ["fib", *PATHFINDER, *MINIFE]
        )
        caption = f"Figure {number}. The runs' 100-entry vectors, mapped by t-SNE and clustered by {title}."
        caption += " Clusters that match have one number and colour in Figures 4 and 5."
        section.figure(f"figure-{number}", figure, points, caption, [hover])


def renumbered(labels: Indices, like: Indices) -> Indices:
    """The same partition, numbered to agree with `like` in as many rows as can be."""
    count = max(labels.max(), like.max()) + 1
    overlap = np.zeros((count, count))
    np.add.at(overlap, (labels, like), 1)
    return linear_sum_assignment(overlap, maximize=True)[1][labels]


def differing_rows(labels: Indices, others: Indices) -> Indices:
    """The rows that two clusterings place differently, once their clusters are paired as well as can be."""
    return np.flatnonzero(renumbered(others, like=labels) != labels)


def _agreement(names: list[str], labels: Mapping[str, Indices], data: str) -> Claim:
    if MINIFE[1] not in names:
        return AGREEMENT.lacking([MINIFE[1]], data)
    pairs = list(zip(labels["kmeans"], labels["mixture"], strict=True))
    differing = [[names[row] for row in differing_rows(*pair)] for pair in pairs]
    as_published = differing.count([MINIFE[1]])
    counts, indices = [len(runs) for runs in differing], [adjusted_rand_score(*pair) for pair in pairs]
    ours = (
        f"{min(counts)} to {max(counts)} runs differ (adjusted Rand index {min(indices):.2f} to "
        f"{max(indices):.2f}); miniFE 16³ alone with {seeds_text(as_published, len(pairs))}"
    )
    return AGREEMENT.graded(ours, verdict_over_seeds(as_published, len(pairs)), OVER_SEEDS, FRAGILE, data)
