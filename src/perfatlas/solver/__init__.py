"""Read a sparse matrix, choose a GMRES implementation for it, and solve it."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.solver.krylov.gmres import GmresResult, gmres
    from perfatlas.solver.matrices.formats import read_matrix
    from perfatlas.solver.solving.advice import Choice, advise
    from perfatlas.solver.solving.fallback import Solution, solve

__all__ = ["Choice", "GmresResult", "Solution", "advise", "gmres", "read_matrix", "solve"]

# A timing job binds its threads before OpenMP starts, so nothing may be imported eagerly here.
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Choice": "solving.advice",
        "GmresResult": "krylov.gmres",
        "Solution": "solving.fallback",
        "advise": "solving.advice",
        "gmres": "krylov.gmres",
        "read_matrix": "matrices.formats",
        "solve": "solving.fallback",
    },
)
