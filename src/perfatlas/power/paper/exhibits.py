"""Figures 1 to 5 and Tables 1 and 2, numbered as in the paper."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perfatlas.core.reporting.figures import HoverPoints, label, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.power.data.datasets import DATASETS
from perfatlas.power.data.samples import Samples
from perfatlas.power.data.source import RUN_COLUMNS
from perfatlas.power.models.fitting.least_squares import ratio_events
from perfatlas.power.models.names import TITLES
from perfatlas.power.models.published import EQUATION_1, TABLE_1
from perfatlas.power.models.terms import design, ratio
from perfatlas.power.onboard.model import CYCLES
from perfatlas.power.paper.claims import TABLE_2
from perfatlas.power.paper.experiment import Experiment
from perfatlas.power.shipped import shipped_table
from perfatlas.power.study.section import plots

TABLE_1_CAPTION = "Table 1. The coefficients, in watts for each unit."
TABLE_2_CAPTION = "Table 2. The mean error of the other regressors."
MODELS = ["paper_model_0", "paper_model_1", "paper"]
MAX_NAMED_THREAD_COUNTS = 12
MAX_RATIO_PANELS = 5
MAX_LEGEND_BOARDS = 8


def _places(runs: pd.DataFrame) -> pd.Series:
    """Where each run stands on the paper's axis: programs side by side, in a block for each thread count."""
    repeat = runs.groupby(["threads", "workload", "board"]).cumcount()
    return runs.assign(repeat=repeat).groupby(["threads", "workload", "repeat"]).ngroup()


def _mark_thread_blocks(axes: Axes, runs: pd.DataFrame) -> None:
    blocks = runs.groupby("threads")["place"].agg(["min", "max"])
    # A block too narrow for its name goes without.
    named = blocks[
        blocks["max"] - blocks["min"] + 1 >= (runs["place"].max() + 1) / (4 * MAX_NAMED_THREAD_COUNTS)
    ]
    axes.set_xticks(named.mean(axis=1), [f"{threads:g}" for threads in named.index])
    axes.tick_params(axis="x", length=0)
    axes.grid(False, axis="x")
    for start in blocks["min"].iloc[1:]:
        axes.axvline(start - 0.5, color="#999999", linewidth=0.7)
    axes.set_xlabel("Threads; within each block, the programs in order of name")


