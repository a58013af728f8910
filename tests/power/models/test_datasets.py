import hashlib
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from pydantic import ValidationError

from perfatlas.core.caching.digests import checksum
from perfatlas.core.errors import Fault, InputError
from perfatlas.power.data.datasets import DATASETS, dataset_at, find_dataset, folder_in_archive, is_downloaded
from perfatlas.power.data.datasets.catalogue import ARMPM_EVENTS, ARMPM_FILE, KEPLER_FILE, POWMON_FILE
from perfatlas.power.data.datasets.read import read_dataset
from perfatlas.power.data.datasets.retrieve import ensure_dataset, retrieve_dataset
from perfatlas.power.data.logs.files import as_folder
from perfatlas.power.models.names import BASELINES
from perfatlas.power.own_tables import read_own_table
from perfatlas.power.shipped import shipped_table
from perfatlas.power.study.config import DatasetSettings, PowerConfig
from perfatlas.power.study.gather import dataset_source, gather
from perfatlas.power.study.plan import plan
from tests.loopback import serving
from tests.power.models.power_tables import held_out_error

POWMON_ADDRESS = f"/mattw200/gemstone-applypower/{DATASETS['powmon'].commit}/sample-input-data/{POWMON_FILE}"
POWMON_RUN = {
    "Workload Name": "spin",
    "Core Mask": "4,5:4,5",
    "Frequency A15": 1400,
    "Workload Duration": 10,
    "Power A15": 1.5,
    "Voltage A15": 1.03,
    "A15 Average Utilisation": 50,
    **{f"Core {core} CycleCount": 0.35e9 for core in range(8)},
    **{
        f"Core {core} Event 0x{code}": count
        for count, code in enumerate(["1b", "50", "19", "6a", "73", "14"], start=2)
        for core in range(4, 8)
    },
}
POWMON = "\t".join(["", *POWMON_RUN]) + "\n" + "\t".join(map(str, [0, *POWMON_RUN.values()])) + "\n"
ARMPM_HEADERS = ["Benchmark", "#Timestamp", "Run(#)", "Cores(#)", "CPU(4) Frequency(MHz)", "A15 Power(W)"]
ARMPM_HEADERS += ["A15 Voltage(V)", *(header for header, _ in ARMPM_EVENTS.values())]
# A made-up file in the form of each set that has many.
MADE_UP = {
    "servers-bsc": "timestamp,powerWatts,cpu-cycles,LLC-loads,LLC-load-misses,cpu_idle\n"
    "1430000000,100,1e9,5,1,75\n1430000002,120,3e9,7,1,25\n",
    "boards-loghin": "#Procs;Cores;Freq;Time[s];Energy[Wh];AvgPower[W];\n"
    "1;1;1.50GHz;20;0.1;2.5;\n1;2;1.50GHz;11;0.1;3;\n",
}


def test_powmon_gives_rates_of_its_four_big_cores_and_the_busy_ones_are_the_threads(tmp_path):
    (tmp_path / POWMON_FILE).write_text(POWMON)
    run = read_dataset("powmon", tmp_path).iloc[0]
    assert list(run[["workload", "threads", "frequency_ghz", "watts"]]) == ["spin", 1, 1.4, 1.5]
    assert list(run[["TOT_CYC", "TOT_INS", "L2_DCM"]]) == [1.4e10, 80, 160]


def test_an_impossible_value_in_a_data_set_is_named(tmp_path):
    (tmp_path / POWMON_FILE).write_text(POWMON.replace("1.5", "-1.5"))
    with pytest.raises(InputError, match="line 2, column 'Power A15'"):
        read_dataset("powmon", tmp_path)


