"""Name the kinds of stored measurement, the strategies, and the special candidates."""

from collections.abc import Mapping
from typing import Any, Literal

TIMINGS_KIND, DESCRIPTIONS_KIND = "solver-timings", "solver-descriptions"
# Release 0.2.0 stored the timings of a race, and features without probes, under kinds of their own.
RACE_KIND, FEATURES_KIND = "solver-candidate-timings", "solver-matrix-features"
OUR_FEATURES = "ours"

PAPERS_ORDER, RACE = "paper", "race"
SOLVE = "solve"
"""Stands among the candidates for a whole call of `solve`, which picks among the others."""

Success = Literal["accurate", "converged"]
"""What an answer has to be, to count."""


def is_petsc(name: str) -> bool:
    """Tell whether a candidate's name is a list of PETSc's options."""
    return name.startswith("-")


def strategy_of(about: Mapping[str, Any]) -> str:
    """Name the strategy that made a table of timings, from its metadata."""
    return about.get("strategy", RACE if about.get("kind") == RACE_KIND else PAPERS_ORDER)
