"""Turns what a run was seen to use into a manifest, unless some of that changed while it ran."""

import os
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from perfatlas.core.errors import Fault
from perfatlas.core.folders import STATE
from perfatlas.core.manifests.manifest import Manifest, Present, Survey, this_host
from perfatlas.core.manifests.places import Places, is_below, normalised, source_of
from perfatlas.core.manifests.reads import Reads
from perfatlas.core.manifests.variables import (
    OF_THE_SESSION,
    mentioned_variables,
    script_text,
    variable_states,
)


def _file_system_time() -> int:
    """Return the time that a file changed now would get. A file server's clock may differ from ours."""
    with tempfile.TemporaryFile(dir=STATE if STATE.is_dir() else None) as file:
        return os.fstat(file.fileno()).st_ctime_ns


def _next_tick() -> int:
    """Wait until the file system's clock moves on, so that all earlier changes have an earlier time."""
    before = _file_system_time()
    while (now := _file_system_time()) == before:
        time.sleep(0.002)
    return now


class Recording:
    """Starts just before a run. The run's observer fills `reads`, and `finish` gives the manifest.

    `written_paths` are as for `Places`.
    """

    def __init__(self, written_paths: Iterable[str | Path] = ()) -> None:
        self.reads = Reads()
        self._places = Places(written_paths)
        self._started = self._ended = _next_tick()

    def add_files(self, files: Iterable[str | Path]) -> None:
        """Count files as read, whether or not the observer sees that."""
        self.reads.files.update(str(Path(file).absolute()) for file in files)

    def finish(
        self,
        environment: Mapping[str, str],
        *,
        states: Mapping[str, str] | None = None,
        command: Iterable[str] = (),
        fixed: Collection[str] = (),
    ) -> Manifest:
        """Note the present state of all that was read. Raise `Fault` if the run may have seen another.

        `environment` is the run's, and `states` are those of the user's variables if they differ from it.
        `command` is searched for variables. Those in `fixed` are set by the config, and need no entry.
        """
        survey, present = Survey(self._places), Present(environment)
        written = set(map(normalised, self.reads.written))
        user: dict[str, str] = {}
        system: dict[str, str] = {}
        entries = list(self._entries())
        listed = {path for kind, path in entries if kind in ("folder", "modules")}
        self._ended = _file_system_time()
        own = [path for path in written if str(Path(path).parent) in listed and self._was_changed(path)]
        own_names = sorted(map(self._places.name_of, own))
        for kind, path in entries:
            name, real = self._places.name_of(path), os.path.realpath(path)
            if not survey.is_installed(path):
                # The state is taken before the check, so that no change can fall between the two.
                state = survey.state(f"{kind}:{name}", present, own_names)
                if self._is_input(kind, path, written):
                    user[f"{kind}:{name}"] = state
            elif kind == "file" and Path(path).is_file() and not self._is_own_output(path, written):
                if not self._places.is_system(path):
                    user[f"link:{name}"] = self._places.name_of(real)
                system[f"file:{name}"] = survey.state(f"file:{name}", present)
        for program in self.reads.programs:
            name = Path(program).name
            if survey.program(name, present) == program and not self._places.is_ignored(program):
                user[f"program:{name}"] = survey.state(f"program:{name}", present)
                if survey.is_installed(program):
                    system[f"program:{name}"] = self._places.name_of(os.path.realpath(program))
        states = variable_states(environment) if states is None else states
        for name in self._variables(command, survey) - set(fixed):
            user[f"variable:{name}"] = states.get(name, "")
        return Manifest(user, system, own_names, time.time(), this_host())

    def _entries(self) -> Iterator[tuple[str, str]]:
        """Yield the kind and the path of each entry that may count."""
        reads = self.reads
        files = {source_of(normalised(path)) for path in reads.files}
        files -= {path for path in files if Path(path).is_dir()}
        listed = set(map(normalised, reads.listed))
        probed = set(map(normalised, reads.probed)) - files
        kinds = {
            "file": files,
            # Resolving any path in the project looks up each folder above it.
            "lookup": {path for path in probed if not is_below(self._places.project, path)},
            "folder": listed - self._places.temporary_folders,
            "modules": set(map(normalised, reads.searched)) - listed - self._places.temporary_folders,
        }
        for kind, paths in kinds.items():
            yield from ((kind, path) for path in sorted(paths) if not self._places.is_ignored(path))

    def _was_changed(self, path: str) -> bool:
        """Say whether a file has changed or gone since the run began."""
        try:
            times = (Path(path).stat().st_ctime_ns, Path(path).lstat().st_ctime_ns)
        except OSError:
            return True
        if max(times) > self._ended:  # or it lies on a server whose clock is ahead, which says nothing
            self._ended = _file_system_time()
        return any(self._started <= each <= self._ended for each in times)

    def _is_own_output(self, path: str, written: Collection[str]) -> bool:
        """Say whether the run changed a file. Fortran and SQLite open for writing what they only read."""
        is_writable = path in written or any(str(folder) in written for folder in Path(path).parents)
        return is_writable and self._was_changed(path)

    def _is_input(self, kind: str, path: str, written: Collection[str]) -> bool:
        """Say whether one of the user's entries counts. Raise `Fault` if another process changed it."""
        if self._is_own_output(path, written):
            return False
        exists, is_folder = os.path.lexists(path), os.path.isdir(path)  # noqa: PTH112
        if self._places.is_temporary(path) and (is_folder if kind == "lookup" else not exists):
            return False  # such as a launcher's, which last only as long as it runs
        if kind == "modules" or (kind == "lookup" and (is_folder or not os.path.exists(path))):  # noqa: PTH110
            return True
        if kind == "folder" and any(str(Path(each).parent) == path for each in written):
            return True
        if self._was_changed(path):
            raise Fault(f"{self._places.name_of(path)} changed while it was in use.")
        return True

    def _variables(self, command: Iterable[str], survey: Survey) -> set[str]:
        files = {source_of(path) for path in self.reads.files}
        scripts = (script_text(Path(path)) for path in files if not survey.is_installed(path))
        names = self.reads.variables | mentioned_variables([*command, *scripts])
        return {name for name in names if not OF_THE_SESSION.fullmatch(name)}
