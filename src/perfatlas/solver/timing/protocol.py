"""Say what a timing is asked to do."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal

from perfatlas.solver.matrices.sources import MatrixSource

Stopping = Literal["early", "screened", "exhaustive"]
RightHandSide = Literal["ones", "random", "file"]


@dataclass(frozen=True)
class Protocol:
    """Holds the settings that decide a timing. Each is explained in `SolverConfig`."""

    restart: int
    rtol: float
    threads: int | Literal["all"]
    """A job replaces `all` by the number of its cores before it runs anything."""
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
        """Give them as paths and tables record them: without those that are at their default."""
        defaults = {field.name: field.default for field in fields(self) if field.default is not MISSING}
        return {name: value for name, value in vars(self).items() if value != defaults.get(name)}


@dataclass(frozen=True)
class Order:
    """Says what one job is to time."""

    matrix: MatrixSource
    protocol: Protocol
    strategy: str
    codes: Mapping[str, str]
    """The candidates' names. One of the user's comes with a digest of its code."""
