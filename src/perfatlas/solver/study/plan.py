"""The solver study's jobs: for each matrix a download, timings, and what selectors may know of it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from perfatlas.core import plugins
from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.errors import InputError
from perfatlas.core.fetching.environments import has_environment
from perfatlas.core.files import slug
from perfatlas.core.manifests.variables import note_environment
from perfatlas.core.study.plans import UNRECORDED, Job, Lookup, Plan
from perfatlas.core.study.versions import versioned
from perfatlas.solver.matrices import suitesparse
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.solving.candidates import CANDIDATES, PAPER
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs import imported
from perfatlas.solver.study.inputs.chosen import Chosen, chosen_candidates
from perfatlas.solver.study.inputs.imported import Stored
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.solver.study.inputs.lower_limits import lower_limits, timing_lookup
from perfatlas.solver.study.paths import MEASUREMENTS, output_of, timing_folder
from perfatlas.solver.timing.candidates.names import is_petsc
from perfatlas.solver.timing.foreign import lighthouse
from perfatlas.solver.timing.kinds import OUR_FEATURES
from perfatlas.solver.versions import DESCRIBING, FEATURING

BASE_MB = 600
BYTES_PER_ENTRY = 150  # the file's text and its parsed table, at the peak of reading
SPARE_VECTORS = 40  # beside the Krylov basis: work vectors, and ILUT's factors
FACTOR_BYTES_PER_ENTRY = 1000  # a direct solver's, which may need far more; a job's memory grows on retry
BASE_SECONDS = 10
ENTRIES_READ_PER_SECOND = 200_000
ENTRIES_DOWNLOADED_PER_SECOND = 20_000


def _petsc() -> Job:
    output = f"{MEASUREMENTS}/environments/petsc-{digest('petsc')}.parquet"
    lookup = Lookup(is_cached=has_environment("petsc"))
    return Job("install_petsc", "PETSc", output, prepares=True, seconds=1800, lookup=lookup)


def _running_users_code(job: Job, modules: Sequence[Path], environment: str) -> Job:
    """Add the user's modules to a job's files. The job observes what they read."""
    if not modules:
        return job
    files = {
        **job.files,
        "code": list(dict.fromkeys(map(_from_project, modules))),
        "environment": [environment],
    }
    return replace(job, files=files, lookup=replace(job.lookup, unrecorded=UNRECORDED))


def _from_project(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _mem_mb(source: MatrixSource, restart: int = 0) -> int:
    vectors = 8 * source.rows * (restart + SPARE_VECTORS)
    return BASE_MB + (BYTES_PER_ENTRY * source.entries + vectors) // 10**6


def _reading_seconds(source: MatrixSource) -> float:
    return BASE_SECONDS + source.entries / ENTRIES_READ_PER_SECOND


def _download(source: MatrixSource) -> Job:
    return Job(
        "retrieve_matrix",
        source.name,
        output_of("downloads", source),
        {"source": vars(source)},
        prepares=True,
        mem_mb=_mem_mb(source),
        seconds=_reading_seconds(source) + source.entries / ENTRIES_DOWNLOADED_PER_SECOND,
        lookup=Lookup(is_cached=suitesparse.is_retrieved(source.entry())),
    )


def _lighthouse(config: SolverConfig) -> Job:
    output = f"{MEASUREMENTS}/datasets/lighthouse-{digest(lighthouse.SHA256)}.parquet"
    lookup = Lookup(is_cached=lighthouse.is_fetched())
    return Job(
        "retrieve_timings", "Lighthouse", output, {"server": config.server}, prepares=True, lookup=lookup
    )


def _timing(
    source: MatrixSource, config: SolverConfig, codes: Mapping[str, str], limits: Sequence[float]
) -> Job:
    repeating = min(config.repeat_seconds, config.repeats * config.time_limit)
    output, lookup = timing_lookup(source, config.protocol(), codes, config.cpu_model, limits)
    return Job(
        "time_matrix",
        source.name,
        output,
        {"source": vars(source), "protocol": config.protocol().settings, "cpu_model": config.cpu_model},
        files={role: [file["path"]] for role, file in source.files.items()},
        threads=config.threads,
        mem_mb=_mem_mb(source, config.restart),
        seconds=_reading_seconds(source) + len(codes or PAPER) * (config.time_limit + repeating),
        alone=True,
        lookup=lookup,
    )


def _of_candidates(
    job: Job, source: MatrixSource, config: SolverConfig, codes: Mapping[str, str], partly: Stored | None
) -> Job:
    foreign = sum(name not in CANDIDATES for name in codes)
    return replace(
        job,
        arguments={**job.arguments, "codes": codes},
        files={**job.files, "imported": [str(partly.path)] if partly else []},
        mem_mb=job.mem_mb + FACTOR_BYTES_PER_ENTRY * source.entries // 10**6,
        seconds=job.seconds + foreign * (1 + config.repeats) * _reading_seconds(source),
    )


def _description(source: MatrixSource, image_size: int) -> Job:
    output, earlier = versioned(
        lambda *keys: output_of(f"descriptions/image_size={image_size}", source, image_size, keys),
        (source.method, DESCRIBING),
    )
    return Job(
        "describe_matrix",
        source.name,
        output,
        {"source": vars(source), "image_size": image_size},
        files={"matrix": [source.details["path"]] if source.files else []},
        mem_mb=_mem_mb(source),
        seconds=4 * _reading_seconds(source),
        lookup=Lookup(earlier),
    )


def _features(source: MatrixSource, image_size: int, feature_set: str, sha256: str) -> Job:
    """Plan our features, or those of a user's module that has `sha256`."""
    ours = feature_set == OUR_FEATURES
    deciding = image_size if ours else sha256
    output, earlier = versioned(
        lambda *keys: output_of(
            f"descriptions/features={slug(feature_set)}", source, feature_set, deciding, keys
        ),
        (source.method, FEATURING) if ours else (source.method,),
    )
    job = _description(source, image_size)
    arguments = {**job.arguments, "feature_set": feature_set, "sha256": sha256}
    return replace(job, output=output, arguments=arguments, lookup=Lookup(earlier))


