"""Put the judge's findings on the 24 into the paper's terms, as the tables `picks` and `selectors`."""

import pandas as pd

from perfatlas.solver.selection.judging.judge import SELECTOR
from perfatlas.solver.selection.judging.scores import scores_of
from perfatlas.solver.solving.candidates import CANDIDATES

MEASURES = {
    "right": "both_right",
    "method_right": "preconditioner_right",
    "fails": "not_converging",
    "method_slowdown": "preconditioner_slowdown",
}
SELECTOR_NAMES = {"cnn": "cnn_image_2", "ranker": "features_only", "probing": "recommended"}
ENDS = ("", "_low", "_high")


def _in_papers_terms(table: pd.DataFrame) -> pd.DataFrame:
    """Rename columns and selectors. Where the cost of selecting is not known, no figure includes it."""
    names = {f"{ours}{end}": f"{theirs}{end}" for ours, theirs in MEASURES.items() for end in ENDS}
    table = table.drop(columns=table.filter(like="least_").columns)
    table = table.rename(columns=names | {SELECTOR: "selector"})
    for column in table.filter(like="with_cost"):
        table[column] = table[column].where(table["cost_seconds"].notna())
    return table.assign(selector=table["selector"].replace(SELECTOR_NAMES))


def picks_table(choices: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each selector among the 24 and each matrix."""
    picked = [CANDIDATES[name] for name in choices["candidate"]]
    parts = {
        "preconditioner": [each.preconditioner for each in picked],
        "spmv": [each.spmv for each in picked],
    }
    return _in_papers_terms(choices).assign(**parts)


def selectors_table(choices: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Make a row for each selector among the 24."""
    return _in_papers_terms(scores_of(choices, seed)) if len(choices) else pd.DataFrame()
