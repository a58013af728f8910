"""SimPoint's two files, which gem5, Sniper and PinPoints read."""

from collections.abc import Sequence
from pathlib import Path

from perfatlas.core.files import write_text
from perfatlas.locality.engine.results import Slice


def write_simpoints(stem: Path, slices: Sequence[Slice]) -> None:
    """STEM.simpoints has each slice's interval, from 0, and STEM.weights its weight; then the slice's number."""
    columns = {
        "simpoints": [part.start_instruction // max(part.instructions, 1) for part in slices],
        "weights": [f"{part.weight:.9f}" for part in slices],
    }
    for suffix, values in columns.items():
        lines = (f"{value} {number}\n" for number, value in enumerate(values))
        write_text(stem.with_name(f"{stem.name}.{suffix}"), "".join(lines))
