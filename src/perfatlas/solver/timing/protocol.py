"""What a sweep is asked to do, and what one of its runs yields."""

import math
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal

Stopping = Literal["early", "screened", "exhaustive"]
RightHandSide = Literal["ones", "random", "file"]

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
    right_hand_side: RightHandSide = "ones"
    generator_seed: int = 0
    """0 unless the solution is random."""

    @property
    def settings(self) -> dict[str, Any]:
        """As paths and tables record them: without those that are at their default."""
        defaults = {field.name: field.default for field in fields(self) if field.default is not MISSING}
        return {name: value for name, value in vars(self).items() if value != defaults.get(name)}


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
