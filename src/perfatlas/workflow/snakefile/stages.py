"""Gives the rules that follow measuring their inputs and resources."""

from pathlib import Path
from typing import Any

from snakemake.io import ancient

from perfatlas.core.errors import InputError
from perfatlas.workflow import layout
from perfatlas.workflow.planning.project import Stage
from perfatlas.workflow.snakefile.inputs import as_they_are, job_outputs
from perfatlas.workflow.snakefile.resources import Requests
from perfatlas.workflow.snakefile.session import Session

BASE_MINUTES = 20
BASE_MEM_MB = 3000
MINUTES_PER_MEASUREMENT = 0.1
MB_PER_INPUT_MB = 20


class StageDirectives(Requests):
    """Serves the rule that makes `result`, a pattern of `layout`. `study` fills in that wildcard."""

    def __init__(self, session: Session, result: str, study: str = "") -> None:
        super().__init__(session)
        self._result, self._fixed = result, {"study": study} if study else {}

    def stage(self, wildcards: Any) -> Stage:
        project, values = self.session.project, self._fixed | dict(wildcards.items())
        variants = project.variants_of(values["study"]) if "study" in values else ()
        if "variant" in values and values["variant"] not in variants:
            known = ", ".join(variants)
            raise InputError(
                f"The config has no {values['study']} variant {values['variant']}, only {known}."
            )
        return project.stages[self._result.format_map(values)]

    def request(self, wildcards: Any) -> str:
        """Return the file of settings. It makes the rule run only if the result is stale."""
        stage = self.stage(wildcards)
        return ancient(stage.request) if stage.is_current else stage.request

    def measurements(self, wildcards: Any) -> list[str]:
        return job_outputs(self.session, self.stage(wildcards).measurements)

    def files(self, wildcards: Any) -> list[str]:
        """Return the user's tables, profiles and code that the stage reads."""
        return as_they_are(self.stage(wildcards).files)

    def upstream(self, wildcards: Any) -> list[str]:
        """Return the folders and pages of the stages that this one reads."""
        return list(self.stage(wildcards).upstream)

    def record(self, wildcards: Any) -> str:
        """Return the stage's record, for a rule that names one of its files."""
        stage = self.stage(wildcards)
        return ancient(layout.record_of(stage.result)) if stage.is_current else layout.record_of(stage.result)

    def _input_mb(self, wildcards: Any) -> float:
        stage = self.stage(wildcards)
        files = map(Path, stage.measurements or stage.files)
        return sum(path.stat().st_size for path in files if path.is_file()) / 2**20

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        for_sections = len(self.stage(wildcards).upstream)
        return self._megabytes(
            BASE_MEM_MB + for_sections + MB_PER_INPUT_MB * self._input_mb(wildcards), attempt
        )

    def runtime(self, wildcards: Any, attempt: int) -> int:
        for_measurements = MINUTES_PER_MEASUREMENT * len(self.stage(wildcards).measurements)
        return self._minutes(BASE_MINUTES + for_measurements + self._input_mb(wildcards), attempt)
