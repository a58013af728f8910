"""Known values of a run on the made-up board, whose counters and sensors are set in rig.py. See known.py."""

import pandas as pd
from pytest import approx

from perfatlas.power import versions
from perfatlas.power.campaign.connection import connect
from perfatlas.power.campaign.watts import run_powers
from perfatlas.power.onboard.meters.kinds import open_meter
from perfatlas.power.onboard.sensors.events import TASK_CLOCK
from tests.methods.known import check
from tests.power.campaign.rig import campaign, ticking_stat

RATES = {"TOT_CYC": 1.2e9, "TOT_INS": 9e8, "L2_DCA": 2e7, "L2_DCM": 4e6, "SR_INS": 1e8, "BR_INS": 1.5e8}
BOARD_RUN = {
    1: {
        "counts a second": approx(RATES, rel=0.002),
        "seconds over those counted": approx(1, abs=0.35),
        "watts": approx(3.2),  # the chip reads 32 W for a shunt that is a tenth of the real one
        "starts": 1,
        "work": 4.0,
        "utilisation": approx(0.25, abs=0.01),
        "observed_ghz": approx(1.2),
        "celsius": approx(48.3),
        "volts": approx(1.2625),
        "running_percent": 100,
    }
}
BOARD_RUN[2] = BOARD_RUN[1] | {"RAPL's zones": ["package-0-die-0", "package-0-die-0/dram"]}
SCRIPT = 'sleep 1; printf "2.5\\n1.5\\n" >> "$PERFATLAS_WORK"'


def test_board_run(pi, tmp_path):
    board, timing = pi.board(), campaign(min_seconds=0).model_dump(mode="json", exclude={"workloads"})
    launch = {
        "argv": ["sh", "-c", SCRIPT],
        "environment": {},
        "folder": str(tmp_path),
        "stdin": "",
        "setup": "",
    }
    with ticking_stat(pi, busy=1, idle=3), connect(board) as session:
        session.call("reserve")
        events = session.call("probe_counters")["events"]
        run = session.call("measure", launch=launch, events=events, ghz=None, timing=timing)
    # The made-up task clock ticks 1,000 times a second. Without a unit, a tick is read as a nanosecond.
    seconds, counted_seconds = run["end"] - run["start"], run["values"].pop(TASK_CLOCK) * 1000
    metered = {
        "reading_seconds": [moment - run["start"] for moment, *_ in run["readings"]],
        "reading_watts": [watts for _, watts, _ in run["readings"]],
        "seconds": seconds,
        "meter": run["meter"],
        "product": "",
    }
    found = {
        "counts a second": {event: count / counted_seconds for event, count in run["values"].items()},
        "seconds over those counted": seconds / counted_seconds,
        "watts": run_powers(pd.DataFrame([metered]), board.meter)[0].watts,
    }
    for zone, name in (("0", "package-0-die-0"), ("0:0", "dram"), ("1", "package-0-die-1")):
        files = {"name": name, "energy_uj": 10**9, "max_energy_range_uj": 10**11}
        pi.write({f"sys/class/powercap/intel-rapl:{zone}/{file}": value for file, value in files.items()})
    found["RAPL's zones"] = open_meter({"kind": "rapl"}).summed
    reported = ("starts", "work", "utilisation", "observed_ghz", "celsius", "volts", "running_percent")
    check(versions.BOARD_RUN, BOARD_RUN, found | {key: run[key] for key in reported})
