"""The table of timings, with a row for each matrix and implementation."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core.folders import PACKAGE
from perfatlas.core.tables import TableFormat
from perfatlas.solver.matrices.names import family
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.timing.kinds import TIMINGS_KIND
from perfatlas.solver.timing.protocol import Protocol
from perfatlas.solver.versions import TIMING

TIMINGS = TableFormat(TIMINGS_KIND)
SHIPPED = PACKAGE / "solver" / "shipped" / "timings.parquet"
COLUMNS = {
    "matrix": str,
    "family": str,
    "synthetic": bool,
    "rows": int,
    "nonzeros": int,
    "preconditioner": str,
    "spmv": str,
    "status": str,
    "converged": bool,
    "censored": bool,
    "reason": str,
    "seconds": float,
    "setup_seconds": float,
    "solve_seconds": float,
    "spread": float,
    "repeats": int,
    "spent_seconds": float,
    "iterations": int,
    "residual": float,
    "forward_error": float,
    "best": bool,
    "near_tie": bool,
    "restart": int,
    "rtol": float,
    "threads": int,
    "max_restarts": int,
    "time_limit": float,
    "stopping": str,
    "cpu_model": str,
}
NAMES_SHOWN = 5


@dataclass(frozen=True)
class Timings:
    frame: pd.DataFrame
    cpu_model: str
    notes: tuple[str, ...] = ()
    """What was left out or mixed, for the reader of the report."""


def timing_frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)


def write_timings(
    output: Path,
    source: MatrixSource,
    protocol: Protocol,
    cpu_model: str,
    rows: Sequence[Mapping[str, Any]],
    **metadata: Any,
) -> None:
    """Store one matrix's timings."""
    shared = {"matrix": source.name, "family": family(source.name), "synthetic": source.synthetic}
    shared |= asdict(protocol) | {"cpu_model": cpu_model}
    TIMINGS.write(
        output,
        timing_frame([{**shared, **row} for row in rows]),
        **source.stamp(TIMING),
        synthetic=source.synthetic,
        protocol=protocol.settings,
        cpu_model=cpu_model,
        **metadata,
    )


def listed(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def of_one_cpu(frame: pd.DataFrame) -> Timings:
    """Keep the CPU model on which most matrices were timed, and say what that leaves out."""
    by_model = {str(model): list(part["matrix"].unique()) for model, part in frame.groupby("cpu_model")}
    kept = max(by_model, key=lambda model: len(by_model[model]), default="")
    notes = [
        f"Timings of different CPU models are not pooled. These results are from {kept}, and leave out "
        f"{listed(names)}, timed on {model}. Run again to give that model a variant of its own."
        for model, names in by_model.items()
        if model != kept
    ]
    frame = frame[frame["cpu_model"] == kept].sort_values("matrix", kind="stable", ignore_index=True)
    if frame.filter(["max_restarts", "time_limit", "stopping"]).nunique().gt(1).any():
        notes.append("Some timings made elsewhere had other limits; each row of the timings states its own.")
    return Timings(frame, kept, tuple(notes))


def shipped_timings() -> Timings:
    """Our timings of real matrices from the SuiteSparse collection."""
    return of_one_cpu(TIMINGS.read(SHIPPED)[0])