def test_armpm_samples_add_up_to_runs(tmp_path):
    samples = [(1e9, 1, 1.0), (1.5e9, 1, 2.0), (9e9, 2, 4.0)]
    rows = [
        [f"spin{run}", 1500000000 * 10**9 + int(time), run, 2, 1800, watts, 1.1, *[100] * 13]
        for time, run, watts in samples
    ]
    (tmp_path / ARMPM_FILE).write_text("\n".join("\t".join(map(str, row)) for row in [ARMPM_HEADERS, *rows]))
    runs = read_dataset("armpm", tmp_path)[["seconds", "watts", "TOT_CYC", "threads", "frequency_ghz"]]
    assert runs.to_numpy().tolist() == [[1, 1.5, 200, 2, 1.8], [0.5, 4, 100, 2, 1.8]]


def test_keplers_file_is_read_as_it_is_published(tmp_path):
    rows = [
        "timestamp,cache_miss,cpu_cycles,cpu_instructions,package_power",
        *(f"{1_700_000_000 + 3 * step},1,2,3,40" for step in range(101)),
    ]
    (tmp_path / KEPLER_FILE).write_text("\n".join(rows))
    runs = read_own_table(tmp_path / KEPLER_FILE)[["workload", "seconds", "watts", "TOT_CYC"]]
    assert runs.tail(2).to_numpy().tolist() == [["000-005 min", 3, 40, 6], ["005-010 min", 3, 40, 6]]


def test_the_pi_meter_is_aligned_to_the_counters(tmp_path):
    cores, lag = np.repeat(np.random.default_rng(0).integers(0, 5, 20), 5), 0.6
    for folder in ("cpu_measure", "pwr_measure"):
        (tmp_path / folder).mkdir()
    for mhz in (600, 1200):
        counts = [
            f"{0.2 * (i + 1):.9f},{n * mhz * 200_000},,{event},1,100.00,,"
            for i, n in enumerate(cores)
            for event in ("cpu-cycles", "cache-misses")
        ]
        (tmp_path / f"cpu_measure/perf2_{mhz}.txt").write_text("\n".join(counts) + "\n")
        readings = [f"{lag + 0.01 + 0.02 * i:.2f},{3 + n / 4}" for i, n in enumerate(np.repeat(cores, 10))]
        (tmp_path / f"pwr_measure/cpu_perf2_{mhz}.txt").write_text("\n".join(["time_stamp,mul", *readings]))
    table = read_dataset("rpi3b", tmp_path)
    np.testing.assert_allclose(table["watts"], 3 + table["threads"] / 4, atol=0.1)
    assert set(table["workload"]) == {"000-015 s", "015-030 s"}
    assert len(table) > 190


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Serves our own small Powmon file on loopback, pinned as the real one is."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "cache"))
    pinned = {POWMON_FILE: hashlib.sha256(POWMON.encode()).hexdigest()}
    monkeypatch.setitem(DATASETS, "powmon", replace(DATASETS["powmon"], sha256=pinned))
    with serving(monkeypatch) as site:
        site.files[POWMON_ADDRESS] = POWMON.encode()
        yield site


def test_a_damaged_data_set_does_not_count_as_downloaded_and_is_fetched_again(site):
    assert not any(map(is_downloaded, DATASETS))
    folder = ensure_dataset("powmon", site.url)
    assert is_downloaded("powmon")
    (folder / POWMON_FILE).write_text(POWMON.replace("1.5", "2.5"))
    assert not is_downloaded("powmon")
    ensure_dataset("powmon", site.url)
    assert is_downloaded("powmon")


