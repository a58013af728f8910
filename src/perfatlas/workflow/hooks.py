"""All that perfatlas needs of Snakemake beyond the rule language.

`onstart` and `onsuccess` cannot serve: a module's are ignored, an importer's replace ours, and a dry run or a
run with nothing to do calls none. So `execute` is wrapped, on the workflow object that includes our rules.
"""

import logging
import os
import re
import signal
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

# How Snakemake finds that a rule has changed since it made a file.
RULE_CHECKS = ("code_changed", "input_changed")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Let `wrapper` take the calls of a method. Its first argument is the method as it was."""
    method = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(method, *arguments, **options))


def attach(
    workflow: Any, ours: Collection[str], forced: Callable[[], set[str]], planned: Callable[[], None]
) -> None:
    """`ours` are outputs whose path alone says whether they are stale. Those of `forced()` are made again if
    the targets need them. `planned` is called once Snakemake knows its jobs, before it starts any."""

    def unless_ours(check: Any, job: Any, *arguments: Any) -> Any:
        return () if job.output and job.output[0] in ours else check(job, *arguments)

    def build_dag(build: Any) -> None:
        for name in RULE_CHECKS:
            _wrap(workflow.persistence, name, unless_ours)
        workflow.dag.forcefiles.update(forced())
        build()
        planned()

    def on_start(theirs: Any, log: Any) -> None:
        for number in STOP_SIGNALS:  # only now, since Snakemake's scheduler sets a handler of its own
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, partial(_stop_jobs, workflow))
        theirs(log)

    def execute(run: Any, *arguments: Any, **options: Any) -> Any:
        workflow.default_target = workflow.default_target or "all"
        _wrap(workflow, "_build_dag", build_dag)
        _wrap(workflow, "_onstart", on_start)
        return run(*arguments, **options)

    _wrap(workflow, "execute", execute)


def filter_terminal(workflow: Any, choice: logging.Filter) -> None:
    """Let `choice` decide which of Snakemake's lines reach the terminal. Its log file keeps them all."""
    for handler in workflow.logger_manager.logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.filters.insert(0, choice)


stopped_by: list[int] = []
"""The signal that stopped the run, if one did."""


def _stop_jobs(workflow: Any, number: int, _: FrameType | None) -> None:
    """End the local jobs, for which Snakemake would wait, and let it cancel those on a cluster."""
    import psutil

    workflow.output_settings.show_failed_logs = False
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(child.pid) == os.getpgrp():  # a job ends by itself what it put in other groups
                child.terminate()
    if not stopped_by:
        stopped_by.append(number)
        raise KeyboardInterrupt


def is_imported(workflow: Any) -> bool:
    """Whether a user's Snakefile is bringing ours in, by `include:` or as a `module`."""
    return len(workflow.included_stack) > 1


def importer_defines(workflow: Any, rule: str) -> bool:
    """Whether the user's Snakefile has a rule, anywhere, of the name that our `rule` would get."""
    if not is_imported(workflow):
        return False
    name = re.escape(workflow.modifier.modify_rulename(rule))
    return bool(
        re.search(rf"^\s*rule {name}\s*:", Path(workflow.main_snakefile).read_text("utf-8"), re.MULTILINE)
    )
