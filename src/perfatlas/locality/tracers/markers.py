"""Markers for Python programs. Run as a program, it prints the header with those for C and C++."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# As in tools/stream.h: the tracer watches for close() on two descriptors that cannot exist.
BEGIN, END = -0x70617401, -0x70617402


@contextmanager
def region() -> Iterator[None]:
    """Mark the part of a program that `perfatlas trace --markers` counts, in all its threads.

    Regions may repeat and nest. Without a tracer they do nothing.

    >>> with region():
    ...     total = sum(range(1000))
    """
    with suppress(OSError):
        os.close(BEGIN)
    try:
        yield
    finally:
        with suppress(OSError):
            os.close(END)


if __name__ == "__main__":
    from pathlib import Path

    print((Path(__file__).with_name("tools") / "perfatlas.h").read_text(), end="")
