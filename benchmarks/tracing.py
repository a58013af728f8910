"""Accesses per second of tracing with distances, beside Valgrind's Lackey alone, on the same programs.

    python benchmarks/tracing.py [--seconds S] [-- COMMAND...]

Lackey would need hours for a whole run, so it gets the first S seconds, writing its text to a file in
memory. Its start-up is left out of its time, and ours is counted in. All times are wall-clock times.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from perfatlas.locality.engine.profiler import Profiler
from perfatlas.locality.tracers.conditions import traced_environment
from perfatlas.locality.tracers.profiling import ensure_tracer, trace_program
from perfatlas.locality.tracers.supervisor import Program

LINES = 80_000
PYTHON_WORK = "d = {}\nfor i in range(250_000): d[i * 7919 % 100_003] = str(i)"
LACKEY_WARM_UP_SECONDS = 1.0


def real_programs(folder: Path) -> dict[str, list[str]]:
    """gzip and sort on seeded synthetic text, and Python filling a dictionary."""
    generator = random.Random(0)
    words = ["".join(generator.choices("etaoinshrdlu", k=generator.randint(2, 9))) for _ in range(5000)]
    text = folder / "text"
    text.write_text("".join(" ".join(generator.choices(words, k=4)) + "\n" for _ in range(LINES)))
    return {
        "gzip": ["gzip", "-4", "-c", str(text)],
        "sort": ["sort", "--parallel=1", str(text)],
        "python": [sys.executable, "-S", "-c", PYTHON_WORK],
    }


def lackey_rate(command: list[str], seconds: float) -> float:
    log = os.memfd_create("lackey")
    options = ["--tool=lackey", "--basic-counts=no", "--trace-mem=yes", f"--log-fd={log}"]
    environment = traced_environment(os.environ)
    with subprocess.Popen(
        ["valgrind", *options, *command], pass_fds=[log], stdout=subprocess.DEVNULL, env=environment
    ) as lackey:
        time.sleep(LACKEY_WARM_UP_SECONDS)
        skipped, started = os.fstat(log).st_size, time.perf_counter()
        time.sleep(seconds)
        if lackey.poll() is not None:
            sys.exit(f"{command[0]} ended within {seconds} s under Lackey: give it more work.")
        size, elapsed = os.fstat(log).st_size, time.perf_counter() - started
        lackey.kill()
    text = os.pread(log, size - skipped, skipped)
    os.close(log)
    return (text.count(b"\n L") + text.count(b"\n S") + 2 * text.count(b"\n M")) / elapsed


def timed_profile(program: Program, new_profiler: Callable[[], Profiler]) -> tuple[int, float]:
    started = time.perf_counter()
    profile = trace_program(program, ensure_tracer(), new_profiler)
    if profile.status != "ok":
        sys.exit(f"{program.argv[0]}: {profile.failure or profile.cut}")
    return profile.accesses, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=1.0, help="how long Lackey runs on each program")
    parser.add_argument("command", nargs="*", help="a program to measure instead of gzip, sort and python")
    options = parser.parse_args()
    if not shutil.which("valgrind"):
        sys.exit("Lackey comes with Valgrind: put `valgrind` on PATH.")
    print(f"Million accesses per second, on {ensure_tracer().description}; in brackets, times Lackey's.\n")
    print("| program | accesses | Lackey alone | with distances | whole profile |")
    print("|---|---|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        commands = {options.command[0]: options.command} if options.command else real_programs(Path(folder))
        for name, command in commands.items():
            program = Program(command, dict(os.environ), Path.cwd())
            lackey = lackey_rate(command, options.seconds)
            accesses, whole_seconds = timed_profile(program, Profiler)
            _, distance_seconds = timed_profile(program, partial(Profiler, 64, only=True))
            rates = [accesses / distance_seconds, accesses / whole_seconds]
            ratios.append([rate / lackey for rate in rates])
            cells = " | ".join(f"{rate / 1e6:.1f} ({rate / lackey:.0f}×)" for rate in rates)
            print(f"| {name} | {accesses / 1e6:.0f} M | {lackey / 1e6:.2f} | {cells} |", flush=True)
    means = " | ".join(f"{statistics.geometric_mean(column):.0f}×" for column in zip(*ratios, strict=True))
    print(f"| geometric mean | | | {means} |")


if __name__ == "__main__":
    main()
