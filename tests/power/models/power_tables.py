"""Tables whose power follows a known law."""

import numpy as np
import pandas as pd

from perfatlas.power.data.samples import Samples
from perfatlas.power.data.source import prepare
from perfatlas.power.models.fitting.validation import hold_out, percent_errors


def lawful_table(workloads=8, ghz=(0.6, 1.2, 1.8), boards=1, volts=True, noise=0.01, seed=0):
    """Static power plus V² times the rates. Workload `w0` is idle, and `event_junk` means nothing."""
    random = np.random.default_rng(seed)
    rows = []
    for workload in range(workloads):
        ipc, misses, busy = random.uniform(0.2, 2), 10 ** random.uniform(-3.5, -1.5), random.uniform(0.3, 1)
        for board in range(boards):
            for frequency in ghz:
                for threads in (1, 2, 4):
                    voltage = 0.8 + 0.25 * frequency
                    cycles = frequency * threads * busy * (workload > 0) + 1e-3
                    dynamic = cycles * (0.15 + 0.1 * ipc + 12 * misses) * (1 + 0.3 * board) * voltage**2
                    rows.append(
                        {
                            "workload": f"w{workload}",
                            "board": f"b{board}",
                            "threads": threads,
                            "frequency_ghz": frequency,
                            "seconds": 2.0,
                            "watts": (0.3 + 0.4 * board + 0.3 * voltage + dynamic)
                            * random.lognormal(0, noise),
                            "volts": voltage,
                            "TOT_CYC": 2e9 * cycles,
                            "TOT_INS": 2e9 * cycles * ipc,
                            "L2_DCM": 2e9 * cycles * misses,
                            "event_junk": 2e9 * random.uniform(),
                        }
                    )
    table = pd.DataFrame(rows)
    return table if volts else table.drop(columns="volts")


def source_of(table):
    return prepare("table", "a test's table", table)


def held_out_error(model, table, scheme="leave_workload_out"):
    samples = Samples.of(source_of(table).runs)
    return percent_errors(hold_out(model, samples, scheme, seed=0).predicted, samples.watts).mean()
