"""Read a sparse matrix, choose a GMRES implementation for it, and solve it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perfatlas.solver.advice import Choice, advise
    from perfatlas.solver.fallback import Solution, solve
    from perfatlas.solver.formats import read_matrix
    from perfatlas.solver.krylov import GmresResult, gmres

__all__ = ["Choice", "GmresResult", "Solution", "advise", "gmres", "read_matrix", "solve"]

# Loaded on first use: planning needs no SciPy, and a timing job binds threads before OpenMP starts.
_MODULES = {
    "Choice": "advice",
    "GmresResult": "krylov",
    "Solution": "fallback",
    "advise": "advice",
    "gmres": "krylov",
    "read_matrix": "formats",
    "solve": "fallback",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