def _by_run(
    runs: pd.DataFrame, boards: list[str], series: dict[str, str], axis: str
) -> tuple[Figure, list[HoverPoints]]:
    """`series` maps columns to their words in the legend. The first is drawn filled, and a second hollow."""
    figure, axes = new_figure(height=3.4)
    size = plots.marker_size(len(runs) // 2)
    for index, board in enumerate(boards):
        own = runs[runs["board"] == board]
        for (column, words), fill in zip(series.items(), ("full", "none"), strict=False):
            name = label(board) + words if index < MAX_LEGEND_BOARDS else None
            style = {"linestyle": "", "markersize": size, "markeredgewidth": 0.6, **plots.series_style(index)}
            axes.plot(own["place"], own[column], fillstyle=fill, label=name, **style)
    _mark_thread_blocks(axes, runs)
    axes.set_ylabel(axis)
    plots.legend_above(figure, axes, 2)
    column = next(iter(series))
    named = runs.nlargest(plots.MAX_HOVER_RUNS, "error_percent")
    return figure, [HoverPoints(axes, named["place"], named[column], plots.run_names(named))]


def _example_ratios(experiment: Experiment) -> tuple[str, pd.DataFrame]:
    """CFD's ratios, as in the paper; or those of the program that has most runs and keeps most cores busy."""
    samples, runs = Samples.of(experiment.runs), experiment.runs
    events = ratio_events(samples)[:MAX_RATIO_PANELS]
    ratios = pd.DataFrame(design([ratio(event) for event in events], samples), columns=events)
    table = (
        runs[["workload", "board", "threads"]].join(ratios).groupby(["workload", "board", "threads"]).mean()
    )
    ranks = table.groupby("workload").size().to_frame("runs")
    ranks["cfd"] = ranks.index.str.lower().str.contains("cfd")
    ranks["cycles"] = (runs[CYCLES] / runs["seconds"]).groupby(runs["workload"]).mean()
    chosen = ranks.sort_values(["cfd", "runs", "cycles"], kind="stable").index[-1]
    return chosen, table.loc[[chosen]].reset_index()


def _counters(table: pd.DataFrame, boards: list[str]) -> Figure:
    events = list(table.columns[3:])
    figure, panels = new_figure(1, len(events), height=2.7, squeeze=False)
    counts = np.sort(table["threads"].unique())
    for axes, event in zip(panels[0], events, strict=True):
        for index, board in enumerate(boards[:MAX_LEGEND_BOARDS]):
            own = table[table["board"] == board]
            axes.plot(
                own["threads"], own[event], markersize=4, label=label(board), **plots.series_style(index)
            )
        axes.set(title=label(event, 16), xlabel="Threads", ylim=(0, 1.15 * table[event].max() or 1))
        axes.set_xticks(counts[:: len(counts) // 5 + 1])
        axes.tick_params(labelsize=7)
    panels[0][0].set_ylabel("Events per cycle")
    plots.legend_above(figure, panels[0][0])
    return figure


def _table_1(experiment: Experiment) -> pd.DataFrame:
    columns = {
        "Model 2, published": TABLE_1,
        "Model 2, ours": experiment.coefficients["paper"],
        "Model 0, published (Equation 1)": EQUATION_1,
        "Model 0, ours": experiment.coefficients["paper_model_0"],
    }
    return pd.DataFrame(columns).round(3).rename_axis("Predictor").reset_index()


def _table_2(experiment: Experiment) -> pd.DataFrame:
    rows = [
        (
            "Least squares" if name == "paper" else TITLES[name],
            published,
            round(experiment.errors[name].mean(), 2),
            experiment.methods[name].replace("exact", "leave-one-out"),
        )
        for name, published in TABLE_2.items()
    ]
    return pd.DataFrame(rows, columns=["Regressor", "Published (%)", "Ours (%)", "Our validation"])


def add_exhibits(experiment: Experiment, section: Section, suffix: str) -> None:
    boards = experiment.boards
    runs = experiment.runs[[*RUN_COLUMNS, "predicted_watts"]]
    runs = runs.assign(place=_places(runs), error_percent=experiment.errors["paper"])

    def by_run(number: int, series: dict[str, str], axis: str, caption: str) -> None:
        figure, hover = _by_run(runs, boards, series, axis)
        data = runs[list(dict.fromkeys(["place", *RUN_COLUMNS, *series]))]
        section.figure(f"figure-{number}{suffix}", figure, data, f"Figure {number}. {caption}", hover)

    by_run(1, {"watts": ""}, "Measured power (W)", "The power of each run, by board and threads.")
    if ratio_events(Samples.of(experiment.runs)):
        program, ratios = _example_ratios(experiment)
        caption = f"Figure 2. The counters of {program} on each board, by threads. The paper shows CFD."
        section.figure(f"figure-2{suffix}", _counters(ratios, boards), ratios, caption)
    else:
        section.note("Figure 2 needs the cycles and one more event.")
    section.table(f"table-1{suffix}", _table_1(experiment), TABLE_1_CAPTION)
    both = {"watts": ", measured", "predicted_watts": ", predicted"}
    by_run(3, both, "Power (W)", "Model 2's prediction of each run, held out, beside the measurement.")
    by_run(4, {"error_percent": ""}, "Absolute error (%)", "Model 2's leave-one-out error on each run.")

    _add_figure_5(_program_errors(experiment), boards[0], experiment.source.held_out, section, suffix)
    section.table(f"table-2{suffix}", _table_2(experiment), TABLE_2_CAPTION)


def _program_errors(experiment: Experiment) -> pd.DataFrame:
    return experiment.errors[MODELS].groupby(experiment.runs["workload"]).mean().reset_index()


def _add_figure_5(errors: pd.DataFrame, home: str, held_out: str, section: Section, suffix: str) -> None:
    caption = (
        f"Figure 5. The error of models 0 to 2 by program. Model 0 is fitted on {home}, with its fewest "
        "and most threads, and carried unchanged to all other runs."
    )
    figure = plots.errors_by_workload(errors.set_index("workload"), errors["workload"], held_out)
    section.figure(f"figure-5{suffix}", figure, errors, caption)


def shipped_exhibits(experiment: Experiment) -> dict[str, pd.DataFrame]:
    """The exhibits that hold only what we computed. Figures 1 to 4 show the runs themselves."""
    return {
        "table-1": _table_1(experiment),
        "figure-5": _program_errors(experiment),
        "table-2": _table_2(experiment),
    }


def add_shipped_exhibits(section: Section) -> None:
    section.note(
        "The paper's data isn't public, and you have named none. The scorecard rests on results "
        "that perfatlas "
        f"ships for the public data sets. These exhibits are of Powmon: {DATASETS['powmon'].about}. "
        "Its runs at "
        "1.2 and 1.4 GHz stand in for the two boards. For Figures 1 to 4 on it, set power.datasets: [powmon]."
    )
    section.table("table-1-public", shipped_table("table-1"), TABLE_1_CAPTION)
    _add_figure_5(shipped_table("figure-5"), "the slower clock", "workloads", section, "-public")
    section.table("table-2-public", shipped_table("table-2"), TABLE_2_CAPTION)
