"""Each figure and statement of the paper, beside ours.

Whatever is compared is a mean over runs, and its interval comes from resampling whole workloads.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfatlas.core.reporting.findings import Claim, Verdict
from perfatlas.power.data.samples import Floats, Samples
from perfatlas.power.models.fitting.least_squares import model_0_terms
from perfatlas.power.models.names import REGRESSORS, TITLES
from perfatlas.power.models.published import EQUATION_1, TABLE_1
from perfatlas.power.models.terms import design
from perfatlas.power.paper.experiment import Experiment

TABLE_2 = {
    "paper": 4.76,
    "svr": 4.14,
    "gaussian_process": 4.38,
    "bayesian_ridge": 4.83,
    "kernel_ridge": 4.41,
    "gradient_boosting": 4.51,
    "ridge_cv": 4.86,
}
# A figure is reproduced within this share of the published one.
TOLERANCE = 0.25
MIN_RATIO_CORRELATION = 0.9
MAX_REGRESSOR_GAIN_POINTS = 1
# Resampling fewer workloads than this says nothing of their spread.
MIN_WORKLOADS = 4
AGREEING = ("reproduced", "same direction only")

# Ours in words, and what it alone says of the claim; None if the table can't say.
Outcome = tuple[str, Verdict] | None
# A figure of all the runs, followed by that of each resample.
Measure = Callable[[Experiment], Floats]


class Observation(NamedTuple):
    """What one data set says of one claim."""

    claim: str
    source: str
    data: str
    ours: str
    verdict: Verdict
    obstacle: str
    """Why the verdict is "not testable"."""


@dataclass(frozen=True)
class Statement:
    source: str
    claim: str
    published: str
    find: Callable[[Experiment], Outcome]
    rule: str
    needs_two_boards: bool = False
    needs_same_boards: bool = False


def _ends(values: Floats) -> tuple[float, float]:
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return low, high


def _between(values: Floats, least: float, most: float) -> Verdict:
    low, high = _ends(values)
    return (
        "reproduced"
        if least < low and high <= most
        else "differs"
        if high < least or low > most
        else "inconclusive"
    )


def _error(model: str, at_home: bool | None = None, power: int = 1) -> Measure:
    def measure(experiment: Experiment) -> Floats:
        errors = experiment.errors[model] ** power
        return experiment.resampled(
            errors if at_home is None else errors.where(experiment.at_home == at_home)
        )

    return measure


def _deviation(experiment: Experiment) -> Floats:
    return np.sqrt(np.maximum(_error("paper", power=2)(experiment) - _error("paper")(experiment) ** 2, 0))


def _worst(experiment: Experiment) -> Floats:
    worst = experiment.errors["paper"].groupby(experiment.runs["workload"]).max().to_numpy()
    return np.where(experiment.draws > 0, worst, 0).max(axis=1)


def _figure(source: str, claim: str, published: float, measure: Measure) -> Statement:
    def find(experiment: Experiment) -> Outcome:
        if np.isnan((ours := measure(experiment))[0]):
            return None
        return "{:.2f}% ({:.1f} to {:.1f})".format(ours[0], *_ends(ours)), _between(
            ours / published - 1, -TOLERANCE, TOLERANCE
        )

    rule = f"our 95% interval lies within {TOLERANCE:.0%} of the published figure"
    return Statement(source, claim, f"{published:g}%", find, rule, needs_same_boards=True)


def _change(
    source: str, claim: str, before: tuple[float, Measure], after: tuple[float, Measure], two_boards: bool
) -> Statement:
    def find(experiment: Experiment) -> Outcome:
        first, second = before[1](experiment), after[1](experiment)
        if np.isnan(first[0] + second[0]):
            return None
        verdict = _between((second - first) * np.sign(after[0] - before[0]), 0, np.inf)
        is_close = all(
            abs(ours[0] / theirs - 1) <= TOLERANCE
            for ours, theirs in ((first, before[0]), (second, after[0]))
        )
        text = "{:.1f}% to {:.1f}% (a change of {:+.1f} to {:+.1f} points)".format(
            first[0], second[0], *_ends(second - first)
        )
        return text, "same direction only" if verdict == "reproduced" and not is_close else verdict

    rule = (
        f"the change's 95% interval has the paper's sign, and both errors are within {TOLERANCE:.0%} of its"
    )
    return Statement(source, claim, f"{before[0]:g}% to {after[0]:g}%", find, rule, two_boards)


def _weights(source: str, claim: str, model: str, published: dict[str, float]) -> Statement:
    def find(experiment: Experiment) -> Outcome:
        ours = experiment.coefficients[model]
        close = sum(abs(ours.get(name, 0) / value - 1) <= TOLERANCE for name, value in published.items())
        verdict: Verdict = (
            "reproduced"
            if close == len(published)
            else "inconclusive"
            if 2 * close > len(published)
            else "differs"
        )
        return f"{close} of {len(published)} within {TOLERANCE:.0%}", verdict

    rule = f"all coefficients are within {TOLERANCE:.0%} of the published ones"
    printed = ", ".join(f"{name} {value:g}" for name, value in published.items())
    return Statement(source, claim, printed, find, rule, needs_same_boards=True)


def _power_by_threads(experiment: Experiment) -> Outcome:
    runs, steps = experiment.runs, []
    for board in experiment.boards:
        watts = runs["watts"].where(runs["board"] == board)
        means = [
            experiment.resampled(watts.where(runs["threads"] == n))
            for n in np.unique(runs["threads"][watts.notna()])
        ]
        steps += list(np.diff(means, axis=0))
    if not steps:
        return None
    verdicts = [_between(step, 0, np.inf) for step in steps]
    text = f"it clearly rises in {verdicts.count('reproduced')} of {len(steps)} steps"
    return text, min(verdicts, key=("differs", "inconclusive", "reproduced").index)


def _power_by_board(experiment: Experiment) -> Outcome:
    runs = experiment.runs
    if runs.groupby("board")["frequency_ghz"].mean().round(2).nunique() < 2:
        return None
    slow, fast = (
        experiment.resampled(runs["watts"].where(runs["board"] == experiment.boards[i])) for i in (0, -1)
    )
    return f"{slow[0]:.2f} W and {fast[0]:.2f} W on average", _between(fast - slow, 0, np.inf)


def _counters_alike(experiment: Experiment) -> Outcome:
    if len(experiment.boards) < 2 or experiment.source.held_out != "workloads":
        return None  # blocks of time don't pair one program's runs
    samples, runs = Samples.of(experiment.runs), experiment.runs
    correlations = []
    for values in design(model_0_terms(samples), samples).T:
        paired = runs.assign(ratio=values).pivot_table("ratio", ["workload", "threads"], "board")
        correlations.append(paired.corr(min_periods=3).loc[experiment.boards[0], experiment.boards[-1]])
    if np.isnan(correlations).all():
        return None
    lowest = np.nanmin(correlations)
    return (
        f"correlation of {lowest:.2f} or more",
        "reproduced" if lowest >= MIN_RATIO_CORRELATION else "differs",
    )


def _regressors_add_little(experiment: Experiment) -> Outcome:
    errors = np.array([_error(name)(experiment) for name in REGRESSORS])
    gain, best = _error("paper")(experiment) - errors.min(axis=0), REGRESSORS[errors[:, 0].argmin()]
    text = "the best ({}) gains {:.1f} points ({:.1f} to {:.1f})".format(TITLES[best], gain[0], *_ends(gain))
    return text, _between(gain, -np.inf, MAX_REGRESSOR_GAIN_POINTS)


HOME, CARRIED = (6.8, _error("paper_model_0", at_home=True)), (30, _error("paper_model_0", at_home=False))
MODEL_1, MODEL_2 = (14, _error("paper_model_1")), (TABLE_2["paper"], _error("paper"))
STATEMENTS = (
    Statement(
        "Figure 1",
        "Power rises with the threads on both boards",
        "1, 2 and 4 threads",
        _power_by_threads,
        "the 95% interval of each step in threads lies above 0 W",
    ),
    Statement(
        "Figure 1",
        "The faster board draws more",
        "2-3 W and 3-4 W",
        _power_by_board,
        "the 95% interval of the fastest board's power less the slowest's lies above 0 W",
        needs_two_boards=True,
    ),
    Statement(
        "Figure 2",
        "The counters can't tell the boards apart",
        "the same trend on both",
        _counters_alike,
        f"every ratio correlates by {MIN_RATIO_CORRELATION} or more between the boards",
        needs_two_boards=True,
    ),
    _change(
        "Section 3.1", "Model 0 gets worse when carried to the other board", HOME, CARRIED, two_boards=True
    ),
    _change("Section 3.2", "Adding the frequency lowers the error", CARRIED, MODEL_1, two_boards=True),
    _change("Section 3.2", "Adding the threads lowers it further", MODEL_1, MODEL_2, two_boards=False),
    Statement(
        "Section 4.2",
        "Other regressors gain little over least squares",
        "0.6 points at most",
        _regressors_add_little,
        f"the 95% interval of the best one's gain lies under {MAX_REGRESSOR_GAIN_POINTS} point",
    ),
    _weights("Equation 1", "Coefficients of model 0", "paper_model_0", EQUATION_1),
    _weights("Table 1", "Coefficients of model 2", "paper", TABLE_1),
    _figure("Section 3.1", "Error of model 0 on its own board", *HOME),
    _figure("Section 3.1", "Error of model 0 on the other board", *CARRIED),
    _figure("Section 3.2", "Error of model 1", *MODEL_1),
    _figure("Figure 4", "Error of model 2", *MODEL_2),
    _figure("Figure 4", "Deviation of model 2's error", 4.14, _deviation),
    _figure("Figure 4", "Worst error of model 2", 18.46, _worst),
    *(_figure("Table 2", f"Error with {TITLES[name]}", TABLE_2[name], _error(name)) for name in REGRESSORS),
)


def _obstacle(statement: Statement, experiment: Experiment) -> str:
    if experiment.source.synthetic:
        return "Synthetic data proves nothing. It needs metered runs: see power.datasets."
    if statement.needs_same_boards and not experiment.like_the_papers:
        return "It needs all six events on a Pi 3B and a 3B+; the paper's own runs aren't public."
    if statement.needs_two_boards and experiment.source.runs["board"].nunique() < 2:
        return "It needs two boards. Ours is one board at two clocks, which differ in nothing else."
    return ""


def observe(experiment: Experiment) -> Iterator[Observation]:
    for statement in STATEMENTS:
        if outcome := statement.find(experiment):
            ours, verdict = outcome
            if obstacle := _obstacle(statement, experiment):
                verdict = "not testable"
            elif experiment.runs["workload"].nunique() < MIN_WORKLOADS:
                verdict = "inconclusive"
            elif verdict == "reproduced" and not experiment.like_the_papers:
                verdict = "same direction only"
            yield Observation(
                statement.claim, experiment.source.name, experiment.label, ours, verdict, obstacle
            )


def _judge(statement: Statement, found: Sequence[Observation]) -> tuple[Verdict, str]:
    if not found:
        return "not testable", "It needs runs with several thread counts on two boards."
    if not (tested := [each for each in found if not each.obstacle]):
        return "not testable", found[0].obstacle
    verdicts = (
        pd.Series([each.source for each in tested]).groupby([each.verdict for each in tested]).agg(", ".join)
    )
    reason = f"It is reproduced if, on boards like the paper's, {statement.rule}."
    if len(verdicts) > 1:
        reason += " " + " ".join(f"On {sources}: {verdict}." for verdict, sources in verdicts.items())
    agreeing = [verdict for verdict in AGREEING if verdict in verdicts]
    if bool(agreeing) == ("differs" in verdicts):
        return "inconclusive", reason
    return next(each.verdict for each in tested if each.verdict == [*agreeing, "differs"][0]), reason


def claims(observations: Sequence[Observation]) -> Iterator[Claim]:
    for statement in STATEMENTS:
        found = [each for each in observations if each.claim == statement.claim]
        ours = "; ".join(f"{each.ours} ({each.source})" for each in found) or "none"
        data = "; ".join(each.data for each in found) or "none"
        yield Claim(
            statement.source, statement.claim, statement.published, ours, *_judge(statement, found), data
        )
