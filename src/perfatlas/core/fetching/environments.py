"""Tool environments from conda-forge, described in `envs/` and created without conda or root."""

import asyncio
import platform
import shutil
from pathlib import Path

import yaml

from perfatlas.core.caching.digests import digest
from perfatlas.core.errors import Fault
from perfatlas.core.files import write_text
from perfatlas.core.folders import cache_folder, workflow_folder
from perfatlas.core.locks import making

# Packages hold their own path, so an environment cannot be made elsewhere and renamed. This marks it whole.
COMPLETE = ".perfatlas-complete"


def ensure_environment(name: str) -> Path:
    """The prefix of the environment that `envs/NAME.yaml` describes. Only creating it needs the network."""
    file = workflow_folder() / "envs" / f"{name}.yaml"
    description = yaml.safe_load(file.read_text(encoding="utf-8"))
    channels = [channel for channel in description["channels"] if channel != "nodefaults"]
    specs = description["dependencies"]
    prefix = cache_folder() / "environments" / f"{name}-{digest(channels, specs, platform.machine())}"
    # The marker names the prefix: an environment in a cache that was moved has to be made again.
    if _is_complete(prefix):
        return prefix
    with making(prefix):
        if not _is_complete(prefix):
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_create(prefix, channels, specs))
            except Exception as error:  # rattler's errors have no common base
                shutil.rmtree(prefix, ignore_errors=True)
                raise Fault(
                    f"could not create the environment of {file} ({' '.join(str(error).split())}). "
                    "It needs the network once: run the `prepare` target on a host that has one."
                ) from error
            write_text(prefix / COMPLETE, str(prefix))
    return prefix


def _is_complete(prefix: Path) -> bool:
    marker = prefix / COMPLETE
    return marker.is_file() and marker.read_text(encoding="utf-8") == str(prefix)


async def _create(prefix: Path, channels: list[str], specs: list[str]) -> None:
    import rattler

    downloads = cache_folder() / "conda"
    records = await rattler.solve(
        channels,
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
