"""The solver study's jobs: for each matrix a download, a timing sweep and a description."""

from functools import partial
from pathlib import Path

from perfatlas.core.digests import digest
from perfatlas.core.errors import InputError
from perfatlas.core.files import slug
from perfatlas.core.plans import Job, Plan
from perfatlas.core.versions import versioned
from perfatlas.solver.config import SolverConfig, is_cpu_model
from perfatlas.solver.krylov.names import PRECONDITIONERS, SPMV_KERNELS
from perfatlas.solver.matrices.sources import MatrixSource, list_sources
from perfatlas.solver.sweep.imported import imported_descriptions, imported_timings, metadata_of
from perfatlas.solver.sweep.protocol import Protocol
from perfatlas.solver.versions import DESCRIBING, TIMING

MEASUREMENTS = "results/solver/measurements"
JOBS = "perfatlas.solver.jobs"

BASE_MB = 600
BYTES_PER_ENTRY = 150  # the file's text and its parsed table, at the peak of reading
SPARE_VECTORS = 40  # beside the Krylov basis: work vectors, and ILUT's factors
BASE_SECONDS = 10
ENTRIES_READ_PER_SECOND = 200_000
ENTRIES_DOWNLOADED_PER_SECOND = 20_000


def _output(folder: str, source: MatrixSource, *deciding: object) -> str:
    *group, name = source.name.rsplit("/", 1)
    identity = digest(source.name, source.fingerprint, *deciding)
    return "/".join([MEASUREMENTS, folder, *map(slug, group), f"{slug(name)}-{identity}.parquet"])


def _mem_mb(source: MatrixSource, restart: int = 0) -> int:
    vectors = 8 * source.rows * (restart + SPARE_VECTORS)
    return BASE_MB + (BYTES_PER_ENTRY * source.entries + vectors) // 10**6


def _reading_seconds(source: MatrixSource) -> float:
    return BASE_SECONDS + source.entries / ENTRIES_READ_PER_SECOND


def _download(source: MatrixSource) -> Job:
    return Job(
        "retrieve_matrix",
        source.name,
        _output("downloads", source),
        f"{JOBS}:retrieve_matrix",
        {"source": vars(source)},
        prepares=True,
        mem_mb=_mem_mb(source),
        seconds=_reading_seconds(source) + source.entries / ENTRIES_DOWNLOADED_PER_SECOND,
    )


def _timing_output(
    source: MatrixSource, settings: dict[str, object], pin: str | None, entries: str, timing: str
) -> str:
    """Pinning the CPU keeps what was timed on that model, and times the rest again beside it."""
    folder = "timings/restart={restart}+rtol={rtol:g}+threads={threads}".format_map(settings)
    deciding = (entries, settings, timing)
    unpinned = _output(folder, source, *deciding)
    if pin is None:
        return unpinned
    timed_on = metadata_of(Path(unpinned)).get("cpu_model", "") if Path(unpinned).is_file() else ""
    return unpinned if is_cpu_model(timed_on, pin) else _output(folder, source, *deciding, pin.lower())


def _timing(source: MatrixSource, config: SolverConfig, needs: tuple[str, ...]) -> Job:
    settings = vars(Protocol.of(config))
    repeating = min(config.repeat_seconds, config.repeats * config.time_limit)
    output, earlier = versioned(
        partial(_timing_output, source, settings, config.cpu_model), (source.method, TIMING)
    )
    return Job(
        "time_matrix",
        source.name,
        output,
        f"{JOBS}:time_matrix",
        {"source": vars(source), "protocol": settings, "cpu_model": config.cpu_model},
        needs,
        threads=config.threads,
        mem_mb=_mem_mb(source, config.restart),
        seconds=_reading_seconds(source)
        + len(PRECONDITIONERS) * len(SPMV_KERNELS) * (config.time_limit + repeating),
        alone=True,
        earlier=earlier,
    )


def _description(source: MatrixSource, image_size: int, needs: tuple[str, ...]) -> Job:
    output, earlier = versioned(
        lambda *keys: _output(f"descriptions/image_size={image_size}", source, image_size, keys),
        (source.method, DESCRIBING),
    )
    return Job(
        "describe_matrix",
        source.name,
        output,
        f"{JOBS}:describe_matrix",
        {"source": vars(source), "image_size": image_size},
        needs,
        mem_mb=_mem_mb(source),
        seconds=4 * _reading_seconds(source),
        earlier=earlier,
    )


def plan(config: SolverConfig) -> Plan:
    sources = list_sources(config)
    timed = imported_timings(config, sources)
    described = imported_descriptions(config, sources, timed)
    if not sources and not timed:
        raise InputError("solver: no matrices. Set matrices, collection or generated, or `enabled: false`.")
    jobs: list[Job] = []
    for source in sources:
        to_time = source.name not in timed
        # The analysis describes generated matrices itself, in less time than a job takes to start.
        to_describe = not source.synthetic and source.name not in described
        downloads = [_download(source)] if source.origin == "collection" and (to_time or to_describe) else []
        needs = tuple(job.output for job in downloads)
        jobs += downloads
        if to_time:
            jobs.append(_timing(source, config, needs))
        if to_describe:
            jobs.append(_description(source, config.image_size, needs))
    files = [Path(source.details["path"]) for source in sources if source.origin == "file"]
    index = [config.collection.index] if config.collection and config.collection.index else []
    return Plan(tuple(jobs), (*files, *index, *config.measurements))
