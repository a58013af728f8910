"""The whole config, validated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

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

    @property
    def enabled(self) -> dict[str, list[Variant]]:
        """Return the enabled variants of each study that has any."""
        chosen = {
            study: [v for v in variants if v.settings.enabled] for study, variants in self.variants.items()
        }
        return {study: variants for study, variants in chosen.items() if variants}


def _resolved_study(study: str, written: dict[str, Any], variants: list[Variant]) -> dict[str, Any]:
    if written.get("variants"):
        return settings_model(study).model_construct().model_dump(mode="json") | written
    dumps = [variant.settings.model_dump(mode="json") for variant in variants]
    swept = {key: list(dict.fromkeys(dump[key] for dump in dumps)) for key in variants[0].parameters}
    return dumps[0] | {key: values for key, values in swept.items() if len(values) > 1}


def validate(raw: RawConfig, paths: list[Path] | None = None) -> Config:
    """Check the config. Given `paths`, the files that it names need not exist, and are added to that list."""
    general = {key: value for key, value in raw.values.items() if key not in STUDIES}
    workflow = validated(WorkflowSettings, general, raw, also_valid=STUDIES)
    variants = {study: expand(study, raw, paths) for study in STUDIES}
    resolved = {
        study: _resolved_study(study, raw.values.get(study) or {}, variants[study]) for study in STUDIES
    }
    return Config(workflow, variants, workflow.model_dump(mode="json") | resolved)
