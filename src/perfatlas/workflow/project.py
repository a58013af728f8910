"""A project's config with the plan of each variant: all that the Snakefile needs to know."""

import json
import os
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from perfatlas.core.caching.digests import checksum, code_digest, digest, remembering_checksums
from perfatlas.core.caching.plans import Job, Plan
from perfatlas.core.errors import InputError
from perfatlas.core.files import atomic_file
from perfatlas.core.folders import ENCODING_VARIABLE, SECTION_FILE
from perfatlas.workflow import layout
from perfatlas.workflow.config.variants import Variant
from perfatlas.workflow.config.whole import Config
from perfatlas.workflow.stored import in_use
from perfatlas.workflow.studies import part

MAX_JOBS = 200_000
# Jobs read the project from here, so that an edit of the config cannot change a run under way.
SNAPSHOT = layout.STATE / "project.pickle"


@dataclass(frozen=True)
class Analysis:
    """One variant, with the measurements that it reads."""

    variant: Variant
    plan: Plan
    fingerprint: str
    """Changes with the settings, inputs, measurements and code that the variant's results rest on."""

    def path(self, pattern: str) -> str:
        return pattern.format(study=self.variant.study, variant=self.variant.folder_name)

    @property
    def measurements(self) -> list[str]:
        return [job.output for job in self.plan.jobs if not job.prepares]

    @property
    def downloads(self) -> list[str]:
        """Those that no measurement needs, and so the analysis itself does."""
        needed = {need for job in self.plan.jobs for need in job.needs}
        return [job.output for job in self.plan.jobs if job.prepares and job.output not in needed]

    @property
    def inputs(self) -> list[str]:
        return [*self.downloads, *self.measurements]


@dataclass(frozen=True)
class Project:
    config: Config
    analyses: dict[str, dict[str, Analysis]]
    """By enabled study, then by the variant's folder name, in the config's order."""
    papers: dict[str, Analysis]
    """What each enabled study's paper is reproduced from."""
    jobs: dict[str, Job]
    """By output."""
    checksums: dict[str, str]

    @property
    def all_analyses(self) -> list[Analysis]:
        return [analysis for variants in self.analyses.values() for analysis in variants.values()]

    def variants_of(self, study: str) -> dict[str, Analysis]:
        if study not in self.analyses:
            raise InputError(f"The config leaves out the {study} study. Set {study}.enabled to true.")
        return self.analyses[study]

    def tables(self, study: str, variant: str) -> list[str]:
        folder = self.variants_of(study)[variant].path(layout.TABLES)
        return list(layout.tables(folder, part(study, "tables", "TABLES")).values())

    def results(self, study: str) -> list[str]:
        """What the target named after `study` makes."""
        sweep = [layout.SWEEP.format(study=study)] if len(self.variants_of(study)) > 1 else []
        return [*self.sections(study), *sweep]

    def unmeasured(self, *studies: str) -> list[str]:
        """Targets name these themselves: Snakemake ignores a missing file whose analysis is up to date."""
        analyses = [analysis for study in studies for analysis in self.analyses.get(study, {}).values()]
        outputs = dict.fromkeys(output for analysis in analyses for output in analysis.measurements)
        return [output for output in outputs if not Path(output).exists()]

    def sections(self, study: str) -> list[str]:
        return [analysis.path(layout.FIGURES) for analysis in self.analyses.get(study, {}).values()]


def save_snapshot(project: Project) -> None:
    with atomic_file(SNAPSHOT) as partial:
        partial.write_bytes(pickle.dumps(project))


def load_snapshot() -> Project:
    project: Project = pickle.loads(SNAPSHOT.read_bytes())
    project.config.export()
    return project


def load_section(folder: str | Path) -> dict[str, Any]:
    """What `Section.save` wrote into `folder`."""
    return json.loads((Path(folder) / SECTION_FILE).read_text(encoding="utf-8"))


def _analysis(variant: Variant, plan: Plan, checksums: dict[str, str]) -> Analysis:
    for path in plan.inputs:
        if str(path) not in checksums:
            checksums[str(path)] = checksum(path)
    code = code_digest(f"{variant.study}/**/*", "core/**/*.py", "workflow/running/steps.py")
    fingerprint = digest(
        variant.settings.model_dump(mode="json"),
        [[job.name, job.output, dict(job.arguments)] for job in plan.jobs],
        [[path.name, checksums[str(path)]] for path in plan.inputs],
        code,
        os.environ.get(ENCODING_VARIABLE),
    )
    return Analysis(variant, plan, fingerprint)


def _paper(first: Analysis) -> Analysis:
    """From shipped measurements a paper is reproduced with the defaults, whatever the project's settings."""
    settings = first.variant.settings
    if getattr(settings, "paper_data", None) != "shipped":
        return first
    return _analysis(replace(first.variant, settings=type(settings)()), Plan(), {})


def plan_project(config: Config, refresh: bool = False, retry_failed: bool = False) -> Project:
    config.export()
    analyses: dict[str, dict[str, Analysis]] = {}
    jobs: dict[str, Job] = {}
    checksums: dict[str, str] = {}
    with remembering_checksums(layout.STATE / "checksums.json"):
        for study, variants in config.variants.items():
            for variant in (variant for variant in variants if variant.settings.enabled):
                plan = part(study, "plan", "plan")(variant.settings)
                plan = replace(plan, jobs=tuple(in_use(job, refresh, retry_failed) for job in plan.jobs))
                jobs |= {job.output: job for job in plan.jobs}
                if len(jobs) > MAX_JOBS:
                    raise InputError(f"The config asks for more than {MAX_JOBS:,} measurements. Split it up.")
                analyses.setdefault(study, {})[variant.folder_name] = _analysis(variant, plan, checksums)
        papers = {study: _paper(next(iter(analyses[study].values()))) for study in analyses}
    return Project(config, analyses, papers, jobs, checksums)
