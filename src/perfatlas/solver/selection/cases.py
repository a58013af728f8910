"""Timings and descriptions side by side, as the arrays that every selector learns from and is judged on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfatlas.solver.matrices.names import family
from perfatlas.solver.models.candidate_selector import MAX_SLOWDOWN
from perfatlas.solver.models.gmres_selector import GRID, IMPLEMENTATIONS
from perfatlas.solver.selection.descriptions import DESCRIPTIONS, SHIPPED
from perfatlas.solver.timing.candidates.schedule import MAX_FORWARD_ERROR
from perfatlas.solver.timing.timings import shipped_timings

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Cases:
    """Matrices in the order of their names. A pick is an index into IMPLEMENTATIONS."""

    descriptions: pd.DataFrame
    seconds: NDArray[np.float64]
    """Matrices × implementations; infinite where it did not converge or was stopped."""
    near_tie: NDArray[np.bool_]
    """Matrices × implementations: the best, and those that the timings cannot tell from it."""
    accurate: NDArray[np.bool_]
    """Matrices × implementations: whether x, and not only the residual, was good."""

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, chosen: Indices | NDArray[np.bool_]) -> "Cases":
        rows = self.descriptions.iloc[chosen]
        return Cases(rows, self.seconds[chosen], self.near_tie[chosen], self.accurate[chosen])

    def by_accuracy(self) -> "Cases":
        """With each answer that is not accurate as a failure, and without the matrices that have no other."""
        cases = replace(self, seconds=np.where(self.accurate, self.seconds, np.inf))
        return cases[cases.solvable]

    @property
    def names(self) -> NDArray[np.str_]:
        return self.descriptions["matrix"].to_numpy(str)

    @property
    def families(self) -> NDArray[np.str_]:
        return np.array([family(name) for name in self.names], dtype=str)

    @property
    def solvable(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.seconds).any(axis=1))

    @property
    def best(self) -> Indices:
        return self.seconds.argmin(axis=1)

    @property
    def slowdown(self) -> NDArray[np.float64]:
        """Matrices × preconditioners × kernels: time over the best, capped. A failure is charged the cap."""
        best = np.where(self.solvable, self.seconds.min(axis=1), 1)
        return np.minimum(self.seconds / best[:, np.newaxis], MAX_SLOWDOWN).reshape(-1, *GRID)


def _by_implementation(timings: pd.DataFrame, names: pd.Series, column: str, missing: object) -> NDArray:
    keys = ["matrix", "preconditioner", "spmv"]
    wanted = pd.MultiIndex.from_tuples(
        [(name, *pair) for name in names for pair in IMPLEMENTATIONS], names=keys
    )
    values = timings.set_index(keys)[column].reindex(wanted, fill_value=missing)
    return values.to_numpy(type(missing)).reshape(len(names), len(IMPLEMENTATIONS))


def join_cases(timings: pd.DataFrame, descriptions: pd.DataFrame) -> Cases:
    """The matrices that have both timings and a description."""
    described = descriptions[descriptions["matrix"].isin(timings["matrix"])]
    described = described.drop_duplicates("matrix").sort_values("matrix", ignore_index=True)
    converged = timings[timings["converged"].astype(bool)]
    converged = converged.assign(accurate=converged["forward_error"] <= MAX_FORWARD_ERROR)
    return Cases(
        described,
        _by_implementation(converged, described["matrix"], "seconds", np.inf),
        _by_implementation(converged, described["matrix"], "near_tie", False),
        _by_implementation(converged, described["matrix"], "accurate", False),
    )


def shipped_cases() -> Cases:
    """Our timings and descriptions of real matrices from the SuiteSparse collection."""
    return join_cases(shipped_timings().frame, DESCRIPTIONS.read(SHIPPED)[0])
