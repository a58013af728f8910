"""What each selector's first pick costs on families that it has never seen, and the means of that."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from perfatlas.solver.selection.judging.evaluation import MIN_FAMILIES, family_folds, family_means
from perfatlas.solver.selection.judging.outcomes import Outcomes
from perfatlas.solver.selection.judging.selectors import Ranking, Selector
from perfatlas.solver.timing.candidates.schedule import CONVERGED, NOT_APPLICABLE, NOT_TIMED

ALWAYS = "always "
"""With a candidate's name, the selector that takes no other."""
LONG_SECONDS = 0.01
ALL, LONG, SHORT = "all", "10 ms or more", "under 10 ms"
CHOICE_COLUMNS = (
    *("chooser", "matrix", "family", "synthetic", "best_seconds", "candidate", "status", "fails"),
    *("cost_seconds", "slowdown", "slowdown_with_cost", "least_slowdown_with_cost"),
)
RATIOS = ("slowdown", "slowdown_with_cost", "least_slowdown_with_cost")


def _held_out(outcomes: Outcomes, selector: Selector, folds: int, seed: int) -> Ranking:
    fold_of = family_folds(outcomes.known["family"].to_numpy(str), folds, seed)
    ranks, cost = np.zeros((2, *outcomes.status.shape))
    for fold in np.unique(fold_of):
        test = fold_of == fold
        ranks[test], cost[test] = selector.rank(outcomes[~test], outcomes.known[test])
    return ranks, cost


def _rankings(
    outcomes: Outcomes, selectors: Iterable[Selector], folds: int, seed: int
) -> Iterator[tuple[str, Ranking]]:
    if outcomes.known["family"].nunique() >= MIN_FAMILIES:
        for selector in selectors:
            ranks, cost = _held_out(outcomes, selector, folds, seed)
            ruled_out = (outcomes.status == NOT_APPLICABLE).to_numpy() & selector.checks
            yield selector.name, (np.where(ruled_out & np.isfinite(ranks), np.finfo(float).max, ranks), cost)
    for name in outcomes.candidates:
        only = np.where(outcomes.status.columns == name, 0, np.inf)
        yield f"{ALWAYS}{name}", (np.tile(only, (len(outcomes), 1)), np.zeros(outcomes.status.shape))


def make_choices(outcomes: Outcomes, selectors: Iterable[Selector], folds: int, seed: int) -> pd.DataFrame:
    """A row for each selector and matrix, with the first candidate in its ranking that was timed.

    A cost that nobody recorded is NaN, and is not charged.
    """
    matrices = (
        outcomes.known[["family", "synthetic"]].assign(best_seconds=outcomes.best_seconds).reset_index()
    )
    status, slowdown, least = (
        each.to_numpy() for each in (outcomes.status, outcomes.slowdown, outcomes.least_slowdown)
    )
    frames = []
    for name, (ranks, cost) in _rankings(outcomes, selectors, folds, seed):
        ranks = np.where(status == NOT_TIMED, np.inf, ranks)
        picked = np.arange(len(ranks)), ranks.argmin(axis=1)
        charge = np.nan_to_num(cost[picked]) / matrices["best_seconds"]
        frame = matrices.assign(
            chooser=name,
            candidate=outcomes.status.columns[picked[1]],
            status=status[picked],
            fails=status[picked] != CONVERGED,
            cost_seconds=cost[picked],
            slowdown=slowdown[picked],
            slowdown_with_cost=slowdown[picked] + charge,
            least_slowdown_with_cost=least[picked] + charge,
        )
        frames.append(frame[np.isfinite(ranks[picked])])
    return (pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()).reindex(
        columns=CHOICE_COLUMNS
    )


def _scores_of(choices: pd.DataFrame, seed: int) -> pd.DataFrame:
    values = np.log(choices[list(RATIOS)]).assign(fails=choices["fails"].astype(float))
    wide = values.set_index([choices["family"], choices["matrix"], choices["chooser"]]).unstack("chooser")
    means = family_means(wide, wide.index.get_level_values("family"), seed)
    by_selector = choices.groupby("chooser", sort=False)
    scores = by_selector.agg(matrices=("matrix", "size"), families=("family", "nunique"))
    scores["cost_seconds"] = by_selector["cost_seconds"].agg(lambda costs: costs.median(skipna=False))
    for measure in values:
        for suffix, figures in means.loc[measure].items():
            scores[f"{measure}{suffix}"] = np.exp(figures) if measure in RATIOS else figures
    return scores.reset_index()


def score(choices: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each selector, `origin` of the matrices and `size_class`, by their best time."""
    everything = pd.Series(True, choices.index)
    synthetic, long = choices["synthetic"].astype(bool), choices["best_seconds"] >= LONG_SECONDS
    frames = [
        _scores_of(choices[from_there & of_size], seed).assign(origin=origin, size_class=size_class)
        for origin, from_there in {ALL: everything, "real": ~synthetic, "generated": synthetic}.items()
        for size_class, of_size in {ALL: everything, LONG: long, SHORT: ~long}.items()
        if (from_there & of_size).any()
    ]
    return (
        pd.concat(frames, ignore_index=True)
        if frames
        else pd.DataFrame(columns=["chooser", "origin", "size_class"])
    )
