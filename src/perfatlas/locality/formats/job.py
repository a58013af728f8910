"""The workflow's job for a trace file."""

from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.locality.formats.reader import profile_file
from perfatlas.locality.profile import CACHE_LINE_SIZE, Profile
from perfatlas.locality.profile_store import write_profile


def profile_trace(output: Path, trace: str, line_size: int = CACHE_LINE_SIZE) -> None:
    """A trace that is refused is an outcome: it leaves a failed profile with the place and the cause."""
    try:
        profile = profile_file(Path(trace), line_size)
    except InputError as error:
        profile = Profile.failed(str(error))
    write_profile(output, profile)
