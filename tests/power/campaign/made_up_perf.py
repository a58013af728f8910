"""Stands in for `perf stat -x,` on a machine without counters. Its counts are made up: a set rate × time.

perf.json, beside the program that runs this, holds the rates and what to get wrong. The system tests run the
real perf.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

behaviour = json.loads(Path(sys.argv[0]).with_name("perf.json").read_text())
split = sys.argv.index("--")
options, command = sys.argv[2:split], sys.argv[split + 1 :]
value_of = dict(pairwise(options))
events = value_of["-e"].split(",")
if behaviour.get("complaint") or set(events) & set(behaviour.get("unknown", ())):
    sys.exit(behaviour.get("complaint", "event syntax error"))
assert os.environ["LC_ALL"] == "C"


def report(stamp, seconds):
    for event in events:
        rate = {**behaviour["rates"], "task-clock": 1000}.get(event)
        value = "<not supported>" if rate is None else f"{rate * seconds:.0f}"
        name = event + behaviour.get("modifier", "")
        output.write(f"{stamp}{value},,{name},{seconds * 1e9:.0f},{behaviour.get('running', 100):.2f},,\n")
    output.flush()


with Path(value_of["-o"]).open("w") as output:
    start = before = time.monotonic()
    child = subprocess.Popen(command)
    while child.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            child.wait(int(value_of["-I"]) / 1000 if "-I" in value_of else None)
        now = time.monotonic()
        report(f"{now - start:16.9f}," if "-I" in value_of else "", now - before)
        before = now
