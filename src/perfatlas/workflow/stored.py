"""Which stored measurements a run uses, and which it makes again."""

import os
import uuid
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from perfatlas.core.caching.meaning import meaning_digest
from perfatlas.core.caching.plans import FAULT_KIND, Job
from perfatlas.core.errors import InputError
from perfatlas.core.files import write_text
from perfatlas.core.folders import PACKAGE, cache_folder
from perfatlas.workflow import layout
from perfatlas.workflow.studies import STUDIES

PARQUET_MARK = b"PAR1"
DAMAGED_SUFFIX = ".damaged"


def is_whole(output: str) -> bool:
    """Whether the file is there, and ends as only a finished Parquet file does."""
    with suppress(OSError), Path(output).open("rb") as file:
        file.seek(-2 * len(PARQUET_MARK), os.SEEK_END)
        return file.read().endswith(PARQUET_MARK)
    return False


def is_damaged(output: str) -> bool:
    return Path(output).is_file() and not is_whole(output)


def set_aside(output: str) -> None:
    Path(output).replace(f"{output}.{uuid.uuid4().hex[:6]}{DAMAGED_SUFFIX}")


def failure_of(output: str, faults_only: bool = False) -> str | None:
    """Why the job with this output failed, if it has run and did."""
    if not is_whole(output):
        return None
    from perfatlas.core.metadata import read_metadata  # Arrow is slow to import, and planning needs none

    metadata = read_metadata(Path(output))
    return None if faults_only and metadata.get("kind") != FAULT_KIND else metadata.get("failed")


def in_use(job: Job, refresh: bool, retry_failed: bool) -> Job:
    """`job`, with the output of an earlier measurement where that one stands in for it."""
    found = next(
        (old for old in job.earlier if is_whole(old.output) and not (refresh and old.outdated)), None
    )
    if found is None or (retry_failed and failure_of(found.output)):
        return job  # a new measurement never goes under an older method's name
    if is_whole(job.output) and (not failure_of(job.output) or failure_of(found.output)):
        return job
    return replace(job, output=found.output, outdated=found.outdated, earlier=())


def cache_was_replaced() -> bool:
    """Whether the cache is another than at the last call, so that receipts of what it held are void."""
    mark, seen = cache_folder() / "identity", layout.STATE / "cache-identity"
    with suppress(OSError):
        if not mark.exists():
            write_text(mark, uuid.uuid4().hex)
        if not seen.exists() or seen.read_text() != mark.read_text():
            write_text(seen, mark.read_text())
            return True
    return False


def check_extensions(study: str) -> None:
    """Paths follow the C sources, so measuring with a build of other sources would store wrong values."""
    for module, folder in STUDIES[study].extensions.items():
        spec = find_spec(f"perfatlas.{study}.{module}")
        if (
            not spec
            or meaning_digest(PACKAGE / folder, "**/*").encode() not in Path(str(spec.origin)).read_bytes()
        ):
            raise InputError(
                f"The C sources in {PACKAGE / folder} have changed since they were built. "
                "Build them with `./run setup`, or install perfatlas again."
            )
