"""What a study needs measured. A plan is plain data, made before any job runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FAULT_KIND = "fault"


@dataclass(frozen=True)
class Earlier:
    """Where a measurement is if an older method, or a setting that makes no difference to it, made it."""

    output: str
    outdated: str = ""
    """Why `--refresh` measures it again. Empty if its values are today's."""


@dataclass(frozen=True)
class Job:
    """One measurement, or one download or build that measurements need.

    The job calls `function(Path(output), **arguments)`, which writes one Parquet table. `output` holds a
    digest of all that decides the table's content, so a file that exists can be used. An outcome that is
    worth retrying on request is marked by the metadata key `failed`, whose value is the reason. An exception
    fails the attempt; after the last one a table of kind `fault` takes the output's place.
    """

    rule: str
    name: str
    """What the user calls the thing measured."""
    output: str
    function: str
    """As "module:function"."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """JSON-like values."""
    needs: tuple[str, ...] = ()
    """Outputs of jobs that must run first. If one of them is a fault, so is this job."""
    prepares: bool = False
    """A download or build: part of the `prepare` target, run on the submit host, and no measurement."""
    threads: int = 1
    mem_mb: int = 1000
    seconds: float = 60
    """The longest that the job can take, from the limits in the config."""
    alone: bool = False
    """Nothing else may run on this machine meanwhile."""
    device: str = ""
    """Jobs that name the same device, such as a board, run one at a time."""
    earlier: tuple[Earlier, ...] = ()
    """The best first. While `output` is missing, the first of these that exists takes its place."""
    outdated: str = ""
    """Set by the workflow when it has put an earlier measurement in `output`."""
    tasks: int = 1
    """The ranks that the job's launcher starts. Each has `threads` threads."""
    rig: str = ""
    """Jobs that name the same rig, such as a board with its meter, all stop at one's `LastingFault`."""

    @property
    def study(self) -> str:
        return Path(self.output).parts[1]


@dataclass(frozen=True)
class Plan:
    """The jobs and input files of one variant of a study."""

    jobs: tuple[Job, ...] = ()
    inputs: tuple[Path, ...] = ()
    """The user's files and folders that jobs or the analysis read. Each run records their checksums."""

    def completed(self, rule: str) -> list[Job]:
        """The jobs of `rule` that left a table of their own rather than a fault."""
        from perfatlas.core.metadata import read_metadata  # Arrow is slow to import, and planning needs none

        return [
            job
            for job in self.jobs
            if job.rule == rule and read_metadata(Path(job.output)).get("kind") != FAULT_KIND
        ]
