"""The tidy table of timings, with a row for each matrix and candidate."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from perfatlas.core.tables import TableFormat
from perfatlas.solver.matrices.names import family
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.timing.candidates.schedule import CONVERGED, FAILED, MAX_FORWARD_ERROR, Measured
from perfatlas.solver.timing.kinds import CANDIDATES_KIND
from perfatlas.solver.timing.protocol import STOPPED, Protocol
from perfatlas.solver.versions import CANDIDATE_TIMING

CANDIDATE_TIMINGS = TableFormat(CANDIDATES_KIND)
MEASURED = {field.name: field.type for field in fields(Measured)}
COLUMNS: dict[str, Any] = {"matrix": str, "family": str, "synthetic": bool, "rows": float, "nonzeros": float}
COLUMNS |= MEASURED | {"accurate": bool, "cpu_model": str}


def tidy_frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)


def tidy_row(matrix: str, measured: Measured, **columns: Any) -> dict[str, Any]:
    accurate = measured.status == CONVERGED and measured.forward_error <= MAX_FORWARD_ERROR
    return {"matrix": matrix, "family": family(matrix), "accurate": accurate} | asdict(measured) | columns


def write_candidate_timings(
    output: Path,
    source: MatrixSource,
    protocol: Protocol,
    cpu_model: str,
    measured: Sequence[Measured],
    size: dict[str, int],
    **metadata: Any,
) -> None:
    """Store one matrix's timings."""
    shared: dict[str, Any] = {"synthetic": source.synthetic, "cpu_model": cpu_model}
    CANDIDATE_TIMINGS.write(
        output,
        tidy_frame(tidy_row(source.name, each, **size, **shared) for each in measured),
        protocol=protocol.settings,
        candidates={each.candidate: each.code for each in measured},
        **source.stamp(CANDIDATE_TIMING),
        **shared,
        **metadata,
    )


def measured_in(path: Path, matrix: str) -> list[Measured]:
    frame, _ = CANDIDATE_TIMINGS.read(path)
    return [
        Measured(**row) for row in frame.loc[frame["matrix"] == matrix, list(MEASURED)].to_dict("records")
    ]


def tidied(implementations: pd.DataFrame) -> pd.DataFrame:
    """The timings of the paper's 24 as rows of this table."""
    unfinished = implementations["censored"].map({True: STOPPED, False: FAILED})
    return implementations.assign(
        candidate="gmres+" + implementations["preconditioner"] + "/" + implementations["spmv"],
        status=unfinished.mask(implementations["converged"], CONVERGED),
        accurate=implementations["converged"] & (implementations["forward_error"] <= MAX_FORWARD_ERROR),
        allowed_seconds=float("nan"),
        code="",
    )[list(COLUMNS)].astype(COLUMNS)
