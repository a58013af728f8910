"""What it costs to choose without timing: the scores, and a performance profile."""

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from perfatlas.core.reporting.figures import COLOURS, label, new_figure
from perfatlas.core.reporting.findings import Section
from perfatlas.solver.models.candidate_selector import MAX_SLOWDOWN
from perfatlas.solver.selection.judging.evaluation import CONFIDENCE
from perfatlas.solver.selection.judging.scores import ALL, ALWAYS, LONG, LONG_SECONDS, SHORT
from perfatlas.solver.selection.judging.selectors import SELECTOR_LABELS
from perfatlas.solver.study.section.exhibits import with_interval
from perfatlas.solver.study.section.fastest import SLOWDOWN

MEASURE = "slowdown_with_cost"
OUR_SELECTORS = ("solve", "probing", "ranker", "your_features")
PROFILE_LIMIT = 20
LINE_COLOURS = {"solve": COLOURS[0], "probing": COLOURS[0], "ranker": COLOURS[4], "cnn": COLOURS[1]}
LINE_COLOURS |= {
    "single_best": COLOURS[7],
    "direct": COLOURS[6],
    "your_features": COLOURS[2],
    "your_estimator": COLOURS[3],
}
FIXED_STYLES = ("--", ":", "-.")


def label_of(selector: str) -> str:
    return SELECTOR_LABELS.get(selector, selector)


def best_fixed(scores: pd.DataFrame) -> list[str]:
    """With hindsight, for each size class in `scores`, and then the runners-up over all sizes."""
    fixed = scores[scores["chooser"].str.startswith(ALWAYS)].sort_values(MEASURE, kind="stable")
    fixed = fixed[fixed["matrices"] >= 0.9 * fixed.groupby("size_class")["matrices"].transform("max")]
    overall = fixed[fixed["size_class"] == ALL]["chooser"]
    return list(dict.fromkeys([*fixed.drop_duplicates("size_class")["chooser"], *overall]))[
        : len(FIXED_STYLES)
    ]


def _shown(scores: pd.DataFrame) -> list[str]:
    return [*(name for name in SELECTOR_LABELS if name in set(scores["chooser"])), *best_fixed(scores)]


def score_table(scores: pd.DataFrame) -> pd.DataFrame:
    """`scores` are those of one origin."""
    rows = []
    for size_class in (LONG, SHORT):
        part = scores[scores["size_class"] == size_class].set_index("chooser")
        part = part.loc[[name for name in _shown(scores) if name in part.index]]
        table = {
            "best time": size_class,
            "chooser": list(map(label_of, part.index)),
            "matrices": part["matrices"],
            "slowdown with own cost (×)": with_interval(part, MEASURE, 1, 2),
            "at least (×)": part[f"least_{MEASURE}"].round(2),
            "first pick fails (%)": with_interval(part, "fails", 100, 0),
            "own cost, median (ms)": (1000 * part["cost_seconds"]).round(2),
        }
        rows += [pd.DataFrame(table)] if len(part) else []
    return pd.concat(rows, ignore_index=True)


def _profile(choices: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """For each selector, the share of its matrices that it solves within each multiple of the best time."""
    within = np.geomspace(1, PROFILE_LIMIT, 120)
    size_class = np.where(choices["best_seconds"] >= LONG_SECONDS, LONG, SHORT)
    curves = (
        pd.DataFrame({"best time": size, "chooser": name, "within": within}).assign(
            share=(rows[MEASURE].to_numpy()[:, np.newaxis] <= within).mean(axis=0)
        )
        for size in (LONG, SHORT)
        for name in shown
        if len(rows := choices[(size_class == size) & (choices["chooser"] == name)])
    )
    return pd.concat(curves, ignore_index=True)


def show_profile(section: Section, choices: pd.DataFrame, scores: pd.DataFrame, name: str) -> None:
    profile, styles = (
        _profile(choices, _shown(scores)),
        dict(zip(best_fixed(scores), FIXED_STYLES, strict=False)),
    )
    by_size = profile.groupby("best time", sort=False)
    figure, panels = new_figure(1, len(by_size), sharey=True, squeeze=False)
    lines = {}
    for axes, (size_class, curves) in zip(panels[0], by_size, strict=True):
        for selector, curve in curves.groupby("chooser", sort=False):
            style = {"color": LINE_COLOURS.get(selector, COLOURS[5]), "linestyle": styles.get(selector, "-")}
            (lines[selector],) = axes.plot(curve["within"], curve["share"], linewidth=1.4, **style)
        count = scores[scores["size_class"] == size_class]["matrices"].max()
        axes.set(xscale="log", xlim=(1, PROFILE_LIMIT), ylim=(0, 1.02), xlabel="time over the fastest (×)")
        axes.set(
            title=f"best time {size_class} ({count} {'matrix' if count == 1 else 'matrices'})",
            xticks=[1, 2, 5, 10, 20],
        )
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    panels[0, 0].set_ylabel("matrices solved accurately")
    panels[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    labels = [label(label_of(each), 48) for each in lines]
    columns = 3 if max(map(len, labels)) <= 28 else 2
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns)
    section.figure(
        name,
        figure,
        profile,
        "Performance profile: the share of the matrices that each first pick solves within a multiple of the "
        "fastest time, the cost of choosing included where it is known. Higher is better.",
    )


def show_scores(section: Section, scores: pd.DataFrame, name: str) -> None:
    unknown = scores["cost_seconds"].isna().any()
    section.table(
        name,
        score_table(scores),
        f"Each chooser on matrix families that it never saw. Slowdown is {SLOWDOWN}. 'At least' counts a "
        "stopped run as if it had finished then. Rows that name one candidate are the best such with "
        f"hindsight. Intervals hold {CONFIDENCE:.0%} of a bootstrap over families."
        + (
            " The rules of solve were tuned on the shipped corpus, which holds release 0.2.0's picks."
            if "solve" in set(scores["chooser"])
            else ""
        )
        + (
            " Where the cost of choosing is blank, nobody recorded it, and it is not charged."
            if unknown
            else ""
        ),
    )


def what_choosing_saves(scores: pd.DataFrame, size_class: str = ALL) -> str | None:
    """None if no selector of ours was judged."""
    rows = scores[scores["size_class"] == size_class].set_index("chooser")
    if not (ours := next((name for name in OUR_SELECTORS if name in rows.index), None)):
        return None
    mine = rows.loc[ours]
    cost = "without its own cost" if np.isnan(mine["cost_seconds"]) else "its own cost included"
    fixed = rows.loc[[name for name in ("direct", *best_fixed(scores)) if name in rows.index], MEASURE]
    rivals = (name for name in (fixed.idxmin(), "your_features", "your_estimator") if name in rows.index)
    figures = "; ".join(
        f"{label_of(name)} takes {rows.loc[name, MEASURE]:.1f}× and fails on {rows.loc[name, 'fails']:.0%}"
        for name in rivals
    )
    gain = 1 - mine[MEASURE] / fixed.min()
    unseen = "" if ours == "solve" else "For a family that it has not seen, "  # the rules are not held out
    verdict = f"saves {gain:.0%} against the best fixed choice" if gain >= 0.05 else "does not pay here"
    return (
        f"{unseen}{label_of(ours)} takes {mine[MEASURE]:.2f}× the fastest time, "
        f"{cost}, and fails on {mine['fails']:.0%}; {figures}. With a failure counting {MAX_SLOWDOWN:g}×, "
        f"choosing {verdict}."
    )
