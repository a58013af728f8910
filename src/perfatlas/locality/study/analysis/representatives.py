"""Tables of weighted representatives, and of their errors on caches that played no part in the choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfatlas.locality.engine.profile import CACHES
from perfatlas.locality.methods import subsets, targets
from perfatlas.locality.methods.clustering import other_seeds
from perfatlas.locality.methods.features import Floats, summed_error
from perfatlas.locality.methods.subsets import Subset
from perfatlas.locality.methods.targets import Mask, Span
from perfatlas.locality.study.config import parse_target
from perfatlas.locality.study.suite.runs import Suite

BUDGETS_SHOWN = 10
PAPER_SEEDS = 5
RANDOM_SUBSETS = 500
SPREAD = (0.1, 0.9)
SIZES = np.array([cache.size_bytes for cache in CACHES], np.float64)

ERRORS = ["error", "error_low", "error_high", "mean_cache_error", "worst_cache_error", "worst_cache_bytes"]
COLUMNS = {
    "representatives": ["budget", "method", "name", "weight"],
    "subset_errors": ["budget", "method", *ERRORS],
    "subset_estimates": ["method", "cache_bytes", "ways", "level", "targeted", "held_out", "miss_ratio"],
}


@dataclass(frozen=True)
class Target:
    """The caches that a choice is to hold on. The arrays follow CACHES, and then a hierarchy's levels."""

    spans: list[Span]
    caches: list[tuple[int, int, int]]
    """Size, ways, and the level from 1, or 0 for one of CACHES."""
    ratios: Floats
    """A row per run."""
    targeted: Mask
    held_out: Mask
    """The caches that judge a choice, and never inform one."""

    def errors(self, estimates: Floats, truth: Floats) -> tuple[float, ...]:
        """The figures of ERRORS, as means over the rows of `estimates`."""
        gaps = np.abs(estimates - truth)
        relative = np.divide(gaps, truth, out=np.zeros_like(gaps), where=truth > 0) * self.targeted
        summed = summed_error(estimates[:, self.held_out], truth[self.held_out])
        worst_size = self.caches[np.where(self.targeted, relative.mean(axis=0), -1).argmax()][0]
        mean, worst = relative[:, self.held_out].mean(), relative.max(axis=1).mean()
        return summed.mean(), *np.quantile(summed, SPREAD), mean, worst, worst_size


def standard_target(spans: list[Span], ratios: Floats) -> Target:
    """Every other one of CACHES in `spans` is held out."""
    inside = [targets.within(SIZES, span) for span in spans]
    held_out = np.any([targets.every_other(mask) for mask in inside], axis=0)
    held_out[0] &= not held_out.all()
    caches = [(cache.size_bytes, cache.ways, 0) for cache in CACHES]
    return Target(spans, caches, ratios, np.any(inside, axis=0), held_out)


def target_of(suite: Suite) -> Target:
    """A hierarchy judges by its own levels if every run has them, and else by the nearest of CACHES."""
    if span := parse_target(suite.target_caches):
        return standard_target([span], suite.simulated)
    shapes = [
        [(each.size_bytes, each.ways, each.shared) for each in run.profile.levels] for run in suite.runs
    ]
    shape = max(shapes, key=len)
    if not shape:
        return standard_target([(SIZES[0], SIZES[-1])], suite.simulated)
    standard = standard_target([(size, size) for size, *_ in shape], suite.simulated)
    if any(other != shape for other in shapes):
        return standard
    caches = standard.caches + [(size, ways, level) for level, (size, ways, _) in enumerate(shape, start=1)]
    misses = [
        [level.misses / run.profile.levels[0].accesses for level in run.profile.levels] for run in suite.runs
    ]
    is_level = np.arange(len(caches)) >= len(CACHES)
    return Target(standard.spans, caches, np.hstack([suite.simulated, misses]), is_level, is_level)


def inputs_of(suite: Suite, target: Target, feature_set: str) -> Floats:
    """What a choice may see. Curves stand for the target's caches, conflict misses included."""
    if feature_set != "curves":
        return suite.values(feature_set)
    judges = {cache[:2] for cache, held in zip(target.caches, target.held_out, strict=True) if held}
    known = np.array([(cache.size_bytes, cache.ways) not in judges for cache in CACHES])
    return targets.expected_ratios(suite.curves, SIZES[known], suite.simulated[:, known], target.spans)


def kernel_of(suite: Suite, target: Target, features: list[str]) -> Floats:
    """Each feature set counts equally."""
    tables = (inputs_of(suite, target, name) for name in features)
    return np.mean([subsets.covariance(values, suite.shares) for values in tables], axis=0)


def candidates(suite: Suite, kernel: Floats, budget: int, seed: int) -> dict[str, list[Subset]]:
    """Each method's choice; for those that hang on luck, many, the first of them from `seed` itself."""
    generator, seeds = np.random.default_rng(seed), [seed, *other_seeds(seed, PAPER_SEEDS - 1)]
    return {
        "recommended": [subsets.choose(kernel, suite.shares, budget, seed)],
        "paper": [subsets.from_clusters(suite.vectors, suite.shares, budget, other) for other in seeds],
        "baseline": [subsets.at_random(suite.shares, budget, generator) for _ in range(RANDOM_SUBSETS)],
    }


def representative_tables(suite: Suite, wanted: int, seed: int) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in COLUMNS}
    if suite:
        wanted, target = min(wanted, len(suite)), target_of(suite)
        kernel, truth = kernel_of(suite, target, suite.used_features), suite.shares @ target.ratios
        for budget in sorted({*range(1, min(BUDGETS_SHOWN, len(suite)) + 1), wanted}):
            shown = {"suite": truth}
            for method, choices in candidates(suite, kernel, budget, seed).items():
                estimates = np.array([choice.mean(target.ratios) for choice in choices])
                rows["subset_errors"].append((budget, method, *target.errors(estimates, truth)))
                if method != "baseline":
                    shown[method] = estimates[0]
                    chosen = zip(choices[0].rows, choices[0].weights, strict=True)
                    rows["representatives"] += [(budget, method, suite.names[row], w) for row, w in chosen]
            if budget == wanted:
                rows["subset_estimates"] = [
                    (method, *cache, *rest)
                    for method, ratios in shown.items()
                    for cache, *rest in zip(
                        target.caches, target.targeted, target.held_out, ratios, strict=True
                    )
                ]
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}
