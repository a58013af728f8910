"""Make tables about the paper's 24, for the study's section and the paper's reproduction."""

import numpy as np
import pandas as pd

LABELS = {
    "single_best": "single best choice",
    "commonest": "commonest label",
    "cnn_image_1": "paper's CNN, image 1",
    "cnn_image_2": "paper's CNN, image 2",
    "cnn_searched": "CNN, best design in training",
    "features_only": "ours, without probes",
    "recommended": "ours",
    "shipped": "ours, as shipped",
}
PROTOCOL_COUNTS = {"train": "training matrices", "test": "test matrices"}
PROTOCOL_SHARES = {
    "both_right": "both right",
    "spmv_right": "SpMV right",
    "preconditioner_right": "preconditioner right",
    "not_converging": "not converging",
}
PROTOCOL_SECONDS = {
    "best_seconds": "best time, all",
    "converging_best_seconds": "best time, converging picks",
    "converging_chosen_seconds": "chosen time, converging picks",
    "error_seconds": "time error, converging picks",
}


def protocol_column(row: pd.Series) -> pd.Series:
    """Give one of the paper's tables as a column of figures, named for readers."""
    figures = {label: int(row[key]) for key, label in PROTOCOL_COUNTS.items()}
    shares = {f"{label} (%)": round(100 * row[key], 1) for key, label in PROTOCOL_SHARES.items()}
    seconds = {f"{label} (s)": float(f"{row[key]:.7g}") for key, label in PROTOCOL_SECONDS.items()}
    return pd.Series(figures | shares | seconds, dtype=object).rename_axis("measure")


def in_percent(share: float, low: float, high: float) -> str:
    """Write a share with its interval, if it has one."""
    interval = "" if np.isnan(low) else f" ({100 * max(low, 0):.0f}–{100 * min(high, 1):.0f})"
    return f"{100 * share:.1f}{interval}"


def with_interval(summary: pd.DataFrame, measure: str, scale: int, digits: int) -> list[str]:
    """Write each row's measure with its interval."""
    figures = summary[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy() * scale
    return [
        "" if np.isnan(value) else f"{value:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"
        for value, low, high in figures
    ]


def selector_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Word the table `selectors` for readers."""
    table = {
        "selector": summary["selector"].map(LABELS),
        "both right (%)": with_interval(summary, "both_right", 100, 0),
        "preconditioner right (%)": with_interval(summary, "preconditioner_right", 100, 0),
        "not converging (%)": with_interval(summary, "not_converging", 100, 1),
        "slowdown (×)": with_interval(summary, "slowdown", 1, 2),
        "slowdown, preconditioner alone (×)": with_interval(summary, "preconditioner_slowdown", 1, 2),
    }
    if summary["slowdown_with_cost"].notna().all():
        table["own cost, median (ms)"] = (1000 * summary["cost_seconds"]).round(2)
        table["slowdown with own cost (×)"] = with_interval(summary, "slowdown_with_cost", 1, 2)
    return pd.DataFrame(table)
