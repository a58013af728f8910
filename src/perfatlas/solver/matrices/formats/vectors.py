"""Right-hand sides."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from perfatlas.solver.matrices.formats import boeing, columns, market, variables
from perfatlas.solver.matrices.formats.containers import Content, unpack
from perfatlas.solver.matrices.formats.matrices import as_plain_text


def _stored(content: Content, rows: int) -> Any:
    if variables.recognises(content):
        return variables.read_rhs(content)
    text = as_plain_text(content)
    if market.recognises(text):
        return market.read(text)
    return boeing.read_rhs(text) if boeing.recognises(text) else columns.read(text, rows)


def read_rhs(path: str | os.PathLike[str], rows: int) -> NDArray[np.float64]:
    """The right-hand side for a matrix of `rows` rows, from text or from any format of `read_matrix`."""
    content = unpack(Path(path), companion="_b")
    stored = _stored(content, rows)
    if math.prod(stored.shape) != rows or max(stored.shape, default=1) != rows:
        size = " × ".join(map(str, stored.shape or (1,)))
        raise content.error(f"it holds {size} values, but the matrix needs one right-hand side of {rows}.")
    values = np.ravel(stored.toarray() if sparse.issparse(stored) else stored)
    if np.iscomplexobj(values) and values.imag.any():
        raise content.error("the right-hand side is complex, and the solver takes real systems only.")
    if (wrong := np.flatnonzero(~np.isfinite(values))).size:
        raise content.error(f"value {wrong[0] + 1} is {values[wrong[0]]}, not a finite number.")
    return values.real.astype(np.float64)
