"""The functions that rules give to Snakemake as inputs, params and resources."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perfatlas.core.digests import digest
from perfatlas.core.errors import InputError
from perfatlas.core.plans import Job
from perfatlas.workflow.job import request
from perfatlas.workflow.project import Analysis, Project

# Start-up, imports and a slow shared file system.
SPARE_MINUTES = 5
GROUP_SIZE = 8  # as in profiles/slurm
ANALYSIS_MINUTES = 20
ANALYSIS_MEM_MB = 3000
ANALYSIS_MINUTES_PER_MEASUREMENT = 0.1
ANALYSIS_MB_PER_INPUT_MB = 20


class _Requests(ABC):
    """Memory and run time double with each attempt, up to what the cluster allows."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = project.config.workflow

    def _minutes(self, first: float, attempt: int) -> int:
        return min(math.ceil(first * self._growth(attempt)), self.settings.cluster.max_minutes)

    def _megabytes(self, first: float, attempt: int) -> int:
        return min(math.ceil(first * self._growth(attempt)), self.settings.cluster.max_mem_mb)

    def _growth(self, attempt: int) -> int:
        return 2 ** (min(attempt, self.settings.attempts) - 1)

    @abstractmethod
    def mem_mb(self, wildcards: Any, attempt: int) -> int: ...

    @abstractmethod
    def runtime(self, wildcards: Any, attempt: int) -> int: ...

    @property
    def resources(self) -> dict[str, Any]:
        chosen = {
            "slurm_account": self.settings.cluster.account,
            "slurm_partition": self.settings.cluster.partition,
        }
        placement = {resource: value for resource, value in chosen.items() if value}
        return {"mem_mb": self.mem_mb, "runtime": self.runtime, **placement}


class JobDirectives(_Requests):
    """For rules with the output `results/{study}/measurements/{job}.parquet`."""

    def __init__(self, project: Project, workflow: Any) -> None:
        super().__init__(project)
        self.workflow = workflow
        self._places = {output: place for place, output in enumerate(project.jobs)}

    def job(self, wildcards: Any) -> Job:
        output = f"results/{wildcards.study}/measurements/{wildcards.job}.parquet"
        if output not in self.project.jobs:
            raise InputError(f"{output} is no measurement of this config.")
        return self.project.jobs[output]

    def needs(self, wildcards: Any) -> list[str]:
        """None once the measurement exists: an emptied cache must not make it look stale."""
        job = self.job(wildcards)
        return [] if Path(job.output).exists() else list(job.needs)

    # Snakemake never compares a param that takes `output` with the last run's. The path decides staleness.
    def name(self, wildcards: Any, output: Any) -> str:
        return self.job(wildcards).name

    def request(self, wildcards: Any, output: Any) -> str:
        return request(self.job(wildcards), self.settings.attempts)

    def priority(self, wildcards: Any) -> int:
        return len(self._places) - self._places[self.job(wildcards).output]

    def threads(self, wildcards: Any) -> int:
        return self.alone(wildcards) if self.job(wildcards).alone else self.job(wildcards).threads

    def alone(self, wildcards: Any) -> int:
        """Every core of this machine. On a cluster the job has its node by `timing_node` instead."""
        return self.job(wildcards).threads if self._on_cluster else self.workflow.cores

    @property
    def _on_cluster(self) -> bool:
        return self.workflow.non_local_exec or not self.workflow.is_main_process

    def group_slot(self, wildcards: Any) -> int:
        """Slurm's executor runs a group's jobs in turn. Sharing one slot makes their run times add up too."""
        job = self.job(wildcards)
        return int(self._on_cluster and not job.prepares and not job.device)

    @property
    def resources(self) -> dict[str, Any]:
        return {**super().resources, "group_slot": self.group_slot}

    def board_threads(self, wildcards: Any) -> int:
        """Snakemake caps this at the local cores. A job on another machine asks for none."""
        job = self.job(wildcards)
        return (os.cpu_count() or 1) if job.alone else job.threads

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(self.job(wildcards).mem_mb, attempt)

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return self._minutes(self.job(wildcards).seconds / 60 + SPARE_MINUTES, attempt)

    def group(self, name: str) -> Callable[[Any], str | None]:
        limit = 60 * self.settings.cluster.short_job_minutes
        return lambda wildcards: name if self.job(wildcards).seconds < limit else None

    @property
    def retries(self) -> int:
        """An upper bound. Each job counts its own attempts, and a group is retried for any of its members."""
        return GROUP_SIZE * self.settings.attempts if self.workflow.is_main_process else 0

    @property
    def timing_node(self) -> dict[str, Any]:
        node_type = self.settings.cluster.node_type
        return {
            "slurm_extra": "--exclusive",
            **({"constraint": node_type} if node_type else {}),
        }

    @property
    def devices(self) -> dict[str, Callable[[Any], int]]:
        """A resource per device, of which the workflow has one.

        Jobs that drive a board take no core, so a local timing job keeps them away by taking every device.
        """

        def uses(device: str) -> Callable[[Any], int]:
            def units(wildcards: Any) -> int:
                job = self.job(wildcards)
                return int(job.device == device if job.device else job.alone and not self._on_cluster)

            return units

        names = sorted({job.device for job in self.project.jobs.values() if job.device})
        return {f"device_{digest(device)}": uses(device) for device in names}


class AnalysisDirectives(_Requests):
    """For rules with the wildcards `study` and `variant`; without `variant`, for the study's paper."""

    def _find(self, wildcards: Any) -> Analysis:
        if wildcards.study not in self.project.analyses:
            raise InputError(f"The {wildcards.study} study is not enabled in the config.")
        if variant := wildcards.get("variant"):
            return self.project.analyses[wildcards.study][variant]
        return self.project.papers[wildcards.study]

    def fingerprint(self, wildcards: Any) -> str:
        return self._find(wildcards).fingerprint

    def measurements(self, wildcards: Any) -> list[str]:
        return self._find(wildcards).measurements

    def _input_mb(self, wildcards: Any) -> float:
        analysis = self._find(wildcards)
        files = analysis.measurements or analysis.plan.inputs
        return sum(path.stat().st_size for path in map(Path, files) if path.is_file()) / 2**20

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(
            ANALYSIS_MEM_MB + ANALYSIS_MB_PER_INPUT_MB * self._input_mb(wildcards), attempt
        )

    def runtime(self, wildcards: Any, attempt: int) -> int:
        for_measurements = ANALYSIS_MINUTES_PER_MEASUREMENT * len(self.measurements(wildcards))
        return self._minutes(ANALYSIS_MINUTES + for_measurements + self._input_mb(wildcards), attempt)

    @property
    def report_resources(self) -> dict[str, int]:
        variants = sum(map(len, self.project.analyses.values()))
        return {"mem_mb": ANALYSIS_MEM_MB + variants, "runtime": ANALYSIS_MINUTES}
