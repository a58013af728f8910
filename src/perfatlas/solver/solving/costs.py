"""A model of what each method costs, in seconds on one core of a recent server.

Choices rest on this model and not on the clock, so that the same system is always solved the same way.
"""

import math
import os

from perfatlas.solver.solving.candidates import Candidate
from perfatlas.solver.solving.system import FEW, System

NANO = 1e-9
# For each row and for each entry, in nanoseconds: one iteration without its preconditioner, ...
METHOD_STEP = {"cg": (1.5, 0.4), "bicgstab": (4, 0.8), "gmres": (8, 0.4), "gmres100": (25, 0.4)}
# ... one application of a preconditioner, and its set-up.
PRECONDITIONERS = {
    "none": ((0, 0), (0, 3)),
    "jacobi": ((0.5, 0), (5, 5)),
    "ssor": ((2, 0.3), (10, 8)),
    "dilu": ((2, 0.6), (10, 12)),
    "ic0": ((2, 0.6), (20, 20)),
    "ilu0": ((2, 0.6), (20, 20)),
    "ilut": ((8, 0), (150, 40)),
    "ilutp": ((30, 10), (2000, 1500)),
    "amg": ((15, 4), (300, 100)),
    "aggregation": ((12, 2.2), (100, 55)),
}
ORDERING = (200, 25)
# Nanoseconds for each row, each entry of a triangular factor, and each unit of its columns' squared lengths;
# then for each such entry in one solve, and its bytes.
FACTORISATIONS = {
    "cholmod": (200, 14, 0.035, 1.6, 12),
    "ldl": (30, 12, 0.3, 1.4, 12),
    "umfpack": (700, 50, 0.07, 2.5, 24),
    "symmetric_lu": (150, 40, 0.4, 2.5, 28),
    "lu": (200, 70, 0.8, 4, 50),
    "scaled_lu": (400, 100, 1.2, 4, 60),
    "regularised_lu": (1000, 400, 8, 100, 200),
}
UNPIVOTED = ("cholmod", "ldl")
# From this length of a typical entry's column, an LU in dense blocks is quicker than an LDLᵀ without them.
BLOCKED_LENGTH = 250


def _linear(system: System, rates: tuple[float, float]) -> float:
    return NANO * (rates[0] * system.rows + rates[1] * system.entries)


def step_seconds(system: System, candidate: Candidate) -> float:
    if candidate.direct:
        return _linear(system, PRECONDITIONERS["ilutp"][0])
    applications = 2 if candidate.method == "bicgstab" else 1
    preconditioning = applications * _linear(system, PRECONDITIONERS[candidate.preconditioner][0])
    return _linear(system, METHOD_STEP[candidate.method]) + preconditioning


def iteration_seconds(system: System, candidate: Candidate, iterations: float) -> float:
    """Set-up and so many iterations."""
    system = system.realified
    set_up = _linear(system, PRECONDITIONERS[candidate.preconditioner][1])
    return set_up + iterations * step_seconds(system, candidate)


def ordering_seconds(system: System) -> float:
    return _linear(system, ORDERING)


def pivoted_fill(system: System, name: str, fill: tuple[float, float]) -> tuple[float, float]:
    """Pivots that leave the diagonal spoil an order that was made for a symmetric pattern."""
    if name in UNPIVOTED or system.pattern_symmetry <= 1 - FEW or system.suits_diagonal_pivots:
        return fill
    return min(2 * fill[0], system.rows**2 / 2), min(4 * fill[1], system.rows**3 / 3)


def ldl_in_blocks(system: System) -> bool:
    return system.rows > BLOCKED_LENGTH and system.fill[1] > BLOCKED_LENGTH * system.fill[0]


def factorisation_seconds(system: System, name: str, fill: tuple[float, float], solves: int) -> float:
    """After the ordering; infinite if the factors would not fit into this machine's memory."""
    blocked = name == "ldl" and fill[1] > BLOCKED_LENGTH * fill[0]
    per_row, per_entry, per_work, per_solve, size = FACTORISATIONS["umfpack" if blocked else name]
    entries, work = pivoted_fill(system, name, fill)
    if size * entries * (1 + system.complex) > _memory_bytes():
        return math.inf
    seconds = NANO * (per_row * system.rows + (per_entry + per_solve * solves) * entries + per_work * work)
    return seconds * (3 if system.complex else 1)


def _memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
