"""The functions that rules give to Snakemake as inputs, params and resources."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.plans import Job
from perfatlas.core.errors import InputError
from perfatlas.core.folders import workflow_folder
from perfatlas.workflow.invocation import Invocation
from perfatlas.workflow.project import Analysis, Project
from perfatlas.workflow.running.job import request

# Start-up, imports and a slow shared file system.
SPARE_MINUTES = 5
GROUP_SIZE = 8  # as in profiles/slurm
ANALYSIS_MINUTES = 20
ANALYSIS_MEM_MB = 3000
ANALYSIS_MINUTES_PER_MEASUREMENT = 0.1
ANALYSIS_MB_PER_INPUT_MB = 20

Files = Callable[[Any], list[str]]


def python_script(name: str) -> Callable[[Any, Any], list[str]]:
    """The command that starts scripts/NAME.

    Snakemake never compares a param that takes `output` with the last run's, so a reinstall reruns nothing.
    """
    return lambda wildcards, output: [sys.executable, "-P", str(workflow_folder() / "scripts" / name)]


def device_resources(project: Project) -> dict[str, str]:
    """The name of the resource that stands for each device, of which the workflow has one."""
    return {job.device: f"device_{digest(job.device)}" for job in project.jobs.values() if job.device}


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
    """For a rule whose jobs a study plans. On a cluster, short ones share an allocation as `group`."""

    def __init__(self, invocation: Invocation, rules: Any, rule: str, group: str | None = None) -> None:
        super().__init__(invocation.project)
        self.workflow, self._again = invocation.workflow, invocation.again
        self._rules, self._rule, self._group = rules, rule, group

    @cached_property
    def _pattern(self) -> str:
        return str(getattr(self._rules, self._rule).output[0])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {output: place for place, output in enumerate(self.project.jobs)}

    def job(self, wildcards: Any) -> Job:
        output = self._pattern.format_map(dict(wildcards.items()))
        if output not in self.project.jobs:
            raise InputError(f"{output} is no measurement of this config.")
        return self.project.jobs[output]

    def needs(self, rule: str) -> Files:
        """What a job needs of `rule`. Nothing once done, or an emptied cache would make it look stale."""

        def outputs(wildcards: Any) -> list[str]:
            job = self.job(wildcards)
            done = Path(job.output).exists() and job.output not in self._again
            return [] if done else [need for need in job.needs if self.project.jobs[need].rule == rule]

        return outputs

    # These two take `output`, so that the path alone decides staleness.
    def name(self, wildcards: Any, output: Any) -> str:
        return self.job(wildcards).name

    def request(self, wildcards: Any, output: Any) -> str:
        job = self.job(wildcards)
        return request(job, self.settings.attempts, job.output in self._again)

    def priority(self, wildcards: Any) -> int:
        return len(self._places) - self._places[self.job(wildcards).output]

    @property
    def _on_cluster(self) -> bool:
        return self.workflow.non_local_exec or not self.workflow.is_main_process

    def threads(self, wildcards: Any) -> int:
        """On a cluster, of each task. A job that runs alone takes every core here, and there its node."""
        job = self.job(wildcards)
        if self._on_cluster:
            return job.threads
        return self.workflow.cores if job.alone else job.threads * job.tasks

    def board_threads(self, wildcards: Any) -> int:
        """Snakemake caps this at the local cores. A job on another machine asks for none."""
        job = self.job(wildcards)
        return (os.cpu_count() or 1) if job.alone else job.threads

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(self.job(wildcards).mem_mb, attempt)

    def runtime(self, wildcards: Any, attempt: int) -> int:
        minutes = self._minutes(self.job(wildcards).seconds / 60 + SPARE_MINUTES, attempt)
        return min(minutes, self._share_minutes) if self._on_cluster and self.group(wildcards) else minutes

    @property
    def _share_minutes(self) -> int:
        """A member's share of the longest allocation, since a group asks for the sum of its run times."""
        sizes = self.workflow.group_settings.group_components if self.workflow.group_settings else {}
        return self.settings.cluster.max_minutes // sizes.get(self._group, 1)

    def group(self, wildcards: Any) -> str | None:
        job = self.job(wildcards)
        minutes = min(self.settings.cluster.short_job_minutes, self._share_minutes - SPARE_MINUTES)
        return self._group if job.seconds < 60 * minutes and job.tasks == 1 else None

    @property
    def resources(self) -> dict[str, Any]:
        if not self._group:
            return super().resources
        # Slurm's executor runs a group's jobs in turn. Sharing one slot makes their run times add up too.
        return {**super().resources, "group_slot": lambda wildcards: int(self._on_cluster)}

    @property
    def retries(self) -> int:
        """An upper bound. Each job counts its own attempts, and a group is retried for any of its members."""
        return (GROUP_SIZE if self._group else 1) * self.settings.attempts * self.workflow.is_main_process

    @property
    def own_launcher(self) -> dict[str, Any]:
        """A workload's `srun` would hang inside the one that Slurm's executor wraps a job in.

        Any `mpi` resource drops that wrapper, and a false one lets `tasks` be 1 as well.
        """
        return {"mpi": 0, "tasks": lambda wildcards: self.job(wildcards).tasks}

    @property
    def timing_node(self) -> dict[str, Any]:
        node_type = self.settings.cluster.node_type
        return {"slurm_extra": "--exclusive", **({"constraint": node_type} if node_type else {})}

    @property
    def devices(self) -> dict[str, Callable[[Any], int]]:
        """Board jobs take no core, so a local timing job keeps them away by taking every device."""

        def uses(device: str) -> Callable[[Any], int]:
            def units(wildcards: Any) -> int:
                job = self.job(wildcards)
                return int(job.device == device if job.device else job.alone and not self._on_cluster)

            return units

        return {resource: uses(device) for device, resource in device_resources(self.project).items()}


class AnalysisDirectives(_Requests):
    """For a study's rules with the wildcard `variant`; without it, for the study's paper."""

    def __init__(self, project: Project, study: str) -> None:
        super().__init__(project)
        self.study = study

    def _find(self, wildcards: Any) -> Analysis:
        variants = self.project.variants_of(self.study)
        if (variant := wildcards.get("variant")) and variant not in variants:
            raise InputError(f"The config has no {self.study} variant {variant}, only {', '.join(variants)}.")
        return variants[variant] if variant else self.project.papers[self.study]

    def fingerprint(self, wildcards: Any) -> str:
        return self._find(wildcards).fingerprint

    def made_by(self, rule: str) -> Files:
        """The outputs of `rule` that the variant rests on."""
        return lambda wildcards: [job.output for job in self._find(wildcards).plan.jobs if job.rule == rule]

    def _input_mb(self, wildcards: Any) -> float:
        analysis = self._find(wildcards)
        files = analysis.measurements or analysis.plan.inputs
        return sum(path.stat().st_size for path in map(Path, files) if path.is_file()) / 2**20

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(
            ANALYSIS_MEM_MB + ANALYSIS_MB_PER_INPUT_MB * self._input_mb(wildcards), attempt
        )

    def runtime(self, wildcards: Any, attempt: int) -> int:
        for_measurements = ANALYSIS_MINUTES_PER_MEASUREMENT * len(self._find(wildcards).measurements)
        return self._minutes(ANALYSIS_MINUTES + for_measurements + self._input_mb(wildcards), attempt)


def page_resources(project: Project) -> dict[str, int]:
    """For the rules above the studies, which run on the submit host."""
    return {"mem_mb": ANALYSIS_MEM_MB + len(project.all_analyses), "runtime": ANALYSIS_MINUTES}
