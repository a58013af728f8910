"""Our shipped results on the public data sets, which lead the report until the user has data."""

import pandas as pd
from matplotlib.figure import Figure

from perfatlas.core.reporting.figures import new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.power.data.datasets import DATASETS
from perfatlas.power.models.names import TITLES
from perfatlas.power.shipped import LIKE_FOR_LIKE, shipped_table
from perfatlas.power.study.analysis.advice import energy_verdict
from perfatlas.power.study.section import plots
from perfatlas.power.study.section.energy import describe_energy

SHOWN = ["no_counters", "utilisation", "cycles", "paper", "recommended"]
TUNED = (
    "The recommended model was designed on the first three of these sets, so its errors there are hopeful."
)


def _error_dots(errors: pd.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.9)
    for model in errors:
        colour, marker = plots.MODEL_STYLES[model]
        axes.plot(errors[model], range(len(errors)), marker, color=colour, alpha=0.85, label=TITLES[model])
    axes.set_yticks(range(len(errors)), errors.index)
    axes.set(
        xscale="log", xlabel="Mean absolute error on unseen workloads (%)", ylim=(len(errors) - 0.5, -0.5)
    )
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick:g}" for tick in ticks])
    plots.legend_above(figure, axes)
    return figure


def describe_public(section: Section) -> None:
    rows = shipped_table("errors").query("scheme == 'leave_workload_out'")
    errors = rows.pivot(index="source", columns="model", values="error_percent").loc[
        rows["source"].unique(), SHOWN
    ]
    alike, advice, picks = errors.loc[LIKE_FOR_LIKE], shipped_table("advice"), shipped_table("picks")
    section.answer(
        "Shipped results on public data: given the paper's inputs and clocks on Powmon, the "
        "recommended model errs "
        f"by {alike['recommended']:.1f}% on unseen workloads, the paper's by {alike['paper']:.1f}% and "
        "one of cycles "
        f"alone by {alike['cycles']:.1f}%. With all of Powmon's events, volts and clocks it errs by "
        f"{errors.loc['Powmon', 'recommended']:.1f}%. It was designed on this data."
    )
    section.heading("Shipped results on public data")
    section.text(
        "You have named no data, so these are results that perfatlas ships. To compute them here, "
        "list the sets "
        "under power.datasets. "
        + " ".join(f"{dataset.title}: {dataset.about}." for dataset in DATASETS.values())
    )
    section.note(TUNED)
    caption = (
        "Error with whole workloads or blocks of time held out. The first row gives every model what "
        "the paper has: "
        "its events, no volts, and 1.2 and 1.4 GHz. In the others, the recommended model has all that "
        "the set has."
    )
    section.figure("public-errors", _error_dots(errors), errors.reset_index(), caption)
    table = errors.round(2).rename(columns=TITLES).rename_axis(index="Data", columns=None)
    table["Interval coverage (%)"] = (
        rows.query("model == 'recommended'").set_index("source")["coverage_percent"].round()
    )
    caption = (
        "The same in percent, with the share of runs inside the recommended model's 90% interval, if "
        "it gives one."
    )
    section.table("public-error-table", table.reset_index(), caption)
    section.text(f"On ARMPM, whose meter sees the big cores alone: {energy_verdict(advice, picks)}")
    describe_energy(shipped_table("costs"), advice, picks, section, "-public")
    section.heading("A demonstration on synthetic data")
