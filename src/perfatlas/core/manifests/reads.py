"""Holds what a run was seen to use, as a tracer or another observer reports it."""

from dataclasses import dataclass, field, fields


@dataclass
class Reads:
    """Collects the files, folders and variables that the processes of one run used.

    Paths are absolute. Their links are not resolved, so that pointing a link elsewhere counts as a change.
    """

    files: set[str] = field(default_factory=set)
    """Opened with the right to read, or run."""
    programs: set[str] = field(default_factory=set)
    """Run. These are among `files` too."""
    probed: set[str] = field(default_factory=set)
    """Looked up without being opened, or looked for in vain."""
    listed: set[str] = field(default_factory=set)
    """Folders whose entries were read."""
    searched: set[str] = field(default_factory=set)
    """Folders that Python listed only to find modules in them."""
    written: set[str] = field(default_factory=set)
    """Opened with the right to write, created, renamed from or to, or removed."""
    variables: set[str] = field(default_factory=set)
    """Environment variables that were asked for by name, whether or not they were set."""

    def update(self, other: "Reads") -> None:
        """Add all that `other` holds."""
        for each in fields(self):
            getattr(self, each.name).update(getattr(other, each.name))
