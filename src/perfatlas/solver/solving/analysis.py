"""The symbolic analysis of a matrix: where its pivots lie, in which order they come, and how much that fills.

One analysis serves the choice, every factorisation that takes an order, and new values in the same pattern.
"""

import math
import weakref
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from perfatlas.solver.solving.candidates.factorisations import ordering_seconds, suits_ldl, work_seconds
from perfatlas.solver.solving.libraries import frontal
from perfatlas.solver.solving.outcome import GaveUp, OutOfTime
from perfatlas.solver.solving.system import FEW, System

# A diagonal entry with this share of its row's weight is a good enough pivot.
FIRM_PIVOT = 0.01
# From this size, a saddle point of symmetric pattern keeps its zero diagonal, since moving rows adds fill.
SADDLE_ROWS = 4000
LEVELS = 5
# Nested dissection costs so many orderings by minimum degree. It saves about these shares of the work,
# on graphs like a plane's and on others.
DISSECTION_ORDERINGS, FLAT_SAVING, SOLID_SAVING = 2.5, 0.2, 0.5
# On a solid mesh whose factorisation looks this many times dearer than dissecting it, that is sure to win.
PLAIN_CASE = 5


@dataclass
class Analysis:
    partner: np.ndarray | None
    """The column of each row's pivot, unless all are on the diagonal."""
    ordering: frontal.Ordering
    values: "weakref.ref[System]"
    """The matrix for which the pivots were last chosen."""
    plans: dict[tuple[bool, int], frontal.Plan] = field(default_factory=dict)


def check_rank(system: System) -> None:
    """Refuse a structurally singular matrix, on which SuperLU can crash and others waste their time."""
    if system.structurally_singular:
        raise GaveUp("the matrix is structurally singular")


def _heavy_pivots(system: System, deadline: float) -> np.ndarray | None:
    if system.dominance.min() >= FIRM_PIVOT:
        return None
    is_saddle = FEW / 2 < system.zero_diagonals / system.rows <= 0.5 and system.pattern_symmetry > 1 - FEW
    if is_saddle and system.rows > SADDLE_ROWS:
        return None
    partner = frontal.heaviest_matching(system.pattern, deadline - monotonic())
    return None if partner is None or np.array_equal(partner, np.arange(system.rows)) else partner


def _best_ordering(
    system: System, partner: np.ndarray | None, threads: int, deadline: float, most_work: float
) -> frontal.Ordering | None:
    """Order by minimum degree, and also by nested dissection where the work that it may save pays for it."""

    def ordered(levels: int) -> frontal.Ordering | None:
        return frontal.order(
            system.pattern,
            partner=partner,
            mirrored=not system.survey.unmirrored,
            levels=levels,
            threads=threads,
            most_work=most_work,
            seconds=deadline - monotonic(),
        )

    dissecting = DISSECTION_ORDERINGS * ordering_seconds(system)
    is_solid_mesh = system.rows > SADDLE_ROWS and system.mesh_like and not system.flat
    if is_solid_mesh and work_seconds(system, system.guessed_fill[1]) > PLAIN_CASE * dissecting:
        return ordered(LEVELS)
    if not (by_degree := ordered(0)) or SOLID_SAVING * work_seconds(system, by_degree.work) < dissecting:
        return by_degree
    if system.flat and FLAT_SAVING * work_seconds(system, by_degree.work) < dissecting:
        return by_degree
    most_work = by_degree.work
    dissected = ordered(LEVELS)
    return dissected if dissected and dissected.work < by_degree.work else by_degree


def analyse(
    system: System,
    threads: int = 1,
    deadline: float = math.inf,
    *,
    on_diagonal: bool = False,
    most_work: float = math.inf,
) -> Analysis:
    """Return the system's analysis, which is made only once for a pattern and its pivots.

    Pivots leave a weak diagonal, unless the matrix suits an LDLᵀ or they must be `on_diagonal`.
    Raises GaveUp as soon as a factorisation is sure to take more than `most_work`.
    """
    on_diagonal = on_diagonal or suits_ldl(system)
    kept = system.analyses.get("diagonal" if on_diagonal else "chosen")
    if kept and (on_diagonal or kept.values() is system):
        return kept
    try:
        partner = None if on_diagonal else _heavy_pivots(system, deadline)
        if partner is None:
            kept = system.analyses.get("diagonal")
        if not kept or (partner is not None and not np.array_equal(partner, kept.partner)):
            if not (ordering := _best_ordering(system, partner, threads, deadline, most_work)):
                raise GaveUp("its factors would be too large")
            kept = Analysis(partner, ordering, weakref.ref(system))
    except TimeoutError:
        raise OutOfTime from None
    if partner is None:
        system.analyses["diagonal"] = kept
    if not on_diagonal:
        system.analyses["chosen"], kept.values = kept, weakref.ref(system)
    return kept
