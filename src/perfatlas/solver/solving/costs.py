"""Name the cost of an iteration for methods/driving.py."""

from perfatlas.solver.solving.candidates.iterations import step_seconds

__all__ = ["step_seconds"]
