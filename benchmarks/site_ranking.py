"""Whether the function that is slowest natively comes first by stall cycles, and by Cachegrind's misses.

    python benchmarks/site_ranking.py [--cache SIZE:WAYS[:shared]]... 'COMMAND'...

Give each command as one argument, built with symbols. The slowest function is the one with the most samples
of `perf record -e cpu-clock:u` over all repeats. A ranking hits if its first function is that one. Both tools
simulate this machine's caches, unless --cache gives others; Cachegrind takes the first level and the last.
It is scored on three measures, of which the best over all programs counts.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from perfatlas.locality.engine.request import CACHE_LINE_SIZE, HOST, Cache, parse_levels
from perfatlas.locality.tracers.places.names import FORTRAN_MODULE

OURS = "stall cycles"
# The weights of first-level and last-level misses. The third pair is that of KCachegrind's cycle estimate.
PEER_MEASURES = {"Cachegrind L1": (1, 0), "Cachegrind LL": (0, 1), "Cachegrind 10 L1 + 100 LL": (10, 100)}
SAMPLES_PER_SECOND = 5000
CLONE_OR_VERSION = re.compile(r" \[clone .*|\.(constprop|isra|part|cold)\b.*|@.*")
PERF_ROW = re.compile(r"^ *(\d+) +\[\.\] (.+?) *$", re.MULTILINE)


@dataclass(frozen=True)
class Subject:
    command: list[str]
    statuses: list[int]
    """The exit statuses, beside 0, that mean success."""
    folder: Path
    """Where the tools may write."""

    def run_under(self, *tool: str | Path) -> None:
        output_of(*tool, *self.command, statuses=self.statuses)


def output_of(*command: str | Path, text: str = "", statuses: Collection[int] = ()) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode and done.returncode not in statuses:
        sys.exit(f"{shlex.join(map(str, command))} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def by_function(costs: Counter[str]) -> Counter[str]:
    """Add up costs by demangled name, so that a function and the compiler's clones of it are one."""
    names = output_of("c++filt", text="\n".join(costs) + "\n").splitlines() if costs else []
    merged = Counter[str]()
    for name, cost in zip(names, costs.values(), strict=True):
        merged[FORTRAN_MODULE.sub(r"\1::", CLONE_OR_VERSION.sub("", name))] += cost
    return merged


def native_samples(subject: Subject, repeats: int) -> Counter[str]:
    samples, data = Counter[str](), subject.folder / "perf.data"
    for _ in range(repeats):
        subject.run_under("perf", "record", "-N", "-e", "cpu-clock:u", f"-F{SAMPLES_PER_SECOND}", "-o", data)
        report = output_of("perf", "report", "-i", data, "--stdio", "--no-demangle", "--fields=sample,symbol")
        for count, symbol in PERF_ROW.findall(report):
            samples[symbol] += int(count)
    return by_function(samples)


def stall_cycles(subject: Subject, caches: list[str]) -> Counter[str]:
    file = subject.folder / "trace.json"
    options = ["--by=function", f"--json={file}", *(f"--cache={cache}" for cache in caches)]
    options += [f"--accept-status={status}" for status in subject.statuses]
    subject.run_under(sys.executable, "-m", "perfatlas", "trace", *options, "--")
    cycles = Counter[str]()
    for site in json.loads(file.read_text())["sites"]:
        cycles[site["name"]] += site["stall_cycles"]
    return by_function(cycles)


def peer_misses(subject: Subject, levels: tuple[Cache, ...]) -> dict[str, Counter[str]]:
    """Give each of PEER_MEASURES by function."""
    first, last = (f"{level.size_bytes},{level.ways},{CACHE_LINE_SIZE}" for level in (levels[0], levels[-1]))
    options = ["--cache-sim=yes", "--demangle=no", f"--D1={first}", f"--LL={last}"]
    file = subject.folder / "cachegrind.out"
    subject.run_under("valgrind", "--tool=cachegrind", *options, f"--cachegrind-out-file={file}")
    measures = {measure: Counter[str]() for measure in PEER_MEASURES}
    events, function = [], ""
    for line in file.read_text(errors="replace").splitlines():
        if line.startswith("events:"):
            events = line.split()[1:]
        elif line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif line[:1].isdigit():
            counts = Counter(dict(zip(events, map(int, line.split()[1:]), strict=False)))
            for measure, (of_first, of_last) in PEER_MEASURES.items():
                measures[measure][function] += of_first * (counts["D1mr"] + counts["D1mw"])
                measures[measure][function] += of_last * (counts["DLmr"] + counts["DLmw"])
    return {measure: by_function(costs) for measure, costs in measures.items()}


def first_of(costs: Counter[str]) -> str:
    return max(costs, key=costs.__getitem__)


def described(function: str, native: Counter[str]) -> str:
    """Give a function's short name, with its share of the native time."""
    name = re.sub(r"[(<].*", "", function).split()[-1]
    return f"`{name}` {native[function] / native.total():.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commands", nargs="+", metavar="COMMAND")
    parser.add_argument("--cache", action="append", metavar="SIZE:WAYS[:shared]")
    parser.add_argument("--repeats", type=int, default=5, help="native runs of each command")
    parser.add_argument("--accept-status", type=int, action="append", default=[], metavar="N")
    options = parser.parse_args()
    caches, columns = options.cache or [HOST], [OURS, *PEER_MEASURES]
    levels, hits = parse_levels(caches), Counter[str]()
    print(", ".join(map(str, levels)), end="\n\n")
    print("| program | slowest natively |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 2) + "|")
    for command in map(shlex.split, options.commands):
        with tempfile.TemporaryDirectory() as name:
            subject = Subject(command, options.accept_status, Path(name))
            native = native_samples(subject, options.repeats)
            rankings = {OURS: stall_cycles(subject, caches), **peer_misses(subject, levels)}
        slowest, firsts = first_of(native), {column: first_of(rankings[column]) for column in columns}
        if strangers := [column for column in columns if slowest not in rankings[column]]:
            print(f"No function is named {slowest} under: {', '.join(strangers)}", file=sys.stderr)
        hits.update(column for column in columns if firsts[column] == slowest)
        cells = ["hit" if first == slowest else described(first, native) for first in firsts.values()]
        program = shlex.join([Path(command[0]).name, *command[1:]])
        print(f"| `{program}` | {described(slowest, native)} |", " | ".join(cells), "|", flush=True)
    print(f"| hits of {len(options.commands)} | |", " | ".join(str(hits[column]) for column in columns), "|")


if __name__ == "__main__":
    main()
