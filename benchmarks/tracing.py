"""The wall time and memory of `perfatlas trace`, beside Cachegrind's cache simulation, on real programs.

    python benchmarks/tracing.py [--tracer NAME]... [--mode NAME]... [--also COMMAND]... [--only NAME]...

Each figure is that of the whole command, with its start-up. Memory is the peak of its largest process.
On a busy machine, --cpu compares processor time instead, which gives no credit for using two cores.
Cachegrind is the one of the `valgrind` on PATH: put there the installation that perfatlas uses. A sample
is set beside its tracer with no tool at all, rather than beside Cachegrind.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tracing_programs import STATUSES, add_arguments, commands, environment

from perfatlas.locality.tracers.table import ensure_tracer

MODES = {
    "plain": [],
    "stored": ["-o", "profile.parquet"],
    "lines": ["--by", "line"],
    "data": ["--by", "data"],
    "sample": ["--sample", "0.05"],
}
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=cachegrind.out"]


def without_tool(tracer: str) -> list[str]:
    if tracer == "valgrind":
        return ["valgrind", "--tool=none"]
    return [str(Path(os.environ["DYNAMORIO_HOME"], "bin64", "drrun")), "--"]


def cost(command: list[str], folder: str, cpu: bool) -> tuple[float, float]:
    """Seconds, and MB."""
    started, nowhere = time.perf_counter(), subprocess.DEVNULL
    run = subprocess.Popen(
        command, cwd=folder, env=environment(), stdin=nowhere, stdout=nowhere, stderr=nowhere
    )
    _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    if run.returncode not in STATUSES:
        sys.exit(f"{' '.join(command)} ended with status {run.returncode}")
    return usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - started, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tracer", action="append", choices=["valgrind", "dynamorio"])
    parser.add_argument("--mode", action="append", choices=list(MODES))
    parser.add_argument("--cpu", action="store_true")
    add_arguments(parser)
    options = parser.parse_args()
    columns = [(tracer, mode) for tracer in options.tracer or ["valgrind"] for mode in options.mode or MODES]
    print(*{ensure_tracer(tracer).description for tracer, _ in columns}, sep=", ", end="\n\n")
    print(
        "| program | Cachegrind |",
        " | ".join(map(" ".join, columns)),
        "|\n" + "|---" * (len(columns) + 2) + "|",
    )
    ratios: dict[tuple[str, str], list[float]] = {column: [] for column in columns}
    trace = [
        sys.executable,
        "-m",
        "perfatlas",
        "trace",
        *(f"--accept-status={status}" for status in STATUSES),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands(options, Path(folder)).items():
            peer, _ = cost(CACHEGRIND + command, folder, options.cpu)
            print(f"| {name} | {peer:.1f} s |", end="")
            for tracer, mode in columns:
                seconds, memory = cost(
                    [*trace, "--tracer", tracer, *MODES[mode], "--", *command], folder, options.cpu
                )
                ratio = seconds / (
                    cost(without_tool(tracer) + command, folder, options.cpu)[0] if mode == "sample" else peer
                )
                ratios[tracer, mode].append(ratio)
                print(f" {seconds:.1f} s ({ratio:.2f}×), {memory:.0f} MB |", end="", flush=True)
            print()
    means = (f"{statistics.geometric_mean(column):.2f}×" for column in ratios.values())
    print("| geometric mean | |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
