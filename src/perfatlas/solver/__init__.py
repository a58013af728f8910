"""Read a sparse matrix, choose a method for it, and solve it."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.solver.krylov.gmres import GmresResult, gmres
    from perfatlas.solver.krylov.iterative import bicgstab, cg
    from perfatlas.solver.matrices.formats import read_matrix
    from perfatlas.solver.solving.advice import Choice, advise
    from perfatlas.solver.solving.outcome import AccuracyWarning, Solution
    from perfatlas.solver.solving.prepared import Prepared, prepare, solve

__all__ = [
    "AccuracyWarning",
    "Choice",
    "GmresResult",
    "Prepared",
    "Solution",
    "advise",
    "bicgstab",
    "cg",
    "gmres",
    "prepare",
    "read_matrix",
    "solve",
]

# A timing job binds its threads before OpenMP starts, so nothing may be imported eagerly here.
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "AccuracyWarning": "solving.outcome",
        "Choice": "solving.advice",
        "GmresResult": "krylov.gmres",
        "Prepared": "solving.prepared",
        "Solution": "solving.outcome",
        "advise": "solving.advice",
        "bicgstab": "krylov.iterative",
        "cg": "krylov.iterative",
        "gmres": "krylov.gmres",
        "prepare": "solving.prepared",
        "read_matrix": "matrices.formats",
        "solve": "solving.prepared",
    },
)
