"""Pick without a look at the matrix, or by a plain rule."""

import numpy as np
import pandas as pd

from perfatlas.solver.models.candidate_selector import MAX_SLOWDOWN
from perfatlas.solver.selection.judging.folds import Selector, only
from perfatlas.solver.selection.judging.outcomes import Outcomes
from perfatlas.solver.solving.candidates import CANDIDATES


def direct_ones(outcomes: Outcomes) -> list[str]:
    """Name the candidates that are our factorisations."""
    return [name for name in outcomes.candidates if name in CANDIDATES and CANDIDATES[name].direct]


def _by_mean(slowdown: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    typical = np.log(slowdown).mean().fillna(np.log(MAX_SLOWDOWN))
    return pd.DataFrame(typical.to_dict(), test.index)


def _single_best(train: Outcomes, test: pd.DataFrame) -> pd.DataFrame:
    return _by_mean(train.slowdown, test)


def _commonest(train: Outcomes, test: pd.DataFrame) -> pd.DataFrame:
    return only(pd.Series(train.winners.mode()[0], test.index))


def _direct(train: Outcomes, test: pd.DataFrame) -> pd.DataFrame:
    """Rank the factorisations by how they do where they apply, as MATLAB's backslash would choose one."""
    return _by_mean(train.slowdown_where_applicable[direct_ones(train)], test)


SINGLE_BEST = Selector("single_best", _single_best, checks=False)
COMMONEST = Selector("commonest", _commonest, checks=False)
DIRECT = Selector("direct", _direct)
