"""Choosing and running a plan's jobs as the workflow does, but in this process and without Snakemake."""

import json
import runpy
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from perfatlas.core.caching.takes import stored_takes
from perfatlas.workflow.planning.choosing import Again, Chooser
from perfatlas.workflow.running.job import job_parser

SCRIPTS = Path(__file__).parents[1] / "scripts"
# The options under which a script takes the receipts in these folders.
RECEIPT_OPTIONS = {"builds": "--build", "environments": "--petsc"}


def settled(plan, **again):
    """Return the plan with each job's stored table, or else the path of its next take."""
    stored_takes.cache_clear()
    chooser = Chooser(Again(**again), repair=False)
    return replace(plan, jobs=tuple(map(chooser.settle, plan.jobs)))


def pending(plan, **again):
    """Name the measurements that a run would make."""
    return [job.name for job in settled(plan, **again).jobs if job.pending and not job.prepares]


@cache
def _script(rule):
    """Return the function that a rule's script calls, and the script's parser."""
    (path,) = SCRIPTS.glob(f"*/{rule}.py")
    with mock.patch("perfatlas.workflow.running.job.run_job") as call:
        runpy.run_path(str(path))
    return call.call_args.args


def run_job(job):
    """Make one attempt at a job, and let its exception through. Return the path of its table."""
    function, parser = _script(job.rule)
    words = ["--output", job.output, *(["--afresh"] if job.afresh and job.rule == "time_matrix" else [])]
    for name, paths in job.files.items():
        words += [f"--{name.replace('_', '-')}", *paths]
    for need in job.needs:
        if option := RECEIPT_OPTIONS.get(Path(need).parent.name):
            words += [option, need]
    shared = vars(job_parser("").parse_args(["--output", job.output]))
    own = {name: value for name, value in vars(parser.parse_args(words)).items() if name not in shared}
    function(Path(job.output), **own, **json.loads(json.dumps(job.arguments)))
    stored_takes.cache_clear()
    return Path(job.output)


def run_pending(plan, **again):
    """Run the jobs that have no usable table, and return the settled plan."""
    plan = settled(plan, **again)
    for job in plan.jobs:
        if job.pending:
            run_job(job)
    return plan


def write_files(files):
    """Write texts by their path. One that starts with #! is made executable."""
    for name, text in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


def compile_c(output, source, *flags):
    """Compile a text into a program or, given -shared, a library."""
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-fPIC", "-x", "c", "-", "-o", output, *flags], input=source, text=True, check=True)


def fill_temporary_folder(monkeypatch, folder):
    """Make `folder` the temporary folder, and have it report that it has no room left."""
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    usage = shutil.disk_usage
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage(path)._replace(free=0) if path == folder else usage(path)
    )
