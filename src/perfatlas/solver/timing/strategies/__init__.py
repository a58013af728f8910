"""Decide which runs a timing makes, in what order, and for how long. Planning reads this too."""

from perfatlas.solver.timing.names import PAPERS_ORDER, RACE
from perfatlas.solver.timing.strategies.paper import PapersOrder
from perfatlas.solver.timing.strategies.race import Race
from perfatlas.solver.timing.strategies.rounds import Strategy

STRATEGIES: dict[str, type[Strategy]] = {PAPERS_ORDER: PapersOrder, RACE: Race}