def feature_sets(config: SolverConfig, chosen: Chosen) -> list[str]:
    """The paper's 24 alone need none of ours, since their descriptions hold features."""
    beyond_the_paper = chosen.others or config.timings or config.datasets
    return [*([OUR_FEATURES] if beyond_the_paper else []), *dict.fromkeys(config.features)]


def _measurements(
    config: SolverConfig, sources: Sequence[MatrixSource], machine: str
) -> Iterator[tuple[MatrixSource, Job]]:
    """What `config` needs of each matrix, and has not had from elsewhere."""
    pinned, chosen = config, chosen_candidates(config)
    config = config.model_copy(update={"cpu_model": machine}) if machine else config
    paper = imported.imported_timings(config, sources) if chosen.paper else {}
    others = imported.imported_timings(config, sources, chosen.others)
    if not (config.timings or config.datasets):
        if not (chosen.paper or chosen.others):
            raise InputError("solver.candidates is empty, and there are no solver.timings to study.")
        if not (sources or paper or others):
            none = (
                "solver: no matrices. Set matrices, collection, problems or generated, or `enabled: false`."
            )
            raise InputError(imported.why_none_is_usable(config) if config.measurements else none)
    described = imported.imported_descriptions(config, sources, paper)
    featured = {
        name: imported.imported_descriptions(config, sources, paper | others, name)
        for name in feature_sets(config, chosen)
    }
    candidate_files = [
        plugins.file_of(name, "solver.candidates") for name, code in chosen.others.items() if code
    ]
    feature_files = {name: plugins.file_of(name, "solver.features") for name in config.features}
    environment = note_environment(os.environ) if candidate_files or feature_files else ""
    folders = (timing_folder(config.protocol(), codes) for codes in ({}, chosen.others))
    stored = (table for folder in set(folders) for table in folder.rglob("*.parquet"))
    limits = lower_limits(stored, config.protocol())
    for source in sources:
        if chosen.paper and source.name not in paper:
            yield source, _timing(source, pinned, {}, limits)
        # The analysis describes the small generated matrices itself, in less time than a job takes to start.
        if chosen.paper and source.origin != "generated" and source.name not in described:
            yield source, _description(source, config.image_size)
        partly = others.get(source.name)
        if partly.lacking(chosen.others) if partly else chosen.others:
            job = _timing(source, pinned, chosen.others, limits)
            job = _of_candidates(job, source, config, chosen.others, partly)
            yield source, _running_users_code(job, candidate_files, environment)
        for name, known in featured.items():
            if source.name not in known:
                modules = [feature_files[name]] if name in feature_files else []
                job = _features(source, config.image_size, name, checksum(modules[0]) if modules else "")
                yield source, _running_users_code(job, modules, environment)


def possible_inputs(config: SolverConfig) -> Iterator[Path]:
    """Yield the files of the modules that the config names, which a user's rule may have yet to make."""
    names = [*(config.candidates or []), *config.features, config.estimator or ""]
    yield from (plugins.possible_file(name) for name in names if plugins.NAME.fullmatch(name))


def plan(config: SolverConfig, machine: str = "") -> Plan:
    """Plan a variant's jobs. Given the CPU model `machine`, only its timings are taken from elsewhere."""
    sources = list_sources(config)
    imported.check_measurements(config)
    jobs = {job.output: job for job in ([_lighthouse(config)] if config.datasets else [])}
    petsc = [_petsc()] if any(map(is_petsc, chosen_candidates(config).others)) else []
    downloads = {source.name: [_download(source)] for source in sources if source.origin == "collection"}
    for source, job in _measurements(config, sources, machine):
        needs = [*downloads.get(source.name, []), *(petsc if "codes" in job.arguments else [])]
        jobs |= {need.output: need for need in needs}
        jobs[job.output] = replace(job, needs=[need.output for need in needs])
    inputs = [Path(file["path"]) for source in sources for file in source.files.values()]
    inputs += [*config.measurements, *config.timings, *config.feature_tables]
    inputs += (
        [Path(_from_project(plugins.file_of(config.estimator, "solver.estimator")))]
        if config.estimator
        else []
    )
    inputs += [config.collection.index] if config.collection and config.collection.index else []
    return Plan(tuple(jobs.values()), tuple(inputs), runs_users_code=bool(config.estimator))
