"""Each figure and statement of the paper, beside ours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from perfatlas.core.reporting.findings import Claim, Verdict
from perfatlas.power.data.samples import Samples
from perfatlas.power.models.least_squares import model_0_terms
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

# Ours in words, and whether it agrees with the paper; None if the table can't say.
Finding = tuple[str, bool] | None


@dataclass(frozen=True)
class Test:
    source: str
    claim: str
    published: str
    find: Callable[[Experiment], Finding]
    rule: str
    needs_same_boards: bool = False


def _figure(source: str, claim: str, published: float, measure: Callable[[Experiment], float]) -> Test:
    def find(experiment: Experiment) -> Finding:
        ours = measure(experiment)
        return None if np.isnan(ours) else (f"{ours:.2f}%", abs(ours / published - 1) <= TOLERANCE)

    return Test(
        source, claim, f"{published:g}%", find, f"within {TOLERANCE:.0%} of the published figure", True
    )


def _mean_error(model: str) -> Callable[[Experiment], float]:
    return lambda experiment: experiment.errors[model].mean()


def _home_error(experiment: Experiment) -> float:
    return experiment.errors["paper_model_0"][experiment.at_home].mean()


def _carried_error(experiment: Experiment) -> float:
    return experiment.errors["paper_model_0"][~experiment.at_home].mean()


def _weights(source: str, claim: str, model: str, published: dict[str, float]) -> Test:
    def find(experiment: Experiment) -> Finding:
        ours = experiment.coefficients[model]
        close = sum(abs(ours.get(name, 0) / value - 1) <= TOLERANCE for name, value in published.items())
        return f"{close} of {len(published)} within {TOLERANCE:.0%}", close > len(published) / 2

    rule = f"most coefficients are within {TOLERANCE:.0%} of the published ones"
    printed = ", ".join(f"{name} {value:g}" for name, value in published.items())
    return Test(source, claim, printed, find, rule, True)


def _change(before: float, after: float, rises: bool) -> Finding:
    return None if np.isnan(before + after) else (f"{before:.1f}% to {after:.1f}%", (after > before) == rises)


def _power_by_threads(experiment: Experiment) -> Finding:
    means = experiment.runs.groupby(["board", "threads"])["watts"].mean()
    steps = means.groupby("board").diff().dropna()
    return (
        (f"it rises in {(steps > 0).sum()} of {len(steps)} steps", (steps > 0).all()) if len(steps) else None
    )


def _power_by_board(experiment: Experiment) -> Finding:
    means = experiment.runs.groupby("board")["watts"].mean()[experiment.boards]
    clocks = experiment.runs.groupby("board")["frequency_ghz"].mean().round(2)
    if clocks.nunique() < 2:
        return None
    return f"{means.iloc[0]:.2f} W and {means.iloc[-1]:.2f} W on average", means.iloc[-1] > means.iloc[0]


def _counters_alike(experiment: Experiment) -> Finding:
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
    return f"correlation of {lowest:.2f} or more", lowest >= MIN_RATIO_CORRELATION


def _frequency_helps(experiment: Experiment) -> Finding:
    return _change(_carried_error(experiment), experiment.errors["paper_model_1"].mean(), rises=False)


def _threads_help(experiment: Experiment) -> Finding:
    means = experiment.errors.mean()
    varied = experiment.runs["threads"].nunique() > 1
    return _change(means["paper_model_1"], means["paper"], rises=False) if varied else None


def _regressors_add_little(experiment: Experiment) -> Finding:
    means = experiment.errors.mean()
    best = means[list(REGRESSORS)].idxmin()
    gain = means["paper"] - means[best]
    return f"the best ({TITLES[best]}) gains {gain:.1f} points", gain <= MAX_REGRESSOR_GAIN_POINTS


TESTS = (
    Test(
        "Figure 1",
        "Power rises with the threads on both boards",
        "1, 2 and 4 threads",
        _power_by_threads,
        "each board's mean power rises with each step in threads",
    ),
    Test(
        "Figure 1",
        "The faster board draws more",
        "2-3 W and 3-4 W",
        _power_by_board,
        "the fastest board's mean power is above the slowest's",
    ),
    Test(
        "Figure 2",
        "The counters can't tell the boards apart",
        "the same trend on both",
        _counters_alike,
        f"every ratio correlates by {MIN_RATIO_CORRELATION} or more between the boards",
    ),
    Test(
        "Section 3.1",
        "Model 0 gets worse when carried to the other board",
        "6.8% to 30%",
        lambda experiment: _change(_home_error(experiment), _carried_error(experiment), rises=True),
        "the error on the other board is above that at home",
    ),
    Test(
        "Section 3.2",
        "Adding the frequency lowers the error",
        "30% to 14%",
        _frequency_helps,
        "model 1's error is below that of the carried model 0",
    ),
    Test(
        "Section 3.2",
        "Adding the threads lowers it further",
        "14% to 4.76%",
        _threads_help,
        "model 2's error is below model 1's",
    ),
    Test(
        "Section 4.2",
        "Other regressors gain little over least squares",
        "0.6 points at most",
        _regressors_add_little,
        f"none of the six gains more than {MAX_REGRESSOR_GAIN_POINTS} point",
    ),
    _weights("Equation 1", "Coefficients of model 0", "paper_model_0", EQUATION_1),
    _weights("Table 1", "Coefficients of model 2", "paper", TABLE_1),
    _figure("Section 3.1", "Error of model 0 on its own board", 6.8, _home_error),
    _figure("Section 3.1", "Error of model 0 on the other board", 30, _carried_error),
    _figure("Section 3.2", "Error of model 1", 14, _mean_error("paper_model_1")),
    _figure("Figure 4", "Error of model 2", TABLE_2["paper"], _mean_error("paper")),
    _figure("Figure 4", "Deviation of model 2's error", 4.14, lambda e: e.errors["paper"].std(ddof=0)),
    _figure("Figure 4", "Worst error of model 2", 18.46, lambda e: e.errors["paper"].max()),
    *(
        _figure("Table 2", f"Error with {TITLES[name]}", TABLE_2[name], _mean_error(name))
        for name in REGRESSORS
    ),
)


def _judge(test: Test, found: Sequence[tuple[Experiment, str, bool]]) -> tuple[Verdict, str]:
    real = [(experiment, agrees) for experiment, _, agrees in found if not experiment.source.synthetic]
    if not found:
        return "not testable", "It needs runs with several thread counts on two boards or frequencies."
    if not real:
        return "not testable", "Synthetic data proves nothing. It needs metered runs: see power.datasets."
    if test.needs_same_boards and not (real := [pair for pair in real if pair[0].like_the_papers]):
        return (
            "not testable",
            "It needs all six events on a Pi 3B and a 3B+; the paper's own runs aren't public.",
        )
    if against := [experiment.source.name for experiment, agrees in real if not agrees]:
        why = "The programs, meter and hardware aren't the paper's."
        return "differs", f"The test is that {test.rule}. It fails on {', '.join(against)}. {why}"
    return "reproduced", f"The test is that {test.rule}."


def claims(experiments: Sequence[Experiment]) -> Iterator[Claim]:
    for test in TESTS:
        found = [(experiment, *finding) for experiment in experiments if (finding := test.find(experiment))]
        ours = "; ".join(f"{text} ({experiment.source.name})" for experiment, text, _ in found)
        data = "; ".join(experiment.label for experiment, _, _ in found)
        yield Claim(
            test.source, test.claim, test.published, ours or "none", *_judge(test, found), data or "none"
        )
