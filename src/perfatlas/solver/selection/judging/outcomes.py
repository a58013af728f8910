"""Tidy timings and features side by side, for the matrices on which some candidate is accurate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfatlas.solver.models.candidate_selector import MAX_SLOWDOWN
from perfatlas.solver.timing.candidates.schedule import CONVERGED, NOT_APPLICABLE, NOT_TIMED
from perfatlas.solver.timing.protocol import STOPPED

INACCURATE = "inaccurate"


@dataclass(frozen=True)
class Outcomes:
    """Each frame has a row for each matrix, in the order of their names."""

    known: pd.DataFrame
    """What is known without solving: `family`, `synthetic`, what is `ruled_out`, features and costs."""
    status: pd.DataFrame
    """A column for each candidate. An answer that converged but is not accurate is INACCURATE."""
    seconds: pd.DataFrame

    def __len__(self) -> int:
        return len(self.known)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Outcomes":
        return Outcomes(self.known[chosen], self.status[chosen], self.seconds[chosen])

    @property
    def candidates(self) -> list[str]:
        return list(self.status.columns)

    @property
    def best_seconds(self) -> pd.Series:
        return self.seconds.where(self.status == CONVERGED).min(axis=1)

    def _over_best(self, finished: pd.DataFrame) -> pd.DataFrame:
        ratios = self.seconds.where(finished).div(self.best_seconds, axis=0).fillna(MAX_SLOWDOWN)
        return ratios.clip(1, MAX_SLOWDOWN).mask(self.status == NOT_TIMED)

    @property
    def slowdown(self) -> pd.DataFrame:
        """Time over the best, capped. One that gave no accurate answer has the cap, one not timed NaN."""
        return self._over_best(self.status == CONVERGED)

    @property
    def least_slowdown(self) -> pd.DataFrame:
        """The same, if each run that was stopped would have finished at that moment."""
        return self._over_best(self.status.isin([CONVERGED, STOPPED]))

    @property
    def slowdown_where_applicable(self) -> pd.DataFrame:
        return self.slowdown.mask(self.status == NOT_APPLICABLE)


def join_outcomes(timings: pd.DataFrame, features: pd.DataFrame) -> Outcomes:
    status = timings["status"].mask((timings["status"] == CONVERGED) & ~timings["accurate"], INACCURATE)
    names = pd.Index(sorted(timings.loc[timings["accurate"], "matrix"].unique()), name="matrix", dtype=str)
    candidates = timings.loc[status != NOT_TIMED, "candidate"].unique()
    wide = timings.assign(status=status).set_index(["matrix", "candidate"])
    statuses, seconds = (
        wide[column].unstack().reindex(names, columns=candidates) for column in ("status", "seconds")
    )
    facts = timings.groupby("matrix")[["family", "synthetic", "rows", "nonzeros"]].first().reindex(names)
    described = features.set_index("matrix").reindex(names)
    sizes = facts[["rows", "nonzeros"]].fillna(described.filter(["rows", "nonzeros"]))
    known = facts.assign(**sizes).join(described.drop(columns=list(facts), errors="ignore"))
    known["ruled_out"] = [set(row.index[row == NOT_APPLICABLE]) for _, row in statuses.iterrows()]
    return Outcomes(known, statuses.fillna(NOT_TIMED).astype(object), seconds)
