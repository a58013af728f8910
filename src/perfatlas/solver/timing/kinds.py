"""Name the kinds of stored measurement. Planning reads this, so it imports no library for tables."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass

TIMINGS_KIND, DESCRIPTIONS_KIND = "solver-timings", "solver-descriptions"
CANDIDATES_KIND, FEATURES_KIND = "solver-candidate-timings", "solver-matrix-features"
OUR_FEATURES = "ours"
