"""Read a sparse matrix, choose a GMRES implementation for it, and solve it."""

from typing import TYPE_CHECKING

from perfatlas.core.exports import lazy_exports

if TYPE_CHECKING:
    from perfatlas.solver.advice import Choice, advise
    from perfatlas.solver.fallback import Solution, solve
    from perfatlas.solver.formats import read_matrix
    from perfatlas.solver.krylov import GmresResult, gmres

__all__ = ["Choice", "GmresResult", "Solution", "advise", "gmres", "read_matrix", "solve"]

# A timing job binds its threads before OpenMP starts, so nothing may be imported eagerly here.
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Choice": "advice",
        "GmresResult": "krylov",
        "Solution": "fallback",
        "advise": "advice",
        "gmres": "krylov",
        "read_matrix": "formats",
        "solve": "fallback",
    },
)
