"""The shipped corpus: our timings of every method of `solve` on real and generated matrices."""

from dataclasses import dataclass

import pandas as pd

from perfatlas.core.folders import PACKAGE
from perfatlas.core.tables import TableFormat
from perfatlas.solver.selection.feature_sets import FEATURE_ROWS
from perfatlas.solver.timing.candidates.table import CANDIDATE_TIMINGS

FOLDER = PACKAGE / "solver" / "shipped" / "corpus"
FILES = {"timings": CANDIDATE_TIMINGS, "features": FEATURE_ROWS, "choices": TableFormat("solver-choices")}
CREDIT = (
    "Real matrices from the SuiteSparse Matrix Collection (Davis and Hu 2011, CC-BY 4.0) "
    "and Dominique Orban's collection of quasi-definite systems (doi:10.5281/zenodo.16630)"
)


@dataclass(frozen=True)
class Corpus:
    timings: pd.DataFrame
    features: pd.DataFrame
    choices: pd.DataFrame
    """Of the selectors that learn, with families held out."""


def shipped_corpus() -> Corpus:
    return Corpus(**{name: table.read(FOLDER / f"{name}.parquet")[0] for name, table in FILES.items()})
