"""From a trace file or stream to its accesses and its profile."""

import math
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from perfatlas.core.reading.compression import unpacked
from perfatlas.core.reading.streams import BLOCK_BYTES, ByteStream, Readable, blocks_of
from perfatlas.locality.engine.profile import CACHE_LINE_SIZE, Profile
from perfatlas.locality.engine.profiler import Profiler
from perfatlas.locality.formats import text
from perfatlas.locality.formats.source import Accesses, Reading, TraceFormat
from perfatlas.locality.formats.table import FORMATS

CHUNK = re.compile(r"(?:.*/)?chunk\.(\d{1,18})")


def read_records(stream: Readable, name: str) -> Iterator[Accesses]:
    """The data accesses of a trace, in batches. Bad input raises InputError, possibly after some batches."""
    return _accesses(Reading(ByteStream(blocks_of(stream), name)))


def profile_file(path: Path, line_size: int = CACHE_LINE_SIZE) -> Profile:
    with Path(path).open("rb") as stream:
        return profile_stream(stream, str(path), line_size)


def profile_stream(
    stream: Readable,
    name: str,
    line_size: int = CACHE_LINE_SIZE,
    progress: Callable[[int], None] | None = None,
) -> Profile:
    """Profile a trace. `progress` is told the number of accesses so far."""
    reading, profiler = Reading(ByteStream(blocks_of(stream), name)), Profiler(line_size)
    # The engine works on one batch while the next is unpacked and parsed.
    with ThreadPoolExecutor(1) as worker:
        feeding: Future[None] = worker.submit(lambda: None)
        for batch in _accesses(reading):
            feeding.result()
            if progress:
                progress(profiler.accesses)
            feeding = worker.submit(profiler.feed, *batch)
        feeding.result()
    notes = {"format": reading.format, "skipped_lines": reading.skipped_lines, "warnings": reading.warnings}
    return profiler.finish(details=notes)


def _accesses(reading: Reading) -> Iterator[Accesses]:
    reading.stream = unpacked(reading.stream, _members)
    kind, found = _detect(reading), False
    reading.format = kind.name
    for batch in kind.read(reading):
        found |= len(batch[0]) > 0
        yield batch
    if not found:
        raise reading.error(
            f"this {reading.format} trace holds no data accesses (reads or writes), so it has no profile"
        )


def _members(archive: ByteStream, files: list[str]) -> list[str]:
    """The chunks of a drmemtrace file in order, or an archive's one file."""
    chunks = {int(found[1]): file for file in files if (found := CHUNK.fullmatch(file))}
    if not chunks and len(files) <= 1:
        return files
    if len(chunks) != len(files):
        raise archive.error(f"the archive holds {len(files)} files. Unpack it, and give one trace.")
    for number in range(len(chunks)):
        if number not in chunks:
            raise archive.error("it is missing from the zip file", f"member 'chunk.{number:04}'")
    return [chunks[number] for number in range(len(chunks))]


def _detect(reading: Reading) -> TraceFormat:
    """The format that fits best. A Pin build may print much of its own before the first record."""
    stream = reading.stream
    if binary := next((kind for kind in FORMATS if kind.fit(stream.peek(1024)) == math.inf), None):
        return binary
    reading.stream = ByteStream(text.as_plain_text(stream), stream.place)
    for size, least in ((text.SAMPLE_BYTES, 0.5), (BLOCK_BYTES, 0)):
        head = reading.stream.peek(size)
        if max(fits := [kind.fit(head) for kind in FORMATS]) > least:
            return FORMATS[fits.index(max(fits))]
    if not head.strip():
        raise reading.error("the trace is empty")
    names = ", ".join(dict.fromkeys(kind.name for kind in FORMATS))
    raise reading.error(f"{text.shown(head)} does not begin a trace in a known format ({names})", "line 1")
