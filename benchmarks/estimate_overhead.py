"""The CPU time of the exported estimator and its perf while a program runs. Target: under 1% of a core.

    python benchmarks/estimate_overhead.py [--seconds 15] [--python python3.9]

Where there are no hardware counters, six of perf's software events stand in for the paper's six. The result
says which were counted. It reads the kernel's own account of each thread, in nanoseconds.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from perfatlas.core.host import cpu_model
from perfatlas.power.models import open_model
from perfatlas.power.models.export import export_estimator
from perfatlas.power.onboard.errors import Unavailable
from perfatlas.power.onboard.sensors.counters import Perf
from perfatlas.power.onboard.sensors.events import PAPI_EVENTS, core_events
from perfatlas.power.onboard.sensors.system import core_name

SOFTWARE_EVENTS = (
    "cpu-clock",
    "page-faults",
    "minor-faults",
    "major-faults",
    "context-switches",
    "cpu-migrations",
)
BUSY = ["sh", "-c", "while :; do :; done"]


def stand_ins() -> list[str]:
    try:
        counted, _ = Perf("perf", system_wide=False).probe(core_events(core_name()))
    except Unavailable:
        counted = {}
    pairs = zip(PAPI_EVENTS, SOFTWARE_EVENTS, strict=True)
    return [f"--event={column}={event}" for column, event in pairs if column not in counted]


def cpu_seconds(process: int) -> float:
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process}/task").glob("*/schedstat"))
        / 1e9
    )


def perf_of(parent: int) -> int:
    command = ["ps", "-o", "pid=,comm=", "--ppid", str(parent)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return next(int(line.split()[0]) for line in lines if "perf" in line)


def steady_percents(command: list[str], interval: float, seconds: float) -> dict[str, float]:
    """Of a core, from the first estimate on."""
    arguments = [*command, "--interval", str(interval), "--", *BUSY]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            next(line for line in process.stderr if line.endswith(" J\n"))
            parts = {"estimator": process.pid, "perf": perf_of(process.pid)}
            start, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in parts.items()}
            while time.monotonic() - start < seconds:
                process.stderr.readline()
            used = {name: cpu_seconds(pid) - before[name] for name, pid in parts.items()}
            return {name: round(100 * value / (time.monotonic() - start), 3) for name, value in used.items()}
        finally:
            process.terminate()
            process.communicate()


def start_up_seconds(command: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, "--", "true"], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=15, help="for each of the two intervals")
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "estimate_power.py")
        export_estimator(open_model("paper-table-1"), file)
        replaced = stand_ins()
        command = [
            options.python,
            "-I",
            str(file),
            "--frequency-ghz=1.2",
            f"--series={folder}/watts.csv",
            *replaced,
        ]
        result = {
            "cpu": cpu_model(),
            "stand_ins": replaced,
            "file_bytes": file.stat().st_size,
            "start_up_cpu_seconds": round(sorted(start_up_seconds(command) for _ in range(5))[2], 3),
            "percent_of_a_core": {
                f"every {s} s": steady_percents(command, s, options.seconds) for s in (1, 0.1)
            },
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
