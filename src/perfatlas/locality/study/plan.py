"""The jobs that measure the locality study's suite."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.caching.plans import Job, Plan
from perfatlas.core.caching.versions import versioned
from perfatlas.core.errors import InputError
from perfatlas.core.files import slug
from perfatlas.locality.engine.request import Cache, Request, line_sizes_for, parse_levels
from perfatlas.locality.methods.feature_sets import FEATURE_SETS, parse_features
from perfatlas.locality.methods.limits import MAX_RUNS
from perfatlas.locality.study.config import LocalityConfig, Recording
from perfatlas.locality.study.jobs import trace_job, tracer_job
from perfatlas.locality.study.suite import entries
from perfatlas.locality.study.suite.own_columns import read_own_columns
from perfatlas.locality.study.suite.traced import traced_workloads
from perfatlas.locality.versions import TRACE_READING
from perfatlas.workloads.build import BUILD_SECONDS
from perfatlas.workloads.identity import build_digest, workload_files
from perfatlas.workloads.workload import Workload

MEASUREMENTS = "results/locality/measurements"
# A compressed trace at its slowest, with room to spare.
TRACE_BYTES_PER_SECOND = 200_000
TRACE_MEMORY_MB = (1000, 16_000)


def plan(config: LocalityConfig) -> Plan:
    workloads, traces = traced_workloads(config), entries.trace_files(config)
    profiles = entries.profile_files(config)
    if not (workloads or traces or profiles or config.atlas):
        raise InputError("locality: the suite is empty. Give `workloads`, `traces`, `profiles` or `atlas`.")
    if (count := len(workloads) + len(traces) + len(profiles)) > MAX_RUNS:
        raise InputError(f"locality: the suite has {count:,} runs, and at most {MAX_RUNS:,} can be compared.")
    names = Counter([*(workload.name for workload in workloads), *(trace.name for trace in traces)])
    if repeated := [name for name, uses in names.items() if uses > 1]:
        raise InputError(f"locality: two runs are called '{repeated[0]}'. Give one another `name`.")

    if config.own_table:
        read_own_columns(
            config.own_table, config.own_columns
        )  # so that a bad table stops the run at its start

    request = Request(
        levels=parse_levels(config.hierarchy),
        by=tuple(config.by),
        phases=config.phases,
        sample=config.sample or 0,
    )
    builds = _build_jobs(workloads)
    jobs = [tracer_job(config.tracer, config.pin_root)] if workloads else []
    jobs += {job.output: job for job in builds.values()}.values()
    jobs += [
        trace_job(
            workload,
            tracer=config.tracer,
            pin_root=config.pin_root,
            line_size=config.line_size,
            max_seconds=workload.max_seconds or config.max_seconds,
            max_accesses=config.max_accesses,
            request=request,
            needs=(builds[workload.name].output,) if workload.sources else (),
        )
        for workload in workloads
    ]
    if any(FEATURE_SETS[name].needs_new_counts for name in parse_features(config.features)):
        jobs = [replace(job, earlier=tuple(old for old in job.earlier if not old.outdated)) for job in jobs]
    jobs += [trace_file_job(trace, config.line_size, request.levels) for trace in traces]
    inputs = [entry for entry in config.workloads if isinstance(entry, Path)]
    inputs += [file for workload in workloads for file in workload_files(workload)]
    inputs += [file for trace in traces for file in entries.trace_parts(trace.path)]
    inputs += [profile.path for profile in profiles]
    inputs += [config.own_table] if config.own_table else []
    return Plan(tuple(jobs), tuple(dict.fromkeys(inputs)))


def _build_jobs(workloads: list[Workload]) -> dict[str, Job]:
    """The job that builds each workload that has sources, by the workload's name.

    The bundled programs share one job, since each builds in less time than a job takes to start.
    """
    groups: dict[str, dict[str, Workload]] = {}
    group_of = {}
    for workload in (workload for workload in workloads if workload.sources):
        build = build_digest(workload)
        group_of[workload.name] = "bundled" if workload.is_bundled else build
        groups.setdefault(group_of[workload.name], {}).setdefault(build, workload)
    jobs = {}
    for group, members in groups.items():
        name = group if group == "bundled" else Path(next(iter(members.values())).words[0]).name
        jobs[group] = Job(
            rule="build_workload",
            name=name,
            output=f"{MEASUREMENTS}/builds/{slug(name)}-{digest(sorted(members))}.parquet",
            function="perfatlas.workloads.build:build_job",
            arguments={"workloads": [workload.model_dump(mode="json") for workload in members.values()]},
            prepares=True,
            seconds=BUILD_SECONDS,
        )
    return {name: jobs[group] for name, group in group_of.items()}


def trace_file_job(trace: Recording, line_size: int, levels: tuple[Cache, ...] = ()) -> Job:
    line_sizes, files = line_sizes_for(line_size), entries.trace_parts(trace.path)
    size = sum(file.stat().st_size for file in files)
    content = checksum(trace.path) if trace.path.is_file() else digest([checksum(file) for file in files])
    # What is at its default stays out of the path.
    asked = {"options": entries.trace_options(trace), "levels": [asdict(level) for level in levels]}
    asked = {name: value for name, value in asked.items() if value}
    settings = "line_sizes=" + "+".join(map(str, sorted(line_sizes)))
    stem = f"{MEASUREMENTS}/traces/{settings}/{slug(trace.path.name)}"
    output, earlier = versioned(
        lambda key: f"{stem}-{digest(content, line_sizes, key, *asked.values())}.parquet", [TRACE_READING]
    )
    least, most = TRACE_MEMORY_MB
    return Job(
        rule="profile_trace",
        name=trace.name,
        output=output,
        earlier=earlier,
        function="perfatlas.locality.study.jobs:profile_trace",
        arguments={"trace": str(trace.path), "line_size": line_size, **asked},
        mem_mb=min(least + size // 2**20, most),
        seconds=60 + size / TRACE_BYTES_PER_SECOND,
    )
