"""Our selector: forests that predict each implementation's slowdown, and the file that holds them."""

import json
import os
import zipfile
import zlib
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfatlas import __version__
from perfatlas.core.errors import InputError
from perfatlas.core.files import atomic_file
from perfatlas.core.folders import PACKAGE
from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.selection.features import FEATURES
from perfatlas.solver.selection.forest import Forest, grow_forest
from perfatlas.solver.selection.inputs import (
    Columns,
    Described,
    kernel_inputs,
    preconditioner_inputs,
    stacked,
)
from perfatlas.solver.selection.probes import PROBE_COLUMNS

IMPLEMENTATIONS = tuple(product(PRECONDITIONERS, SPMV_KERNELS))
GRID = (len(PRECONDITIONERS), len(SPMV_KERNELS))
MAX_SLOWDOWN = 100.0

KIND, VERSION = "solver-selector", 1
SHIPPED = PACKAGE / "solver" / "shipped" / "selector.npz"
SELECTOR_VARIABLE = "PERFATLAS_SELECTOR"
MAX_BYTES = 10**9
PARTS = ("preconditioner", "spmv")
LEAF_SIZES = {"preconditioner": 3, "spmv": 20}  # kernels differ by little more than the timings' noise


@dataclass(frozen=True)
class Selector:
    forests: dict[str, Forest]
    """For each of PARTS, the logarithm of the slowdown that choosing it brings."""
    about: dict[str, Any]
    """The forests' `columns`, whether they use `probes`, and what they were trained on."""

    def slowdowns(self, described: Described) -> NDArray[np.float64]:
        """Matrices × preconditioners × kernels: expected time over the best; infinite if a probe failed."""
        inputs = _inputs(described, self.about["probes"])
        logs = {}
        for part, forest in self.forests.items():
            rows = stacked(inputs[part], self.about["columns"][part])
            logs[part] = forest.predict(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:2])
        logs["preconditioner"][~_usable(inputs["preconditioner"], logs["preconditioner"].shape)] = np.inf
        kernels = logs["spmv"] - logs["spmv"].min(axis=1, keepdims=True)
        return np.exp(logs["preconditioner"][:, :, np.newaxis] + kernels[:, np.newaxis, :])

    def pick(self, described: Described) -> NDArray[np.int64]:
        """For each matrix, an index into IMPLEMENTATIONS."""
        return self.slowdowns(described).reshape(-1, len(IMPLEMENTATIONS)).argmin(axis=1)

    def save(self, path: Path, **about: Any) -> None:
        stamp = {"kind": KIND, "format_version": VERSION, "package_version": __version__}
        arrays = {
            f"{part}.{name}": array
            for part, forest in self.forests.items()
            for name, array in vars(forest).items()
        }
        text = json.dumps(self.about | about | stamp, sort_keys=True)
        with atomic_file(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, about=np.array(text), **arrays)


def _inputs(described: Described, probes: bool) -> dict[str, Columns]:
    return {"preconditioner": preconditioner_inputs(described, probes), "spmv": kernel_inputs(described)}


def _usable(columns: Columns, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return np.broadcast_to(columns.get("usable", np.ones(1)) > 0, shape)


def train_selector(
    described: Described,
    slowdown: NDArray[np.float64],
    families: NDArray[np.str_],
    seed: int,
    probes: bool = True,
) -> Selector:
    """Learn from the `slowdown` of solvable matrices, as matrices × preconditioners × kernels."""
    inputs, logs = _inputs(described, probes), np.log(slowdown)
    winners = logs.min(axis=2).argmin(axis=1)
    targets = {"preconditioner": logs.min(axis=2), "spmv": logs[np.arange(len(logs)), winners]}
    names, family_of, sizes = np.unique(families, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(sizes[family_of])  # near-identical matrices are less than separate evidence
    forests = {}
    for part in PARTS:
        rows, target = stacked(inputs[part], tuple(inputs[part])), targets[part]
        # A failed probe needs no model. The winner stays in any case, so that there is always a row.
        kept = _usable(inputs[part], target.shape) | (target == 0)
        row_weights = np.broadcast_to(weights[:, np.newaxis], target.shape)
        forests[part] = grow_forest(rows[kept], target[kept], row_weights[kept], LEAF_SIZES[part], seed)
    columns = {part: list(inputs[part]) for part in PARTS}
    return Selector(
        forests, {"columns": columns, "probes": probes, "matrices": len(logs), "families": names.tolist()}
    )


def _parse(stored: Any, path: Path) -> Selector:
    if sum(member.file_size for member in stored.zip.infolist()) > MAX_BYTES:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_BYTES:,} bytes for a selector.")
    about = json.loads(str(stored["about"]))
    if about["kind"] != KIND:
        raise ValueError
    if about["format_version"] > VERSION:
        raise InputError(
            f"{path}: this selector's format is newer than this perfatlas reads. Upgrade perfatlas."
        )
    if not (
        isinstance(about["families"], list) and all(about.get(key, 1) > 0 for key in ("restart", "rtol"))
    ):
        raise ValueError
    known = _inputs(dict.fromkeys((*FEATURES, *PROBE_COLUMNS), 0), about["probes"])
    forests = {part: Forest(*(stored[f"{part}.{field.name}"] for field in fields(Forest))) for part in PARTS}
    for part, shape in zip(PARTS, GRID, strict=True):
        rows = stacked(known[part], about["columns"][part])
        if rows.shape[1] != shape or not forests[part].is_sound(rows.shape[2]):
            raise ValueError
    return Selector(forests, about)


@lru_cache(maxsize=4)
def _load(path: Path, _stamp: tuple[int, ...]) -> Selector:
    with path.open("rb") as file:
        try:
            return _parse(np.lib.npyio.NpzFile(file, allow_pickle=False), path)
        except InputError:
            raise
        except (
            ValueError,
            LookupError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise InputError(
                f"{path}: not a selector, or a damaged one. The workflow writes selectors as "
                "results/solver/analysis/VARIANT/tables/selector.npz."
            ) from None


def load_selector(path: str | os.PathLike[str] | None = None) -> Selector:
    """The selector at `path`; without one, that named by PERFATLAS_SELECTOR, or else the shipped one."""
    chosen = Path(path or os.environ.get(SELECTOR_VARIABLE) or SHIPPED).expanduser()
    if not chosen.is_file():
        origin = "" if path else f" (from {SELECTOR_VARIABLE})"
        raise InputError(f"{chosen}{origin}: no such selector file.")
    status = chosen.stat()
    return _load(chosen, (status.st_ino, status.st_size, status.st_mtime_ns))
