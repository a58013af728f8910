"""From a trace file or stream to its accesses and its profile."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from perfatlas.core.reading.compression import unpacked
from perfatlas.locality.engine.profile import CACHE_LINE_SIZE, Profile
from perfatlas.locality.engine.profiler import Profiler
from perfatlas.locality.formats import binary, text
from perfatlas.locality.formats.source import BLOCK_BYTES, Accesses, Readable, Reading, blocks_of, peek

BINARY_FORMATS = (
    (binary.is_drmemtrace, binary.read_drmemtrace),
    (binary.is_champsim, binary.read_champsim),
)
FORMAT_NAMES = "pinatrace, Lackey, Dinero, DynamoRIO memtrace, drmemtrace or ChampSim"


def read_records(stream: Readable, name: str) -> Iterator[Accesses]:
    """The data accesses of a trace, in batches. Bad input raises InputError, possibly after some batches."""
    return _accesses(stream, Reading(name))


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
    reading, profiler = Reading(name), Profiler(line_size)
    # The engine works on one batch while the next is unpacked and parsed.
    with ThreadPoolExecutor(1) as worker:
        feeding: Future[None] = worker.submit(lambda: None)
        for batch in _accesses(stream, reading):
            feeding.result()
            if progress:
                progress(profiler.accesses)
            feeding = worker.submit(profiler.feed, *batch)
        feeding.result()
    notes = {"format": reading.format, "skipped_lines": reading.skipped_lines, "warnings": reading.warnings}
    return profiler.finish(details=notes)


def _accesses(stream: Readable, reading: Reading) -> Iterator[Accesses]:
    found = False
    for batch in _batches(stream, reading):
        found |= len(batch[0]) > 0
        yield batch
    if not found:
        raise reading.error(
            f"this {reading.format} trace holds no data accesses (reads or writes), so it has no profile"
        )


def _batches(stream: Readable, reading: Reading) -> Iterator[Accesses]:
    head, blocks = peek(unpacked(blocks_of(stream), reading), BLOCK_BYTES)
    for matches, read in BINARY_FORMATS:
        if matches(head):
            return read(blocks, reading)
    head, blocks = peek(text.as_plain_text(blocks), BLOCK_BYTES)
    if kind := text.detect(head):
        return text.read_text(blocks, kind, head, reading)
    if not head.strip():
        raise reading.error("the trace is empty")
    raise reading.error(f"{text.shown(head)} does not begin a {FORMAT_NAMES} trace", "line 1")
