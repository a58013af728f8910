"""Public data sets of counters with measured power. This file is their catalogue, and cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from perfatlas.core.errors import InputError
from perfatlas.core.fetching.checksums import has_checksum
from perfatlas.core.folders import cache_folder

DatasetName = Literal["powmon", "armpm", "rpi3b", "kepler"]


@dataclass(frozen=True)
class Dataset:
    title: str
    about: str
    repository: str
    commit: str
    folder: str
    """Where the repository keeps the files."""
    files: tuple[str, ...]
    sha256: Mapping[str, str] = field(default_factory=dict)
    """Of each file; empty where no licence lets us fetch a copy for the user."""
    held_out: str = "workloads"


POWMON_FILE = "asrtpm-A15-powmon-data.csv"
ARMPM_FILE = "xu3_cset_perfcpu_PARSEC_eMMC_big.data"
KEPLER_FILE = "preprocess_abs_default_rapl_CounterOnly.csv"
PI_MEGAHERTZ = (600, 1200)
PI_COUNTERS = "cpu_measure/perf2_{}.txt"
PI_METER = "pwr_measure/cpu_perf2_{}.txt"

DATASETS = {
    "powmon": Dataset(
        "Powmon",
        "the Cortex-A15 rail of an ODROID-XU3, measured by Walker, Diestelhorst, Hansson, Das, Yang, "
        "Al-Hashimi and Merrett (BSD-3). Copies launched stand in for threads, speculated instructions for "
        "TOT_INS, L2 reads for L2_DCA and bus accesses for L2_DCM",
        "mattw200/gemstone-applypower",
        "9a64fc663988a7cc7f69bfca8f5bd97566199ec3",
        "sample-input-data",
        (POWMON_FILE,),
        {POWMON_FILE: "cf0f907bd6ed5572934ba8efa40f6175fff7bdc032610ff3ce03657584f326b5"},
    ),
    "armpm": Dataset(
        "ARMPM",
        "PARSEC on the Cortex-A15 rail of an ODROID-XU3, measured by Kris Nikov (BSD-3), with the samples of "
        "each run added up. Cores stand in for threads, and data accesses for SR_INS",
        "kranik/ARMPM_BUILDMODEL",
        "d3822e73263eec086e8f1509057a4494240e9717",
        "Examples/Concatenated_Data/PARSEC",
        (ARMPM_FILE,),
        {ARMPM_FILE: "1e867ba0bc2471c7286f7dda67b35670bec7ff9676c3c0eca391b9b7d5befe28"},
    ),
    "rpi3b": Dataset(
        "Pi 3B",
        "intervals of 0.2 s on a Raspberry Pi 3B with its power at the wall, published by Orienfish. Blocks "
        "of time stand in for workloads, busy cores (from the cycles) for threads and utilisation, L1 "
        "refills for L2_DCA and L1 stores for SR_INS",
        "Orienfish/IoTSim_Model",
        "a7bd9d5",
        "RPi_CPU_model",
        tuple(name.format(mhz) for mhz in PI_MEGAHERTZ for name in (PI_COUNTERS, PI_METER)),
        held_out="time blocks",
    ),
    "kepler": Dataset(
        "Kepler",
        "intervals of 3 s on an x86 server with its packages' power from RAPL, published by the Kepler "
        "project (Apache-2.0). Blocks of 5 minutes stand in for workloads and cache misses for L2_DCM; it "
        "has neither threads nor clock",
        "sustainable-computing-io/kepler-model-db",
        "3bb4d645243226603b052938f653f94f1ff50878",
        "models/v0.6/nx12/preprocessed_data",
        (KEPLER_FILE,),
        {KEPLER_FILE: "cc07e0dd0925179321b70b34465177def3b5159ae6c973883119292207582da0"},
        held_out="time blocks",
    ),
}


def download_folder(name: str) -> Path:
    return cache_folder() / "datasets" / name / DATASETS[name].commit


def is_downloaded(name: str) -> bool:
    """Tell whether the cache holds every file of a data set, with its pinned checksum."""
    dataset, folder = DATASETS[name], download_folder(name)
    return all(has_checksum(folder / file, dataset.sha256.get(file)) for file in dataset.files)


def dataset_at(path: Path) -> str | None:
    """The data set that `path` is a file of, or whose files are directly in it."""
    for name, dataset in DATASETS.items():
        if path.name in dataset.files or all((path / file).is_file() for file in dataset.files):
            return name
    return None


def find_folder(name: str, folder: Path) -> Path:
    """The folder with the data set's files: `folder`, one directly in it, or their place in a clone."""
    dataset = DATASETS[name]
    nested = sorted(folder.iterdir()) if folder.is_dir() else [folder.parent]
    for candidate in (folder, folder / dataset.folder, *nested):
        if all((candidate / file).is_file() for file in dataset.files):
            return candidate
    missing = [file for file in dataset.files if not (folder / file).is_file()]
    raise InputError(
        f"{folder}: the {dataset.title} data set needs {', '.join(missing)}. "
        f"It is in {dataset.folder}/ of github.com/{dataset.repository}."
    )
