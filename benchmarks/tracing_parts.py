"""How well a part of a run stands for all of it: ten slices, and a sample of 5%.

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
from tracing_programs import add_arguments, commands, traced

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

SLICES = 10
SHARE = 0.05
RANDOM_DRAWS = 5
SAMPLE_SEEDS = 2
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


def sample_rows(command: list[str], whole: Profile) -> Floats:
    """For each seed and cache: the error, whether the interval covers, and its width; all relative."""
    exact, rows = whole.cache_miss_ratios(), []
    for seed in range(SAMPLE_SEEDS):
        request = Request(addresses=False, sample=SHARE, seed=seed)
        found = traced(command, Recorder(request), request.options()).estimates
        ratio, low, high = np.array([(one.miss_ratio, one.low, one.high) for one in found]).T
        rows.append([abs(ratio / exact - 1), (low <= exact) & (exact <= high), (high - low) / exact])
    return np.array(rows).transpose(1, 0, 2)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    options = parser.parse_args()
    request = Request(addresses=False, levels=UNSEEN, phases=SLICES)
    slices, samples, every_sample = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands(options, Path(folder)).items():
            whole = traced(command, Recorder(request), request.options())
            spent = sum(part.instructions + part.warmup_instructions for part in whole.phases)
            errors = slice_errors(command, request, whole)
            slices.append([name, f"{whole.instructions / 1e9:.1f}", f"{spent / whole.instructions:.1%}"])
            slices[-1] += [f"{errors[way][group]:.1%}" for group in range(len(GROUPS)) for way in errors]
            every_sample.append(rows := sample_rows(command, whole))
            error, covers, width = rows
            samples.append([name, f"{whole.cache_miss_ratios()[SMALL[-1]]:.3%}"])
            samples[-1] += [f"{np.median(error[:, SMALL]):.1%}", f"{error[:, SMALL].max():.0%}"]
            samples[-1] += [f"{np.mean(error[:, SMALL] <= 0.1):.0%}", f"{covers.mean():.0%}"]
            samples[-1] += [f"{np.median(width[:, group]):.0%}" for group in (SMALL, LARGE)]
            print(*slices[-1], "/", *samples[-1][1:], flush=True)
    ways = [f"{group}: {way}" for group in GROUPS for way in errors]
    print_table(["program", "10⁹ instructions", "simulated", *ways], slices)
    errors_to = ["median error to 1 MiB", "worst", "within a tenth"]
    print_table(
        ["program", "miss ratio at 1 MiB", *errors_to, "covered", "width to 1 MiB", "from 2 MiB"], samples
    )
    error, covers, _ = np.concatenate(every_sample, axis=1)
    close = np.mean(error[:, SMALL] <= 0.1)
    print(f"\nIn all, {close:.0%} are within a tenth, and {covers.mean():.0%} covered.")


if __name__ == "__main__":
    main()
