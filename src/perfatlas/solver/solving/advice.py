"""Ranks the paper's 24 implementations for a matrix, and says why."""

import os
from dataclasses import dataclass
from typing import Any

from perfatlas.solver.krylov.names import PRECONDITIONERS
from perfatlas.solver.krylov.operands import checked_matrix, checked_vector
from perfatlas.solver.selection.features import matrix_features
from perfatlas.solver.selection.probes import default_right_hand_side, probe
from perfatlas.solver.selection.selector import IMPLEMENTATIONS, load_selector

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


@dataclass(frozen=True)
class Choice:
    """One implementation of GMRES, with what speaks for or against it."""

    preconditioner: str
    spmv: str
    slowdown: float
    """The expected time over the best of the 24, a failure counting 100; infinite if it cannot run."""
    reason: str
    """What the preconditioner's probe showed."""
    petsc_options: str | None
    """The options that select the same method in PETSc, where it has one."""


def advise(A: Any, b: Any = None, *, selector: str | os.PathLike[str] | None = None) -> list[Choice]:
    """Ranks the paper's 24 implementations of GMRES for A x = b, the likely fastest first.

    Each preconditioner is set up and tried for ten iterations. Trees then weigh those probes and the
    matrix's features. A system that is complex, rectangular or not finite raises ValueError.

    Args:
        A: A square SciPy sparse matrix of any format, or a dense array.
        b: The right-hand side to probe with; A·1 by default.
        selector: A selector.npz from the workflow. By default, the file that PERFATLAS_SELECTOR names,
            or else the shipped one.

    Example:
        >>> advise([[0, 1], [1, 0]])[0].preconditioner
        'none'
    """
    model = load_selector(selector)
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
        Choice(name, spmv, float(slowdown), reasons[name], petsc.get(name))
        for (name, spmv), slowdown in zip(IMPLEMENTATIONS, model.slowdowns(described).ravel(), strict=True)
    ]
    return sorted(choices, key=lambda choice: choice.slowdown)
