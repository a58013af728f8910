"""A matrix file's content, and which member of an archive holds it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from perfatlas.core.errors import InputError
from perfatlas.core.reading.compression import unpacked
from perfatlas.core.reading.streams import ByteStream, open_stream
from perfatlas.solver.matrices.names import matrix_stem

MAX_BYTES = 4 << 30
ZIP_MARK = b"PK\x03\x04"


@dataclass(frozen=True)
class Content:
    data: bytes
    name: str
    """Of the file or member, without folders."""
    place: str
    """How messages name it."""

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.place}{f', line {line}' if line else ''}: {cause}")


def _pick(companion: str, archive: ByteStream, members: list[str]) -> list[str] | None:
    """The member that holds the matrix, or its `companion`: the collection has NAME_b.mtx beside NAME.mtx."""
    if all(name.endswith(".npy") for name in members) and not archive.name.lower().count(".t"):
        return None  # NumPy's .npz is a format of its own
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise archive.error("this is a workbook. Save it as CSV or Matrix Market.")
    stems = {name: stem for name in members if (stem := matrix_stem(PurePosixPath(name).name))}
    if not stems:
        raise archive.error("no member of this archive is named like a matrix file (.mtx, .rb, .mat, ...).")
    shortest = min(stems.values(), key=len)
    for chosen in (
        [name for name, stem in stems.items() if stem == PurePosixPath(name).parent.name],
        [name for name, stem in stems.items() if stem == matrix_stem(archive.name)],
        [name for name, stem in stems.items() if stem == shortest or not stem.startswith(f"{shortest}_")],
    ):
        if len(chosen) == 1:
            wanted = stems[chosen[0]] + companion
            return [next((name for name in (*chosen, *stems) if stems[name] == wanted), chosen[0])]
    listed = ", ".join(sorted(stems)[:10])
    raise archive.error(f"this archive holds several matrices ({listed}). Unpack the one that you mean.")


def unpack(path: Path, companion: str = "") -> Content:
    """The file's content, out of any compression and archive."""
    stream = unpacked(open_stream(path), partial(_pick, companion))
    data = stream.whole(MAX_BYTES)
    if not data or data.isspace():
        raise stream.error("the file is empty.")
    return Content(data, stream.name, stream.place)
