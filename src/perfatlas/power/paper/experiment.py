"""The paper's experiment, on the part of a table that is most like the paper's own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfatlas.power.data.samples import Floats, Samples, frequency_levels, nearest_levels
from perfatlas.power.data.source import Source, listed
from perfatlas.power.models.fitting.catalogue import LINEAR_METHODS
from perfatlas.power.models.fitting.least_squares import LeastSquares, model_0_terms
from perfatlas.power.models.fitting.validation import MIN_ROWS, hold_out, percent_errors
from perfatlas.power.models.names import REGRESSORS
from perfatlas.power.models.published import BOARD_GHZ

RESAMPLES = 1000
MODEL_0 = LeastSquares(model_0_terms)


@dataclass(frozen=True)
class Experiment:
    source: Source
    runs: pd.DataFrame
    """Sorted by threads, workload and board, with `predicted_watts` from model 2, held out."""
    boards: list[str]
    """Slowest first. Model 0 is fitted on the first and carried to the others."""
    data: str
    errors: pd.DataFrame
    """Each run's percentage error, in a column for each model and regressor."""
    methods: Mapping[str, str]
    """How each of those was validated."""
    coefficients: Mapping[str, Mapping[str, float]]
    """Of `paper_model_0` and `paper`, by the paper's names of the predictors."""
    draws: Floats
    """How often each workload counts: once in the first row, and in the others as a bootstrap drew it."""

    def resampled(self, values: pd.Series) -> Floats:
        """The mean of the runs' `values`, without NaN, under each row of `draws`."""
        groups = values.groupby(self.runs["workload"])
        counts = self.draws @ groups.count().to_numpy()
        return self.draws @ groups.sum().to_numpy() / np.where(counts > 0, counts, np.nan)

    @property
    def at_home(self) -> pd.Series:
        return self.runs["board"] == self.boards[0]

    @property
    def label(self) -> str:
        return f"{self.source.name}, {len(self.runs):,} runs, with {listed(self.boards)} for the boards"

    @property
    def like_the_papers(self) -> bool:
        """Whether this is a real Pi 3B and 3B+, as far as a table can tell."""
        clocks = self.runs.groupby("board")["frequency_ghz"].mean().round(1)
        cores = set(self.runs["core"]) if "core" in self.runs else {"Cortex-A53"}
        same_boards = sorted(clocks) == list(BOARD_GHZ.values()) and cores == {"Cortex-A53"}
        real = not self.source.synthetic and self.source.runs["board"].nunique() == len(BOARD_GHZ)
        return real and same_boards and not self.source.missing_events


def _two_boards(runs: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Each board at its top frequency or, on one board, the two frequencies nearest to the paper's."""
    ghz = runs["frequency_ghz"].to_numpy()
    levels, ghz = np.array(frequency_levels(ghz)), nearest_levels(ghz)
    if runs["board"].nunique() > 1:
        top = pd.Series(ghz, runs.index).groupby(runs["board"]).transform("max")
        chosen = runs[ghz == top] if len(levels) else runs
        return chosen, "" if len(chosen) == len(runs) else ". Each board is taken at its top frequency"
    if len(levels) < 2:
        return runs, ". There is one board at one frequency"
    pair = sorted(levels[np.argsort(np.abs(levels - np.mean(list(BOARD_GHZ.values()))), kind="stable")[:2]])
    chosen = runs.assign(board=[f"{value:g} GHz" for value in ghz])[np.isin(ghz, pair)]
    return chosen, f". Its runs at {pair[0]:g} and {pair[1]:g} GHz stand in for the two boards"


def _model_0(samples: Samples, home: str) -> tuple[Floats, Samples]:
    """Predictions of model 0, and the runs that it is fitted on: at home, with fewest or most threads."""
    at_home, threads = samples.on_board(home), samples.inputs["threads"]
    fitted = at_home & np.isin(threads, [threads[at_home].min(), threads[at_home].max()])
    training = samples.take(fitted)
    predicted = MODEL_0.fit(training).predict(samples)
    predicted[fitted] = MODEL_0.leave_one_out(training) if len(training) > 1 else np.nan
    return predicted, training


def _coefficients(name: str, samples: Samples) -> dict[str, float]:
    model = LINEAR_METHODS[name].fit(samples)
    names = [term.powers[0][0] if term.powers else "intercept" for term in model.terms]
    return dict(zip(names, model.coefficients, strict=True))


def run_experiment(source: Source, seed: int) -> Experiment | None:
    """None if there are too few runs. Runs without threads are idle baselines, and the paper has none."""
    if not {"threads", "frequency_ghz"} <= set(source.runs):
        return None
    busy = source.runs[source.runs["threads"] > 0]
    if len(busy) < MIN_ROWS:
        return None
    runs, stand_in = _two_boards(busy)
    runs = runs.sort_values(["threads", "workload", "board"], kind="stable").reset_index(drop=True)
    samples = Samples.of(runs)
    tried = {n: hold_out(n, samples, "leave_one_out", seed) for n in ("paper_model_1", "paper", *REGRESSORS)}
    held = {name: outcome for name, outcome in tried.items() if outcome is not None}
    if not held:
        return None
    boards = list(runs.groupby("board")["frequency_ghz"].mean().round(2).sort_values(kind="stable").index)
    carried, home_runs = _model_0(samples, boards[0])
    predicted = {"paper_model_0": carried} | {name: outcome.predicted for name, outcome in held.items()}
    lacking = f". It lacks {listed(source.missing_events)}" if source.missing_events else ""
    workloads = runs["workload"].nunique()
    draws = np.random.default_rng(seed).multinomial(workloads, np.full(workloads, 1 / workloads), RESAMPLES)
    return Experiment(
        source,
        runs.assign(predicted_watts=predicted["paper"]),
        boards,
        source.about + stand_in + lacking,
        pd.DataFrame({name: percent_errors(values, samples.watts) for name, values in predicted.items()}),
        {name: outcome.method for name, outcome in held.items()},
        {
            "paper_model_0": _coefficients("paper_model_0", home_runs),
            "paper": _coefficients("paper", samples),
        },
        np.vstack([np.ones(workloads), draws]),
    )
