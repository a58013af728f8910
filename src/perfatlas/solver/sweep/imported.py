"""Measurements made elsewhere, and which of them a config can use."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from perfatlas.core.errors import InputError
from perfatlas.solver.config import SolverConfig, is_cpu_model
from perfatlas.solver.matrices.sources import MatrixSource, is_excluded
from perfatlas.solver.sweep.protocol import Protocol

TIMINGS_KIND, DESCRIPTIONS_KIND = "solver-timings", "solver-descriptions"
# These say which solves were timed. The other settings say only how patiently.
MATCHED_SETTINGS = ("restart", "rtol", "threads")


@lru_cache(maxsize=100_000)
def _metadata(path: Path, _stamp: tuple[int, ...]) -> dict[str, Any]:
    from perfatlas.core.metadata import read_metadata  # Arrow is slow to import, and most plans need none

    return read_metadata(path)


def metadata_of(path: Path) -> dict[str, Any]:
    """A table's metadata, read once for all of a config's variants."""
    status = path.stat()
    return _metadata(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def _tables(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        for folder, _, names in sorted(os.walk(path)):
            tables = (name for name in names if name.endswith(".parquet") and not name.startswith("."))
            yield from (Path(folder, name) for name in sorted(tables))


def tables_of_kind(paths: Iterable[Path], kind: str) -> list[Path]:
    """The tables of `kind` among these files, and below these folders."""
    return [path for path in _tables(paths) if metadata_of(path).get("kind") == kind]


def _is_same_matrix(fingerprint: str, source: MatrixSource | None) -> bool:
    """A file and a download of one name count as the same, since their digests cannot be compared."""
    return source is None or fingerprint == source.fingerprint or not fingerprint.startswith(source.origin)


def _settings(metadata: dict[str, Any]) -> str:
    return ", ".join(f"{key} {metadata['protocol'][key]:g}" for key in MATCHED_SETTINGS)


def imported_timings(config: SolverConfig, sources: Sequence[MatrixSource]) -> dict[str, Path]:
    """For each matrix that was timed elsewhere as `config` asks, the table that holds its timings."""
    if not config.measurements:
        return {}
    tables = {path: metadata_of(path) for path in tables_of_kind(config.measurements, TIMINGS_KIND)}
    if not tables:
        raise InputError("solver.measurements: no timings there. Give a copy of results/solver/measurements.")
    wanted = asdict(Protocol.of(config))
    usable = [
        path
        for path, metadata in tables.items()
        if all(metadata["protocol"][key] == wanted[key] for key in MATCHED_SETTINGS)
        and is_cpu_model(metadata["cpu_model"], config.cpu_model)
    ]
    if not usable and not sources:
        found = sorted({f"{_settings(metadata)} on {metadata['cpu_model']}" for metadata in tables.values()})
        raise InputError(
            f"solver.measurements: none was made with {_settings({'protocol': wanted})} on "
            f"{config.cpu_model or 'any CPU'}, and there are no matrices to time. "
            f"They have: {'; '.join(found[:10])}."
        )
    by_name = {source.name: source for source in sources}
    chosen: dict[str, Path] = {}
    for path in sorted(
        usable, key=lambda path: ("failed" in tables[path], tables[path]["protocol"] != wanted)
    ):
        for matrix, fingerprint in tables[path]["matrices"].items():
            if _is_same_matrix(fingerprint, by_name.get(matrix)) and not is_excluded(matrix, config):
                chosen.setdefault(matrix, path)
    return chosen


def imported_descriptions(config: SolverConfig) -> set[str]:
    """The matrices that were described elsewhere, with images of the size that `config` asks for."""
    tables = map(metadata_of, tables_of_kind(config.measurements, DESCRIPTIONS_KIND))
    return {each["matrix"] for each in tables if "matrix" in each and each["image_size"] == config.image_size}
