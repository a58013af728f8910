"""What it takes to repeat a run: its config, versions, host and inputs."""

import os
import platform
import sys
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import yaml

from perfatlas.core.caching.digests import code_digest
from perfatlas.core.files import to_json, write_text
from perfatlas.core.host import cpu_model
from perfatlas.workflow import layout
from perfatlas.workflow.project import Project

RECORD_VERSION = 1


def provenance(project: Project) -> dict[str, Any]:
    packages = {package.name.lower(): package.version for package in metadata.distributions() if package.name}
    return {
        "format_version": RECORD_VERSION,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": {
            "name": platform.node(),
            "system": platform.platform(),
            "cpu_model": cpu_model(),
            "cores": os.cpu_count(),
        },
        "python": platform.python_version(),
        "code_digest": code_digest("**/*.py", "**/*.[ch]"),
        "versions": dict(sorted(packages.items())),
        "input_sha256": project.checksums,
        "measurements": list(project.jobs),
    }


def config_text(project: Project) -> str:
    return yaml.safe_dump(project.config.resolved, sort_keys=False, allow_unicode=True)


def record_run(project: Project) -> None:
    folder = layout.RUNS / datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%fZ")
    write_text(folder / "config.yaml", config_text(project))
    write_text(folder / "provenance.json", to_json({"arguments": sys.argv[1:], **provenance(project)}))
