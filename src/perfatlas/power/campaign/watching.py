"""Records what a board run rests on beside its path: libraries, imported modules and the meter's script.

Nothing may watch a run whose power is measured, so all that its command could read is taken in.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from perfatlas.core.manifests.manifest import Manifest, merged
from perfatlas.core.manifests.reachable import reachable
from perfatlas.core.manifests.recording import Recording
from perfatlas.power.campaign.settings import BoardSettings
from perfatlas.workloads.build import ensure_built
from perfatlas.workloads.identity import without_outputs
from perfatlas.workloads.launch import Launch, launch
from perfatlas.workloads.workload import Workload


class RunRecording:
    """Starts before a run on `board`. What lies on a remote board itself is not seen."""

    def __init__(self, board: BoardSettings, workload: Workload) -> None:
        self._workload = workload
        folder = workload.working_folder()
        self._recording = Recording([folder, *(folder / word for word in workload.words)])
        self._environment: Mapping[str, str] = os.environ
        self._build = Manifest()
        self._command = [board.meter.command or ""] if board.has_local_meter_command else []
        if self._command:
            self._recording.reads.update(reachable(self._command, Path(), os.environ))

    def launch_here(self, threads: int) -> Launch:
        """Build the workload for this machine, and take in what it could read."""
        build = ensure_built(self._workload) if self._workload.sources else None
        self._build = build.manifest if build else Manifest()
        start = launch(self._workload, threads, build)
        if threads:  # the idle run's program makes no difference
            self._environment = start.environment
            self._command += self._workload.words
            words = without_outputs([*start.launcher, *start.argv])
            self._recording.reads.update(reachable(words, start.folder, start.environment))
        return start

    def finish(self, states: Mapping[str, str] | None) -> Manifest:
        fixed = self._workload.variables()
        manifest = self._recording.finish(
            self._environment, states=states, command=self._command, fixed=fixed
        )
        return merged([self._build, manifest])
