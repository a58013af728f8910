"""Holds the state of all that a measurement read, and compares it with the present.

An entry's key is `KIND:NAME`, and its value is the state that the thing was in:

    file      the digest of its content
    lookup    whether it is there, and its size
    link      the system file that it points to
    folder    the digest of the names in it
    modules   the same, of the names that Python could import
    program   which file PATH gives for this name
    variable  the digest of its value; empty if it is not set
    setting   a value that the study supplies, such as the time limit that cut a run
"""

import hashlib
import os
import platform
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.folders import cache_folder
from perfatlas.core.manifests.places import Places, path_of

METADATA_KEY = "reads"
STATE_LENGTH = 16
ABSENT = "absent"
# A run of the workflow makes these, so no listing includes them.
UNLISTED = frozenset({"__pycache__", ".snakemake"})
UNLISTED_IN_PROJECT = frozenset({"results"})
MODULE_SUFFIXES = (".py", ".so")


@dataclass(frozen=True)
class Manifest:
    user: Mapping[str, str] = field(default_factory=dict)
    """A change in one of these entries measures again."""
    system: Mapping[str, str] = field(default_factory=dict)
    """A change in one of these marks the measurement as older."""
    written: Collection[str] = ()
    """What the run itself wrote in the folders that it listed."""
    time: float = 0
    """When it was recorded, in seconds since 1970."""
    host: str = ""
    """Where it was recorded: a digest of the machine's name."""

    @property
    def metadata(self) -> dict[str, Any]:
        """Return the keyword that stores this manifest with a table."""
        return {METADATA_KEY: vars(self)}

    def with_settings(self, **settings: str) -> "Manifest":
        return merged([self, Manifest({f"setting:{name}": value for name, value in settings.items()})])


@dataclass(frozen=True)
class Present:
    """Gives the present state of the entries that no file holds."""

    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    settings: Mapping[str, str] = field(default_factory=dict)
    path: str | None = None
    """Takes the place of the environment's PATH."""
    states: Mapping[str, str] | None = None
    """Take the place of the variables' own states, as `note_environment` wrote them."""


def merged(manifests: Iterable[Manifest]) -> Manifest:
    """Make one manifest that holds only while all of `manifests` do."""
    each = list(manifests)
    last = max(each, key=lambda manifest: manifest.time, default=Manifest())
    return Manifest(
        {key: state for manifest in each for key, state in manifest.user.items()},
        {key: state for manifest in each for key, state in manifest.system.items()},
        sorted({name for manifest in each for name in manifest.written}),
        last.time,
        last.host,
    )


def this_host() -> str:
    return digest(platform.node())


def variable_state(value: str | None) -> str:
    """Digest a variable's value, since it may be a secret. The project's own path makes no difference."""
    if value is None:
        return ""
    return hashlib.sha256(os.fsencode(value.replace(str(Path.cwd()), "."))).hexdigest()[:STATE_LENGTH]


class Survey:
    """Looks at the present state of things, each only once."""

    def __init__(self, places: Places | None = None) -> None:
        self.places = places or Places()
        self._states: dict[str, str] = {}
        self._programs: dict[tuple[str, str], str] = {}
        self._system_changes: dict[tuple[int, str], tuple[object, list[tuple[str, float]]]] = {}

    def state(self, key: str, present: Present, written: Collection[str] = ()) -> str:
        """Return the state of the user's entry `key`."""
        kind, _, name = key.partition(":")
        if kind == "setting":
            return present.settings.get(name, "")
        if kind == "variable":
            if present.states is not None:
                return present.states.get(name, "")
            return variable_state(present.environment.get(name))
        if kind == "program":
            found = self.program(name, present)
            return "" if not found or self.is_installed(found) else self.places.name_of(found)
        if kind in ("folder", "modules") and written:
            return self._listing(name, kind == "modules", written)
        if key not in self._states:
            self._states[key] = self._path_state(kind, name)
        return self._states[key]

    def is_installed(self, path: str) -> bool:
        return self.places.is_system(path) or self.places.is_system(os.path.realpath(path))

    def program(self, name: str, present: Present) -> str:
        """Find a program on PATH. The result is empty if there is none."""
        search = present.path or present.environment.get("PATH", os.defpath)
        if (name, search) not in self._programs:
            folders = filter(os.path.isabs, search.split(os.pathsep))
            self._programs[name, search] = shutil.which(name, path=os.pathsep.join(folders)) or ""
        return self._programs[name, search]

    def user_change(self, manifest: Manifest, present: Present) -> str:
        """Name something of the user's that has changed. The result is empty if nothing has."""
        for key, state in manifest.user.items():
            if self.state(key, present, manifest.written) != state:
                return key.partition(":")[2]
        return ""

    def system_change(self, manifest: Manifest, present: Present, strictly: bool = False) -> str:
        """Name a system file that has changed since the manifest was recorded.

        A cluster's nodes may have other system files than its submit host. So if the manifest is from another
        machine, a file that differs here counts only if it is newer than the manifest, or with `strictly`.
        """
        for name, changed in self._differences(manifest.system, present):
            if strictly or changed > manifest.time or manifest.host == this_host():
                return name
        return ""

    def _differences(self, entries: Mapping[str, str], present: Present) -> list[tuple[str, float]]:
        """List the system entries that differ, each with the time of its change."""
        # Thousands of manifests share a few sets of entries. Each is kept, so that its id stays its own.
        key = (id(entries), present.path or present.environment.get("PATH", ""))
        if key not in self._system_changes:
            found = [self._difference(*entry, present) for entry in entries.items()]
            self._system_changes[key] = (entries, [each for each in found if each])
        return self._system_changes[key][1]

    def _difference(self, key: str, state: str, present: Present) -> tuple[str, float] | None:
        kind, _, name = key.partition(":")
        if kind == "program":
            found = self.program(name, present)
            is_another = found and self.places.name_of(os.path.realpath(found)) != state
            return (found, float("inf")) if is_another else None
        if self.state(key, present) == state:
            return None
        path = path_of(name).absolute()
        nearest = next(each for each in (path, *path.parents) if each.exists())
        return name, max(nearest.stat().st_ctime, nearest.lstat().st_ctime)

    def _path_state(self, kind: str, name: str) -> str:
        path = path_of(name)
        if kind in ("folder", "modules"):
            return self._listing(name, kind == "modules", ())
        if kind == "link":
            return self.places.name_of(os.path.realpath(path))
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                return "folder" if stat.S_ISDIR(status.st_mode) else "special"
            return checksum(path)[:STATE_LENGTH] if kind == "file" else f"{status.st_size} bytes"
        except PermissionError:
            return "unreadable"
        except OSError:
            return ABSENT

    def _listing(self, name: str, modules_only: bool, written: Collection[str]) -> str:
        folder = path_of(name)
        try:
            entries = [each for each in folder.iterdir() if each.name not in UNLISTED]
        except OSError:
            return ABSENT
        left_out = {path_of(each).absolute() for each in written} | {cache_folder()}
        left_out |= {Path(each).absolute() for each in UNLISTED_IN_PROJECT}
        entries = [each for each in entries if each.absolute() not in left_out]
        if modules_only:
            entries = [each for each in entries if _is_module(each)]
        return digest(sorted(each.name for each in entries))


def _is_module(path: Path) -> bool:
    return path.name.endswith(MODULE_SUFFIXES) or os.path.exists(path / "__init__.py")  # noqa: PTH110
