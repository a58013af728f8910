"""The studies, and the modules through which the workflow reaches each."""

from importlib import import_module
from typing import Any

from perfatlas.core.settings import StudySettings

TITLES = {"locality": "Memory locality", "solver": "Sparse solver", "power": "Board power"}
STUDIES = tuple(TITLES)


def part(study: str, module: str, name: str) -> Any:
    """`perfatlas.STUDY.MODULE.NAME`, imported only now: most steps need one part of one study."""
    return getattr(import_module(f"perfatlas.{study}.{module}"), name)


def settings_model(study: str) -> type[StudySettings]:
    return part(study, "config", f"{study.title()}Config")
