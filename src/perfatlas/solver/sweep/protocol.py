"""What a sweep is asked to do, and what one of its runs yields."""

import math
from dataclasses import dataclass, fields
from typing import Self

from perfatlas.solver.config import SolverConfig, Stopping

STOPPED = "stopped"


@dataclass(frozen=True)
class Protocol:
    """The settings that decide a timing. Each is explained in `SolverConfig`."""

    restart: int
    rtol: float
    threads: int
    max_restarts: int
    time_limit: float
    stopping: Stopping
    repeats: int
    repeat_seconds: float

    @classmethod
    def of(cls, config: SolverConfig) -> Self:
        return cls(**{field.name: getattr(config, field.name) for field in fields(cls)})


@dataclass(frozen=True)
class Trial:
    """One set-up and solve."""

    preconditioner: str
    spmv: str
    status: str
    """One of `gmres`'s, or `stopped`."""
    setup_seconds: float
    solve_seconds: float
    iterations: int = 0
    residual: float = math.nan
    forward_error: float = math.nan
    reason: str = ""

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.solve_seconds

    @property
    def converged(self) -> bool:
        return self.status == "converged"
