"""The whole config, validated."""

import os
from dataclasses import dataclass
from typing import Any

from perfatlas.core.folders import CACHE_VARIABLE, ENCODING_VARIABLE, SCRATCH_VARIABLE
from perfatlas.workflow.config.files import RawConfig
from perfatlas.workflow.config.settings import WorkflowSettings
from perfatlas.workflow.config.validation import validated
from perfatlas.workflow.config.variants import Variant, expand
from perfatlas.workflow.studies import STUDIES, settings_model


@dataclass(frozen=True)
class Config:
    workflow: WorkflowSettings
    variants: dict[str, list[Variant]]
    """Of every study, enabled or not."""
    resolved: dict[str, Any]
    """Every key with its value. As a config file, it repeats the run."""

    def export(self) -> None:
        """Point this process and its children at the configured folders and encoding."""
        folders = {CACHE_VARIABLE: self.workflow.cache_dir, SCRATCH_VARIABLE: self.workflow.scratch_dir}
        os.environ.update({name: str(path.expanduser().absolute()) for name, path in folders.items() if path})
        if self.workflow.encoding:
            os.environ[ENCODING_VARIABLE] = self.workflow.encoding


def _resolved_study(study: str, written: dict[str, Any], variants: list[Variant]) -> dict[str, Any]:
    if written.get("variants"):
        return settings_model(study).model_construct().model_dump(mode="json") | written
    dumps = [variant.settings.model_dump(mode="json") for variant in variants]
    swept = {key: list(dict.fromkeys(dump[key] for dump in dumps)) for key in variants[0].parameters}
    return dumps[0] | {key: values for key, values in swept.items() if len(values) > 1}


def validate(raw: RawConfig) -> Config:
    general = {key: value for key, value in raw.values.items() if key not in STUDIES}
    workflow = validated(WorkflowSettings, general, raw, also_valid=STUDIES)
    variants = {study: expand(study, raw) for study in STUDIES}
    resolved = {
        study: _resolved_study(study, raw.values.get(study) or {}, variants[study]) for study in STUDIES
    }
    return Config(workflow, variants, workflow.model_dump(mode="json") | resolved)
