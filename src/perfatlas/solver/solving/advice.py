"""Ranks the paper's 24 implementations, or every candidate, for a matrix, and says why."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfatlas.core.errors import InputError
from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.krylov.operands import checked_matrix, checked_vector
from perfatlas.solver.models import candidate_selector
from perfatlas.solver.models.features import matrix_features
from perfatlas.solver.models.gmres_selector import IMPLEMENTATIONS, load_gmres_selector
from perfatlas.solver.models.model_files import SELECTOR_VARIABLE
from perfatlas.solver.models.probes import default_right_hand_side, probe
from perfatlas.solver.solving.candidates import CANDIDATES, Candidate, Task
from perfatlas.solver.solving.candidates.candidate import is_small
from perfatlas.solver.solving.candidates.factorisations import ordering_seconds
from perfatlas.solver.solving.choice import SelectorPath, analysed, first_choice, is_usable, priced
from perfatlas.solver.solving.system import System

PETSC_GMRES = (
    "-ksp_type gmres -ksp_gmres_restart {restart} -ksp_gmres_modifiedgramschmidt -ksp_pc_side right "
    "-ksp_norm_type unpreconditioned -ksp_rtol {rtol:g}"
)
# PETSc has neither DILU nor this ILUT. With inodes its SOR works on blocks, which is another preconditioner.
PETSC_PRECONDITIONERS = {
    "none": "-pc_type none",
    "jacobi": "-pc_type jacobi",
    "ssor": "-pc_type sor -pc_sor_symmetric -mat_no_inode",
    "ilu0": "-pc_type ilu -pc_factor_shift_type none -pc_factor_zeropivot 0",
}
# About how much longer the paper's kernels take than our own.
PAPER_SLOWDOWN = 1.5
# The cost model holds only where a candidate suits the matrix. Elsewhere its figure is raised by this.
UNSUITED_SLOWDOWN = 3


@dataclass(frozen=True)
class Choice:
    """One candidate, with what speaks for or against it."""

    preconditioner: str
    spmv: str
    """Both are empty for a direct method."""
    slowdown: float
    """The expected time over the best one ranked, a failure counting 100; infinite if it cannot run."""
    reason: str
    """What the preconditioner's probe showed, or what the expectation rests on."""
    petsc_options: str | None
    """The options that select the same method in PETSc, where it has one."""
    method: str = ""
    """Its name, for `solve`."""


def advise(
    A: Any, b: Any = None, *, selector: str | os.PathLike[str] | None = None, among: str = "paper"
) -> list[Choice]:
    """Ranks the paper's 24 implementations of GMRES for A x = b, or all candidates, the likely fastest first.

    For the 24, each preconditioner is set up and tried for ten iterations. Trees then weigh those probes and
    the matrix's features. All candidates are ranked without a probe, from the matrix alone, which may then be
    complex. A system that is rectangular or not finite raises ValueError.

    Args:
        A: A square SciPy sparse matrix of any format, or a dense array.
        b: The right-hand side to probe with; A·1 by default.
        selector: A selector.npz from the workflow, or for all candidates a ranker.npz. By default, the file
            that PERFATLAS_SELECTOR names; or else the shipped selector for the 24, and the cost model alone.
        among: "paper" or "all".

    Example:
        >>> advise([[0, 1], [1, 0]])[0].preconditioner
        'none'
    """
    if among not in ("paper", "all"):
        raise InputError(f"among is 'paper' or 'all', not {among!r}.")
    if among == "all":
        system = System(A)
        if b is not None:
            checked_vector(b, system.rows, allow_complex=True)
        with np.errstate(all="ignore"):
            return _ranked(system, selector)
    model = load_gmres_selector(selector)
    A = checked_matrix(A)
    if b is not None:
        b = checked_vector(b, A.shape[0])
    if b is None or not b.any():
        b = default_right_hand_side(A)
    described, reasons = matrix_features(A), {}
    for name in PRECONDITIONERS:
        tried = probe(A, b, name)
        described |= tried.values
        reasons[name] = tried.finding
    common = PETSC_GMRES.format(restart=model.about.get("restart", 30), rtol=model.about.get("rtol", 1e-8))
    petsc = {name: f"{common} {options}" for name, options in PETSC_PRECONDITIONERS.items()}
    choices = [
        Choice(name, spmv, float(slowdown), reasons[name], petsc.get(name), f"gmres+{name}/{spmv}")
        for (name, spmv), slowdown in zip(IMPLEMENTATIONS, model.slowdowns(described).ravel(), strict=True)
    ]
    return sorted(choices, key=lambda choice: choice.slowdown)


def _learnt(system: System, selector: SelectorPath) -> dict[str, float]:
    """Give the slowdowns that the user's ranker expects, or none if the user has named no ranker."""
    if not (selector or os.environ.get(SELECTOR_VARIABLE)) or not candidate_selector.is_ranker(selector):
        return {}
    return candidate_selector.expected_slowdowns(system.features, selector, rule_pick=first_choice(system))


def _expected_seconds(task: Task, candidate: Candidate) -> float:
    system = task.system
    if not is_usable(system, candidate):
        return math.inf
    if not system.entries:
        return 1
    seconds = priced(task, candidate).seconds + (ordering_seconds(system) if candidate.direct else 0)
    if not candidate.suits(system):
        seconds *= UNSUITED_SLOWDOWN
    if not candidate.direct and is_small(system.rows, system.entries):  # `solve` factorises it first
        seconds += _expected_seconds(task, CANDIDATES[first_choice(system)])
    return seconds if candidate.spmv == "auto" else seconds * PAPER_SLOWDOWN


def _ranked(system: System, selector: SelectorPath) -> list[Choice]:
    """Rank every candidate by its cost or, with a ranker, by the geometric mean of that and its slowdown."""
    task = analysed(Task(system)) if system.entries else Task(system)
    scores = {name: _expected_seconds(task, each) for name, each in CANDIDATES.items()}
    if learnt := _learnt(system, selector):
        for name, seconds in scores.items():
            slowdown = learnt.get(name.partition("/")[0], candidate_selector.MAX_SLOWDOWN)
            scores[name] = math.sqrt(seconds * slowdown)
    best = min(scores.values())
    ranking = sorted(scores, key=scores.__getitem__)
    return [_described(task, CANDIDATES[name], scores[name] / best) for name in ranking]


def _reason(task: Task, candidate: Candidate, slowdown: float) -> str:
    system = task.system
    if obstacle := candidate.obstacle(system):
        return obstacle
    if not is_usable(system, candidate):
        return "the matrix looks indefinite, like a wave equation's"
    if not candidate.direct:
        if is_small(system.rows, system.entries):
            return "a factorisation is safer on so small a matrix"
        return "suits such a matrix" if candidate.suits(system) else "not made for such a matrix"
    size = f"a factor has about {float(f'{task.fill[0]:.2g}'):,.0f} entries"
    return size if slowdown < math.inf else f"{size}, too many for memory"


def _described(task: Task, candidate: Candidate, slowdown: float) -> Choice:
    options = candidate.petsc_options(task.system)
    if options and not candidate.direct:
        options += " -ksp_rtol 1e-08"
    spmv, reason = "" if candidate.direct else candidate.spmv, _reason(task, candidate, slowdown)
    return Choice(candidate.preconditioner, spmv, slowdown, reason, options, candidate.name)
