"""Building a workload's sources, once, in the cache."""

import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from perfatlas.core.disk import check_disk
from perfatlas.core.folders import cache_folder
from perfatlas.core.locks import making
from perfatlas.workloads.environment import base_environment, last_lines, shell
from perfatlas.workloads.identity import build_digest
from perfatlas.workloads.workload import Workload, WorkloadError

BUILD_SECONDS = 3600
# For source lines. It changes no instruction, so it is no part of any digest.
DEBUG_FLAG = " -gdwarf-4"
BUILT_MARK = ".perfatlas-built"


def ensure_built(workload: Workload) -> Path:
    """The folder that holds the workload's build, made now if the cache lacks it."""
    suffix = "" if workload.build else "-g"
    folder = cache_folder() / "builds" / f"{platform.machine()}-{build_digest(workload)}{suffix}"
    if (folder / BUILT_MARK).exists():
        return folder
    # Built in place, since builds record their own path. The mark, written last, says that it is whole.
    with making(folder):
        if not (folder / BUILT_MARK).exists():
            _build(workload, folder)
            (folder / BUILT_MARK).touch()
    return folder


def _build(workload: Workload, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    for name, source in workload.source_files().items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, copy)
        copy.chmod(copy.stat().st_mode | 0o200)
    line = workload.build_line() + ("" if workload.build else DEBUG_FLAG)
    try:
        done = subprocess.run(
            [shell(), "-c", line],
            cwd=folder,
            env=base_environment(workload),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=BUILD_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise WorkloadError(
            f"workload '{workload.name}': `{line}` took more than {BUILD_SECONDS} s."
        ) from None
    if done.returncode:
        check_disk(done.stdout, folder)
        raise WorkloadError(
            f"workload '{workload.name}': `{line}` ended with status {done.returncode}: "
            f"{last_lines(done.stdout)}"
        )


def build_job(output: Path, workloads: list[dict[str, Any]]) -> None:
    """Build each workload and write a receipt. A failed build is an outcome, in the compiler's words."""
    import pandas as pd  # tracing imports this module, and starts sooner without pandas

    from perfatlas.core.tables import TableFormat

    rows = []
    for workload in map(Workload.model_validate, workloads):
        reason = ""
        try:
            ensure_built(workload)
        except WorkloadError as error:
            reason = str(error)
        rows.append({"workload": workload.name, "build": workload.build_line(), "reason": reason})
    reasons = [row["reason"] for row in rows if row["reason"]]
    TableFormat("workload_build").write(
        output, pd.DataFrame(rows), **({"failed": reasons[0]} if reasons else {})
    )
