"""Which runs to simulate, and how wrong their weighted mean will be."""

from pathlib import Path

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from perfatlas.core.reporting.figures import MARKERS, ROLE_COLOURS, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.locality.analysis import read_table
from perfatlas.locality.analysis.representatives import PAPER_SEEDS, RANDOM_SUBSETS
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.engine.profile import CACHES
from perfatlas.locality.section.drawing import cache_axis, ratio_axis

METHODS = {"recommended": "ours", "paper": "paper's clusters", "baseline": "random subset"}
SHOWN_ERRORS = {
    "error": "Error (%)",
    "error_low": "10th percentile (%)",
    "error_high": "90th percentile (%)",
    "worst_cache_error": "On the worst cache (%)",
}


def describe_representatives(config: LocalityConfig, tables: Path, runs: int, section: Section) -> None:
    section.heading("Which runs to simulate")
    if runs > config.representatives:
        _describe_choice(config.representatives, tables, runs, section)
    else:
        text = (
            f"The suite has only {runs} usable run{'s' * (runs > 1)}, within the budget of "
            f"{config.representatives}, so there is nothing to leave out."
        )
        section.answer(text)
        section.note(text)
    if runs > 1:
        _plot_errors(tables, section)


def chosen_names(config: LocalityConfig, tables: Path) -> list[str]:
    """Our representatives, at the config's budget or the largest that the suite allows."""
    ours = read_table(tables, "representatives").query("method == 'recommended'")
    return list(ours.loc[ours["budget"] == min(config.representatives, ours["budget"].max()), "name"])


def _describe_choice(budget: int, tables: Path, runs: int, section: Section) -> None:
    errors = read_table(tables, "subset_errors").query("budget == @budget").set_index("method")
    chosen = read_table(tables, "representatives").query("budget == @budget")
    ours, error = chosen[chosen["method"] == "recommended"], errors["error"]
    listed = ", ".join(
        f"{name} ({weight:.0%})" for name, weight in zip(ours["name"], ours["weight"], strict=True)
    )
    section.answer(
        f"Simulate {len(ours)} of the {runs} runs: {listed}. So weighted, they give the suite's mean miss "
        f"ratios on {len(CACHES)} simulated caches within {error['recommended']:.1%} (the paper's clusters: "
        f"{error['paper']:.1%}; a random subset: {error['baseline']:.1%})."
    )
    for method in METHODS:
        section.metric("Error of the representatives (%)", method, 100 * error[method])
    section.text(
        "Runs and weights are chosen from reuse distances alone, and then judged on set-associative caches "
        "simulated from the same traces. The error is the summed absolute error of the mean miss ratio over "
        "those caches, as a share of the summed mean miss ratios."
    )
    shown = {
        "Method": chosen["method"].map(METHODS),
        "Run": chosen["name"],
        "Weight (%)": 100 * chosen["weight"],
    }
    section.table(
        "representatives",
        pd.DataFrame(shown).round(2),
        "Multiply each run's result by its weight, and add up. The paper's method takes the run nearest each "
        "KMeans centre, weighted by the cluster's size.",
    )
    compared = (100 * errors[list(SHOWN_ERRORS)]).round(1).rename(columns=SHOWN_ERRORS, index=METHODS)
    section.table(
        "representative-errors",
        compared.rename_axis("Method").reset_index(),
        f"Error with {budget} runs. The paper's method is averaged over {PAPER_SEEDS} seeds, and random "
        f"subsets over {RANDOM_SUBSETS} draws.",
    )
    _plot_estimates(tables, section)


def _plot_estimates(tables: Path, section: Section) -> None:
    estimates = read_table(tables, "subset_estimates")
    figure, axes = new_figure(height=3.2)
    for marker, (method, rows) in zip(MARKERS, estimates.groupby("method", sort=False), strict=False):
        style = {"color": "black", "label": "whole suite", "linewidth": 2.5}
        if method != "suite":
            style = {
                "color": ROLE_COLOURS[method],
                "label": METHODS[method],
                "marker": marker,
                "markersize": 4,
            }
        axes.plot(rows["cache_bytes"], rows["miss_ratio"], **style)
    cache_axis(axes, [cache.size_bytes for cache in CACHES[::2]])
    axes.set(xlabel="Size of the simulated cache", ylabel="Mean miss ratio")
    ratio_axis(axes, estimates["miss_ratio"])
    axes.legend()
    caption = "The suite's mean miss ratio on each simulated cache, and what the representatives make of it."
    section.figure("representative-estimates", figure, estimates, caption)


def _plot_errors(tables: Path, section: Section) -> None:
    errors = read_table(tables, "subset_errors")
    figure, axes = new_figure(height=3.2)
    for marker, (method, text) in zip(MARKERS, METHODS.items(), strict=False):
        rows, colour = errors[errors["method"] == method], ROLE_COLOURS[method]
        axes.plot(rows["budget"], rows["error"], marker=marker, color=colour, label=text)
        axes.fill_between(
            rows["budget"], rows["error_low"], rows["error_high"], color=colour, alpha=0.15, lw=0
        )
    axes.set(xlabel="Runs simulated", ylabel="Error of the suite's mean miss ratios", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    caption = "Error against the budget. Bands run from the 10th to the 90th percentile over seeds or draws."
    section.figure("error-by-budget", figure, errors, caption)
