"""Starts Snakemake on the packaged workflow."""

import gc
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from perfatlas import SNAKEFILE
from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.files import STANDARD_STREAM
from perfatlas.core.folders import workflow_folder
from perfatlas.workflow import layout
from perfatlas.workflow.invocation import (
    CONFIG_FILES_VARIABLE,
    PROGRESS_VARIABLE,
    REFRESH_VARIABLE,
    RETRY_VARIABLE,
)
from perfatlas.workflow.running.job import GARBAGE_THRESHOLD
from perfatlas.workflow.studies import STUDIES

CONFIG_FLAGS = ("--configfile", "--configfiles")
PROFILE_FLAGS = ("--profile",)
TARGETS = ("all", *STUDIES, "report", "paper", "prepare")


def _shipped(name: str, folder: str) -> str:
    """`name` as given if it exists; else the file of that name that perfatlas ships, if there is one."""
    candidates = (Path(name), workflow_folder() / folder / name, workflow_folder() / name)
    return str(next((path for path in candidates if path.exists()), name))


def _split(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The config files, and the arguments that are left for Snakemake, with the targets first.

    Many of Snakemake's flags take any number of values, and would take a target that follows for one more.
    """
    files: list[str] = []
    targets: list[str] = []
    rest: list[str] = []
    flag, values = "", 0
    for argument in arguments:
        if argument.startswith("-") and argument != STANDARD_STREAM:
            (flag, joined, value), values = argument.partition("="), 0
            if not joined or flag not in (*CONFIG_FLAGS, *PROFILE_FLAGS):
                rest += [] if flag in CONFIG_FLAGS else [argument]
                continue
            argument = value
            rest += [] if flag in CONFIG_FLAGS else [flag]
        values += 1
        if flag in (*CONFIG_FLAGS, "--config", "-C") and values > 1 and argument in TARGETS:
            targets.append(argument)
        elif flag in CONFIG_FLAGS:
            files.append(_shipped(argument, "config"))
        else:
            rest.append(_shipped(argument, "profiles") if flag in PROFILE_FLAGS and values == 1 else argument)
    return files, [*targets, *rest]


def _avoid_read_only_home() -> None:
    """Snakemake and Matplotlib keep caches of their own, which then go into the project."""
    for variable, default in (("XDG_CACHE_HOME", "~/.cache"), ("MPLCONFIGDIR", "~/.config/matplotlib")):
        folder = Path(os.environ.get(variable) or default).expanduser().absolute()
        existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            os.environ[variable] = str((layout.STATE / variable.lower()).absolute())


def _parse(arguments: list[str]) -> tuple[Any, Any]:
    """Snakemake's parser and what it found, without its remark on the profile that we ship."""
    from snakemake.cli import parse_args

    printed = io.StringIO()
    try:
        with redirect_stderr(printed):
            return parse_args(arguments)
    finally:
        sys.stderr.write(re.sub(r"Using .*profile.*\n", "", printed.getvalue()))


def run_workflow(
    arguments: Sequence[str],
    *,
    retry_failed: bool = False,
    refresh: bool = False,
    only: Sequence[str] = (),
    chatter: bool = False,
) -> int:
    """Run in the current folder, on all cores unless told otherwise, and return the exit status.

    `only` names the studies to run, if not all. With `chatter`, Snakemake prints as it would by itself.
    """
    gc.set_threshold(GARBAGE_THRESHOLD)
    from snakemake.cli import args_to_api
    from snakemake.settings.enums import Quietness

    files, rest = _split(arguments)
    os.environ[CONFIG_FILES_VARIABLE] = json.dumps(
        [file if file == STANDARD_STREAM else str(Path(file).absolute()) for file in files]
    )
    os.environ[RETRY_VARIABLE] = "1" if retry_failed else ""
    os.environ[REFRESH_VARIABLE] = "1" if refresh else ""
    _avoid_read_only_home()
    sys.argv = ["perfatlas run", *arguments]
    parser, parsed = _parse([*rest, "--snakefile", SNAKEFILE])
    for name in only:
        if name not in STUDIES:
            raise InputError(f"--only: there is no study '{name}'. {suggestion(name, STUDIES)}")
    if only:
        parsed.config = [
            *(parsed.config or []),
            *(f"{name}={{enabled: false}}" for name in STUDIES if name not in only),
        ]
    inspects = (
        parsed.dryrun
        or parsed.verbose
        or parsed.printshellcmds
        or parsed.quiet is not None
        or parsed.lint
        or parsed.report
    )
    os.environ[PROGRESS_VARIABLE] = "" if chatter or inspects else "1"
    if parsed.cores is None and parsed.jobs is None and parsed.executor in (None, "local", "dryrun"):
        parsed.cores = len(os.sched_getaffinity(0))
    if not any(argument.startswith("--max-jobs-per") for argument in rest):
        # Snakemake's default limit leaves a timer behind for each job, and soon they fill a core.
        parsed.max_jobs_per_timespan = None
    if parsed.quiet is None and not parsed.dryrun:
        parsed.quiet = {Quietness.REASON, Quietness.HOST}  # a reason can list a thousand files
    return 0 if args_to_api(parsed, parser) else 1
