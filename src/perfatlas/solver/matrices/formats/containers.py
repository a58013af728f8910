"""Compressed files and archives. They are opened in memory, so no member's path ever reaches the disk."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from perfatlas.core.errors import InputError
from perfatlas.core.reading.text import read_bytes
from perfatlas.solver.matrices.names import matrix_stem

MAX_BYTES = 4 << 30
MAX_LAYERS = 4
CHUNK_BYTES = 1 << 20
# Zstandard expands its input up to 32,000 times in one call, so it is fed little at a time.
ZSTD_INPUT_BYTES = 1 << 12
ZIP_MARK = b"PK\x03\x04"
TAR_MARK, TAR_MARK_OFFSET = b"ustar", 257
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, OverflowError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Content:
    data: bytes
    name: str
    """Of the file or member, without folders."""
    place: str
    """How messages name it."""

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.place}{f', line {line}' if line else ''}: {cause}")

    def check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise self.error(f"unpacked, it is larger than the limit of {MAX_BYTES >> 30} GiB.")


def _chunks(open_stream: Callable[[io.BytesIO], Any], data: bytes) -> Iterator[bytes]:
    with open_stream(io.BytesIO(data)) as stream:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def _zstd_chunks(data: bytes) -> Iterator[bytes]:
    import zstandard

    source, frame, rest = io.BytesIO(data), zstandard.ZstdDecompressor().decompressobj(), b""
    while piece := rest or source.read(ZSTD_INPUT_BYTES):
        if frame.eof:
            frame = zstandard.ZstdDecompressor().decompressobj()
        try:
            yield frame.decompress(piece)
        except zstandard.ZstdError as error:
            raise ValueError(error) from None
        rest = frame.unused_data
    if not frame.eof:
        raise EOFError("it ends inside a frame")


DECOMPRESSORS: dict[bytes, Callable[[bytes], Iterator[bytes]]] = {
    b"\x1f\x8b": partial(_chunks, gzip.open),
    b"BZh": partial(_chunks, bz2.open),
    b"\xfd7zXZ\0": partial(_chunks, lzma.open),
    b"\x28\xb5\x2f\xfd": _zstd_chunks,
}


def _decompressed(content: Content, chunks: Iterator[bytes]) -> Content:
    whole = io.BytesIO()
    for chunk in chunks:
        if not whole.tell() and len(chunk) >= CHUNK_BYTES and not chunk.strip(b"\0"):
            raise content.error("it unpacks to zero bytes, not to a matrix.")
        content.check_size(whole.tell() + len(chunk))
        whole.write(chunk)
    return Content(whole.getvalue(), content.name, content.place)


def _pick(archive: Content, members: Mapping[str, Any], companion: str) -> str:
    """The member that holds the matrix, or its `companion`: the collection has NAME_b.mtx beside NAME.mtx."""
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
            return next((name for name in (*chosen, *stems) if stems[name] == wanted), chosen[0])
    listed = ", ".join(sorted(stems)[:10])
    raise archive.error(f"this archive holds several matrices ({listed}). Unpack the one that you mean.")


def _member(archive: Content, name: str, data: bytes) -> Content:
    return Content(data, PurePosixPath(name).name, f"{archive.place} ({name})")


def _from_tar(archive: Content, companion: str) -> Content:
    with tarfile.open(fileobj=io.BytesIO(archive.data), mode="r:") as tar:
        members = {member.name: member for member in tar if member.isfile()}
        name = _pick(archive, members, companion)
        archive.check_size(members[name].size)
        stream = tar.extractfile(members[name])
        assert stream is not None
        return _member(archive, name, stream.read())


def _from_zip(archive: Content, companion: str) -> Content | None:
    with zipfile.ZipFile(io.BytesIO(archive.data)) as opened:
        members = {
            member.filename: member for member in opened.infolist() if member.filename[-1:] not in ("", "/")
        }
        archive.check_size(sum(member.file_size for member in members.values()))
        if all(name.endswith(".npy") for name in members):
            return None  # NumPy's .npz is a format of its own
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise archive.error("this is a workbook. Save it as CSV or Matrix Market.")
        name = _pick(archive, members, companion)
        return _member(archive, name, opened.read(name))


def _inside(content: Content, companion: str) -> Content | None:
    for mark, decompress in DECOMPRESSORS.items():
        if content.data.startswith(mark):
            return _decompressed(content, decompress(content.data))
    if content.data.startswith(ZIP_MARK):
        return _from_zip(content, companion)
    if content.data.startswith(TAR_MARK, TAR_MARK_OFFSET):
        return _from_tar(content, companion)
    return None


def unpack(path: Path, companion: str = "") -> Content:
    """The file's content, out of any compression and archive."""
    content = Content(read_bytes(path, MAX_BYTES), path.name, str(path))
    for _ in range(MAX_LAYERS + 1):
        try:
            inner = _inside(content, companion)
        except InputError:
            raise
        except (*DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
            raise content.error(f"cannot be unpacked: it is damaged or cut short ({error}).") from None
        if inner is None:
            if not content.data or content.data.isspace():
                raise content.error("the file is empty.")
            return content
        content = inner
    raise content.error(f"packed more than {MAX_LAYERS} times over.")
