"""Unpacking as a stream. Every packed byte must belong to a whole stream, so that nothing is lost quietly."""

import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import zstandard

from perfatlas.core.folders import scratch_folder
from perfatlas.locality.formats.source import BLOCK_BYTES, Blocks, Reading, blocks_of, peek

# Packed bytes go in a few at a time, which bounds what comes out at once: zstd can expand 32,768-fold.
PIECE_BYTES = 1 << 12
MAX_WINDOW_BYTES = 1 << 31
MAX_LAYERS = 3
MAGIC_BYTES = 262
GZIP_WINDOW_BITS = 31
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
ZIP_CHUNK = re.compile(r"(?:.*/)?chunk\.(\d{1,18})")
# What zipfile raises for a damaged, encrypted or exotic archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError, ValueError)


@dataclass(frozen=True)
class Codec:
    name: str
    magic: bytes
    """A pattern for the first bytes."""
    decompressor: Callable[[], Any]


CODECS = (
    Codec("gzip", rb"\x1f\x8b\x08", lambda: zlib.decompressobj(GZIP_WINDOW_BITS)),
    Codec("xz", rb"\xfd7zXZ\x00", lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=MAX_WINDOW_BYTES)),
    Codec(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda: zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES).decompressobj(),
    ),
)
UNSUPPORTED = {
    "bzip2": rb"BZh\d1AY",
    "lz4": rb"\x04\x22\x4d\x18",
    "snappy": rb"\xff\x06\x00\x00sNaPpY",
    "7z": rb"7z\xbc\xaf",
    "tar": rb"(?s).{257}ustar",
}


def unpacked(blocks: Blocks, reading: Reading) -> Blocks:
    for _ in range(MAX_LAYERS + 1):
        head, blocks = peek(blocks, MAGIC_BYTES)
        if codec := next((codec for codec in CODECS if re.match(codec.magic, head)), None):
            blocks = _decompressed(blocks, codec, reading)
        elif head.startswith(ZIP_MAGIC):
            blocks = _unzipped(blocks, reading)
        elif kind := next((kind for kind, magic in UNSUPPORTED.items() if re.match(magic, head)), None):
            raise reading.error(f"this is {kind} data. Unpack it first; gzip, xz, zstd and zip can stay.")
        else:
            return blocks
    raise reading.error(f"it is packed more than {MAX_LAYERS} times over. Unpack it first.")


def _decompressed(blocks: Blocks, codec: Codec, reading: Reading) -> Blocks:
    """Streams may follow one another, with zeros between them."""
    stream, taken, ready = None, 0, bytearray()
    pieces = (block[at : at + PIECE_BYTES] for block in blocks for at in range(0, len(block), PIECE_BYTES))
    for piece in pieces:
        taken += len(piece)
        while piece := piece if stream else piece.lstrip(b"\0"):
            stream = stream or codec.decompressor()
            try:
                ready += stream.decompress(piece)
            except (zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
                cause = f"the {codec.name} data is damaged ({error})"
                raise reading.error(cause, f"before byte {taken:,}") from None
            piece, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
        if len(ready) >= BLOCK_BYTES:
            yield from (bytes(ready[at : at + BLOCK_BYTES]) for at in range(0, len(ready), BLOCK_BYTES))
            ready.clear()
    if stream:
        raise reading.error(f"the {codec.name} data ends early, so the file is truncated", f"byte {taken:,}")
    yield bytes(ready)


def _unzipped(blocks: Blocks, reading: Reading) -> Blocks:
    """A zip file's index is at its end, so a stream is first copied to where it can be read in any order."""
    with tempfile.TemporaryFile(dir=scratch_folder()) as copy:
        copy.writelines(blocks)
        place = f"byte {copy.tell():,}"
        try:
            archive = zipfile.ZipFile(copy)
        except ZIP_ERRORS as error:
            raise reading.error(f"the zip file is truncated or damaged ({error})", place) from None
        for member in _members(archive, reading):
            try:
                with archive.open(member) as stream:
                    yield from blocks_of(stream)
            except ZIP_ERRORS as error:
                cause = f"the zip file is damaged or cannot be unpacked ({error})"
                raise reading.error(cause, f"member {member.filename!r}") from None


def _members(archive: zipfile.ZipFile, reading: Reading) -> list[zipfile.ZipInfo]:
    """The chunks of a drmemtrace file in order, or an archive's one file."""
    files = [file for file in archive.infolist() if not re.fullmatch(r"__MACOSX/.*|.*/", file.filename)]
    chunks = {int(found[1]): file for file in files if (found := ZIP_CHUNK.fullmatch(file.filename))}
    if not chunks and len(files) <= 1:
        return files
    if len(chunks) != len(files):
        raise reading.error(f"the zip file holds {len(files)} files. Unpack it, and give one trace.")
    for number in range(len(chunks)):
        if number not in chunks:
            raise reading.error("it is missing from the zip file", f"member 'chunk.{number:04}'")
    return [chunks[number] for number in range(len(chunks))]
