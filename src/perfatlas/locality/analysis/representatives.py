"""Tables of weighted representatives, and of their errors on the simulated caches."""

import numpy as np
import pandas as pd

from perfatlas.locality.engine.profile import CACHES
from perfatlas.locality.methods import subsets
from perfatlas.locality.methods.clustering import other_seeds
from perfatlas.locality.methods.features import summed_error
from perfatlas.locality.methods.subsets import Subset
from perfatlas.locality.suite.runs import Suite

BUDGETS_SHOWN = 10
PAPER_SEEDS = 5
RANDOM_SUBSETS = 500
SPREAD = (0.1, 0.9)

COLUMNS = {
    "representatives": ["budget", "method", "name", "weight"],
    "subset_errors": ["budget", "method", "error", "error_low", "error_high", "worst_cache_error"],
    "subset_estimates": ["method", "cache_bytes", "ways", "miss_ratio"],
}


def candidates(suite: Suite, budget: int, seed: int) -> dict[str, list[Subset]]:
    """Each method's choice; for those that hang on luck, many, the first of them from `seed` itself."""
    kernel = subsets.covariance(suite.curves, suite.distances("curves"), suite.shares)
    generator, seeds = np.random.default_rng(seed), [seed, *other_seeds(seed, PAPER_SEEDS - 1)]
    return {
        "recommended": [subsets.choose(kernel, suite.shares, budget, seed)],
        "paper": [subsets.from_clusters(suite.vectors, suite.shares, budget, other) for other in seeds],
        "baseline": [subsets.at_random(suite.shares, budget, generator) for _ in range(RANDOM_SUBSETS)],
    }


def representative_tables(suite: Suite, wanted: int, seed: int) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in COLUMNS}
    wanted = min(wanted, len(suite))
    truth = suite.shares @ suite.simulated
    for budget in sorted({*range(1, min(BUDGETS_SHOWN, len(suite)) + 1), wanted} - {0}):
        shown = {"suite": truth}
        for method, choices in candidates(suite, budget, seed).items():
            estimates = np.array([choice.mean(suite.simulated) for choice in choices])
            errors, worst = summed_error(estimates, truth), np.abs(estimates / truth - 1).max(axis=1)
            rows["subset_errors"].append(
                (budget, method, errors.mean(), *np.quantile(errors, SPREAD), worst.mean())
            )
            if method != "baseline":
                shown[method] = estimates[0]
                chosen = zip(choices[0].rows, choices[0].weights, strict=True)
                rows["representatives"] += [
                    (budget, method, suite.names[row], weight) for row, weight in chosen
                ]
        if budget == wanted:
            rows["subset_estimates"] = [
                (method, cache.size_bytes, cache.ways, ratio)
                for method, ratios in shown.items()
                for cache, ratio in zip(CACHES, ratios, strict=True)
            ]
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}
