"""Measure how well ten slices stand for a whole run.

    python benchmarks/tracing_parts.py [--also COMMAND]... [--only NAME]...

Each slice is simulated alone, in caches that are empty at the start of its warm-up. Beside ours stand ten
evenly spaced slices and several draws of ten random ones, with the same length and warm-up. Last come
ours from the files that `--slices` writes, whose warm-ups are the lines last used. Errors are
relative to the whole run's miss ratio. The unseen caches have shapes that play no part in picking slices.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tracing_programs import add_arguments, commands, print_table, traced

from perfatlas.locality.engine.collectors.chunk import Chunk
from perfatlas.locality.engine.collectors.distances import new_engine
from perfatlas.locality.engine.collectors.hierarchy import Hierarchy
from perfatlas.locality.engine.export.slices import SliceWriter
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.engine.receiver import Batch, Process, Receiver
from perfatlas.locality.engine.recorder import Recorder, chunk_of
from perfatlas.locality.engine.request import CACHES, MIB, Request, parse_levels
from perfatlas.locality.engine.results import Slice
from perfatlas.locality.formats import read_records

PROGRAMS = ["gzip", "bzip2", "xz", "sqlite3", "perl"]
SLICES = 10
RANDOM_DRAWS = 5
UNSEEN = parse_levels(["48K:12", "640K:10"])
SMALL = np.flatnonzero([cache.size_bytes <= MIB for cache in CACHES])
LARGE = np.arange(len(SMALL), len(CACHES))
GROUPS = {"to 1 MiB": SMALL, "unseen": len(CACHES) + np.arange(len(UNSEEN)), "from 2 MiB": LARGE}

Floats = NDArray[np.float64]


class Alone:
    """One slice's caches."""

    def __init__(self) -> None:
        self.engine, self.hierarchy = new_engine(64, caches=True, distances=False), Hierarchy(UNSEEN)
        self.warm = self.counts()

    def take(self, chunk: Chunk) -> None:
        chunk.feed(self.engine)
        self.hierarchy.take(chunk)

    def counts(self) -> Floats:
        accesses, misses = self.engine.counts()
        return np.array([accesses, *misses, *(level.misses for level in self.hierarchy.counts())], float)


class SliceSimulator(Receiver):
    def __init__(self, slices: list[Slice]) -> None:
        self.caches = {(part.start_instruction, part.warmup_instructions): Alone() for part in slices}
        self.length, self.instructions = slices[0].instructions, 0

    def batch(self, process: Process, batch: Batch) -> None:
        done, self.instructions = self.instructions, self.instructions + batch.instructions
        for (start, warmup), caches in self.caches.items():
            if start - warmup < self.instructions and done < start + self.length:
                chunk = chunk_of(batch)
                first, middle, last = (chunk.place_of(start + at - done) for at in (-warmup, 0, self.length))
                if first < middle:
                    caches.take(chunk.part(first, middle))
                    caches.warm = caches.counts()
                caches.take(chunk.part(middle, last))

    def miss_ratios(self, slices: list[Slice]) -> Floats:
        each = [self.caches[part.start_instruction, part.warmup_instructions] for part in slices]
        counts = np.array([part.weight for part in slices]) @ [one.counts() - one.warm for one in each]
        return counts[1:] / counts[0]


def written_miss_ratios(command: list[str], request: Request, whole: Profile) -> Floats:
    counts = np.zeros(1 + len(CACHES) + len(UNSEEN))
    with tempfile.TemporaryDirectory() as folder:
        traced(command, SliceWriter(whole, Path(folder)), request.options())
        for number, part in enumerate(whole.phases):
            caches = Alone()
            for name in [f"slice-{number}.warmup.din"] * (part.warmup_instructions > 0) + [
                f"slice-{number}.din"
            ]:
                caches.warm = caches.counts()
                with Path(folder, name).open("rb") as file:
                    for addresses, *_ in read_records(file, name):
                        caches.take(Chunk(addresses, packed=False))
            counts += part.weight * (caches.counts() - caches.warm)
    return counts[1:] / counts[0]


def slice_errors(command: list[str], request: Request, whole: Profile) -> dict[str, Floats]:
    """By way of choosing, the worst error in each of GROUPS."""
    assert whole.timeline
    length, count = whole.timeline.interval_instructions, len(whole.timeline.accesses) - 1
    warmup, generator = max(part.warmup_instructions for part in whole.phases), np.random.default_rng(0)

    def at(places: NDArray[np.int64]) -> list[Slice]:
        return [Slice(start, length, 1 / SLICES, min(warmup, start)) for start in (places * length).tolist()]

    ways = {
        "ours": [list(whole.phases)],
        "evenly spaced": [at((2 * np.arange(SLICES) + 1) * count // (2 * SLICES))],
        "random": [at(generator.choice(count, SLICES, replace=False)) for _ in range(RANDOM_DRAWS)],
    }
    simulator = SliceSimulator([part for draws in ways.values() for draw in draws for part in draw])
    traced(command, simulator, request.options())
    exact = np.array([*whole.cache_misses, *(level.misses for level in whole.levels)]) / whole.accesses
    errors = {way: np.abs([simulator.miss_ratios(draw) / exact - 1 for draw in ways[way]]) for way in ways}
    errors["written"] = np.abs([written_miss_ratios(command, request, whole) / exact - 1])
    return {
        way: np.median([found[:, group].max(axis=1) for group in GROUPS.values()], axis=1)
        for way, found in errors.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    options = parser.parse_args()
    request = Request(addresses=False, levels=UNSEEN, phases=SLICES)
    slices = []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands(options, Path(folder), PROGRAMS).items():
            whole = traced(command, Recorder(request), request.options())
            spent = sum(part.instructions + part.warmup_instructions for part in whole.phases)
            errors = slice_errors(command, request, whole)
            slices.append([name, f"{whole.instructions / 1e9:.1f}", f"{spent / whole.instructions:.1%}"])
            slices[-1] += [f"{errors[way][group]:.1%}" for group in range(len(GROUPS)) for way in errors]
            print(*slices[-1], flush=True)
    ways = [f"{group}: {way}" for group in GROUPS for way in errors]
    print_table(["program", "10⁹ instructions", "simulated", *ways], slices)


if __name__ == "__main__":
    main()