def test_asking_what_is_downloaded_imports_nothing_heavy():
    code = (
        "import sys, perfatlas.power.data.datasets, perfatlas.solver.timing.foreign.lighthouse;"
        "import perfatlas.solver.matrices.suitesparse;"
        "print(*{'pandas', 'scipy', 'requests'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_a_data_set_is_downloaded_once(site):
    config = PowerConfig(datasets=[{"name": "powmon", "server": site.url}])
    (job,) = plan(config).jobs
    retrieve_dataset(Path(job.output), **job.arguments)
    (source,) = gather(config, plan(config))
    assert job.prepares
    assert list(source.runs["workload"]) == ["spin"]
    assert site.requests == [POWMON_ADDRESS]


@pytest.mark.parametrize("name", MADE_UP)
def test_a_set_of_many_files_is_downloaded_and_read_the_same_from_an_archive(
    site, tmp_path, monkeypatch, name
):
    dataset, text = DATASETS[name], MADE_UP[name].encode()
    files = tuple(
        file for file in dataset.files if file.endswith(("search.csv", "caching.csv", "data-ep.csv"))
    )
    pinned = dict.fromkeys(files, hashlib.sha256(text).hexdigest())
    monkeypatch.setitem(DATASETS, name, replace(dataset, files=files, sha256=pinned))
    for file in files:
        site.files[f"/{dataset.repository}/{dataset.commit}/{dataset.folder}/{quote(file)}"] = text
    folder = ensure_dataset(name, site.url)
    runs = read_dataset(name, folder).set_index("board")
    if name == "servers-bsc":
        columns = ["seconds", "watts", "TOT_CYC", "L2_DCA", "threads", "frequency_ghz"]
        assert list(runs.loc["Opteron 6140", columns].iloc[0]) == [4, 110, 8e9, 24, 8, 2.6]
    else:
        columns = ["threads", "utilisation", "frequency_ghz", "seconds", "watts"]
        assert list(runs.loc["Raspberry Pi 3", columns].iloc[1]) == [2, 0.5, 1.5, 11, 3]
    archive = Path(shutil.make_archive(tmp_path / "clone", "zip", folder.parent))
    assert is_downloaded(name) and dataset_at(archive) == dataset_at(folder) == name
    assert read_own_table(archive).set_index("board").equals(runs)


def test_a_download_with_another_checksum_is_not_kept(site, tmp_path):
    site.files[POWMON_ADDRESS] = POWMON.replace("spin", "spun").encode()
    with pytest.raises(Fault, match=r"SHA-256|checksum"):
        retrieve_dataset(tmp_path / "receipt.parquet", "powmon", site.url)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_unlicensed_set_is_never_downloaded():
    with pytest.raises(ValidationError, match="no licence"):
        PowerConfig(datasets=["rpi3b"])


def test_a_folder_without_the_files_stops_the_plan(tmp_path):
    with pytest.raises(InputError, match=f"needs {ARMPM_FILE}"):
        plan(PowerConfig(datasets=[{"name": "armpm", "folder": tmp_path}]))


@pytest.mark.parametrize(
    ("name", "rows", "goal"),
    [
        ("powmon", 2160, 2.8),
        ("armpm", 108, 4.8),
        ("rpi3b", 1478, 1.1),
        ("kepler", 2202, 7.5),
        ("boards-loghin", 1090, 11.3),
        pytest.param("servers-bsc", 2365, 6.8, marks=pytest.mark.system),
    ],
)
def test_the_real_data_sets_meet_their_goals(shared_data, name, rows, goal):
    runs = dataset_source(DatasetSettings(name=name, folder=shared_data / "power")).runs
    assert len(runs) == pytest.approx(rows, abs=10)
    shipped = shipped_table("errors").query("scheme == 'leave_workload_out'").set_index(["source", "model"])
    errors = shipped["error_percent"][DATASETS[name].title]
    for model in ("no_counters", "recommended"):
        assert held_out_error(model, runs) == pytest.approx(errors[model], rel=0.01)
    assert errors["recommended"] <= min(goal, errors.reindex(BASELINES).min())


@pytest.mark.system
@pytest.mark.parametrize("name", [name for name, dataset in DATASETS.items() if dataset.sha256])
def test_the_real_files_have_their_pinned_checksums(shared_data, name):
    place = find_dataset(name, shared_data / "power")
    with as_folder(place) as folder:
        inside = folder / (folder_in_archive(name, place) or "")
        assert {file: checksum(inside / file) for file in DATASETS[name].files} == DATASETS[name].sha256
