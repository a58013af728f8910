from typing import Any

_Buffer = Any

HAS_AVX2: bool
MAX_KEYS: int
MAX_ACCESS_BYTES: int
MIN_BYTES_PER_ACCESS: int
TEXT_PADDING: int
SYNTAX_PIN: int
SYNTAX_PIN_SIZED: int
SYNTAX_LACKEY: int
SYNTAX_DINERO: int
SYNTAX_DINERO_COMMENTED: int
SYNTAX_MEMTRACE: int

class Engine:
    """Reuse distances at one line size. Raises MemoryError, or OverflowError past MAX_KEYS."""

    def __init__(self, line_bits: int, free_pages: int, avx2: bool) -> None: ...
    def add_cache(self, sets: int, ways: int) -> None:
        """Also simulate this cache. Caches come in order of their number of sets."""
    def feed(self, addresses: _Buffer, sizes: _Buffer | None = None, /) -> None:
        """Count accesses, given as 64-bit addresses and 32-bit sizes."""
    def feed_packed(self, records: _Buffer, /) -> None: ...
    def distances(self, keys: _Buffer, distances: _Buffer, /) -> None:
        """Write each key's distance instead of counting it."""
    def close(self) -> tuple[int, int, tuple[int, ...]]:
        """The number of distinct keys, the number of distances that occurred, and each cache's misses."""
    def drain(self, distances: _Buffer, counts: _Buffer, /) -> None:
        """After `close`, write the histogram."""

def parse_text(
    syntax: int, text: _Buffer, length: int, addresses: _Buffer, sizes: _Buffer, /
) -> tuple[int, int, int, int, int, int]:
    """Parse the lines of `text[:length]` up to the first garbled one, into a `formats.text._Parsed`."""
