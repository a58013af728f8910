"""Makes the shipped models and results from a folder that holds the public data sets."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from perfatlas.core.files import to_json, write_text
from perfatlas.power.data.datasets import DATASETS
from perfatlas.power.data.samples import EVENT_PREFIX
from perfatlas.power.data.source import Source
from perfatlas.power.models.published import BOARD_GHZ
from perfatlas.power.paper.claims import observe
from perfatlas.power.paper.exhibits import shipped_exhibits
from perfatlas.power.paper.experiment import run_experiment
from perfatlas.power.shipped import LIKE_FOR_LIKE, SHIPPED
from perfatlas.power.study.analysis.energy import energy_tables
from perfatlas.power.study.analysis.study import train, validate
from perfatlas.power.study.config import DEFAULT_LEVEL, DatasetSettings
from perfatlas.power.study.gather import dataset_source
from perfatlas.power.study.section.energy import relative_costs

SEED = 0
COUNTERS = 6


class Board(NamedTuple):
    dataset: str
    product: str
    """Finds the board's name in its device tree."""
    watts: str
    caveat: str
    cpus: tuple[int, ...] = ()
    unsure: tuple[str, ...] = ()
    """Events that another kernel may count differently: x86 codes, and names that gave all L1 accesses."""


BOARDS = {
    "pi-3b": Board(
        "rpi3b",
        r"^Raspberry Pi 3 Model B( Rev|$)",
        "a Pi 3B's watts at the wall, supply losses included, trained by us on the captures of "
        "Orienfish/IoTSim_Model",
        "Those are of one board and a few benchmarks, mostly on one core, so expect more on your programs.",
        unsure=("event_r110", "event_r1c2", "event_l1_dcache_loads", "SR_INS"),
    ),
    "odroid-xu3": Board(
        "powmon",
        r"(?i)odroid.?xu[34]",
        "the watts of an ODROID-XU3's four Cortex-A15 cores alone, trained by us on Walker et al.'s "
        "Powmon (BSD-3)",
        "The rest of the board is not counted.",
        (4, 5, 6, 7),
    ),
}


def _write_models(name: str, board: Board, source: Source) -> None:
    # A live board knows neither threads nor volts as the data sets have them.
    source = replace(
        source, runs=source.runs.drop(columns=["threads", "volts", *board.unsure], errors="ignore")
    )
    results = validate(source, (), DEFAULT_LEVEL, SEED, max_events=COUNTERS)
    errors = results.errors.query("scheme == 'leave_workload_out'").set_index("model")["error_percent"]
    for model, title, inputs in (
        ("recommended", name, "counters"),
        ("utilisation", f"{name}-utilisation", "utilisation"),
    ):
        document = train(source, model, DEFAULT_LEVEL, SEED, results, COUNTERS)
        document["trained"] |= {"cpus": board.cpus}
        about = (
            f"from {inputs}, {board.watts}. It erred by {errors[model]:.1f}% on held-out {source.held_out}. "
            f"{board.caveat}"
        )
        document |= {"name": title, "about": about, "product": board.product}
        write_text(SHIPPED / "models" / f"{title}.json", to_json(document))


def like_for_like(powmon: Source) -> Source:
    """Powmon with what the paper has: its events, no volts, and its two clocks."""
    runs = powmon.runs[powmon.runs["frequency_ghz"].isin(BOARD_GHZ.values())]
    runs = runs.drop(columns=["volts", *runs.filter(regex=f"^{EVENT_PREFIX}(?!specs)")]).reset_index(
        drop=True
    )
    return replace(powmon, name=LIKE_FOR_LIKE, runs=runs)


def build(folder: Path) -> None:
    sources = {
        name: dataset_source(DatasetSettings.model_validate({"name": name, "folder": folder}))
        for name in DATASETS
    }
    for name, board in BOARDS.items():
        _write_models(name, board, sources[board.dataset])
    results = {
        s.name: validate(s, (), DEFAULT_LEVEL, SEED)
        for s in (like_for_like(sources["powmon"]), *sources.values())
    }
    energy, advice, picks = energy_tables(sources["armpm"].runs, (), results["ARMPM"].predictions)
    experiments = list(filter(None, (run_experiment(source, SEED) for source in sources.values())))
    tables = {
        "errors": pd.concat(found.errors.assign(source=name) for name, found in results.items()),
        "costs": relative_costs(energy),
        "advice": advice,
        "picks": picks,
        "observations": pd.DataFrame(each for experiment in experiments for each in observe(experiment)),
        **shipped_exhibits(experiments[0]),
    }
    for name, table in tables.items():
        write_text(SHIPPED / "results" / f"{name}.csv", table.to_csv(index=False, float_format="%.5g"))


if __name__ == "__main__":
    build(Path(sys.argv[1]))
