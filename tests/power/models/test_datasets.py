import hashlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from perfatlas.core.caching.digests import checksum
from perfatlas.core.errors import Fault, InputError
from perfatlas.power.data.datasets import ARMPM_FILE, DATASETS, KEPLER_FILE, POWMON_FILE, is_downloaded
from perfatlas.power.data.datasets.readers import (
    ARMPM_COLUMNS,
    POWMON_COLUMNS,
    read_armpm,
    read_pi,
    read_powmon,
)
from perfatlas.power.data.datasets.retrieve import ensure_dataset, retrieve_dataset
from perfatlas.power.own_tables import read_own_table
from perfatlas.power.shipped import shipped_table
from perfatlas.power.study.config import DatasetSettings, PowerConfig
from perfatlas.power.study.gather import dataset_source, gather
from perfatlas.power.study.plan import plan
from tests.loopback import serving
from tests.power.models.power_tables import held_out_error

POWMON_ADDRESS = f"/mattw200/gemstone-applypower/{DATASETS['powmon'].commit}/sample-input-data/{POWMON_FILE}"
POWMON = (
    "\t".join(["", *POWMON_COLUMNS]) + "\n0\tspin\t4,5:4,5\t1400\t10\t1.5\t1.03\t50\t1e9\t2\t3\t4\t5\t6\t7\n"
)


def test_powmon_gives_mean_rates_of_four_cores(tmp_path):
    (tmp_path / POWMON_FILE).write_text(POWMON)
    run = read_powmon(tmp_path).iloc[0]
    assert list(run[["workload", "threads", "frequency_ghz", "watts"]]) == ["spin", 2, 1.4, 1.5]
    assert list(run[["TOT_CYC", "TOT_INS", "L2_DCM"]]) == [4e10, 80, 160]


def test_an_impossible_value_in_a_data_set_is_named(tmp_path):
    (tmp_path / POWMON_FILE).write_text(POWMON.replace("1.5", "-1.5"))
    with pytest.raises(InputError, match="line 2, column 'Power A15'"):
        read_powmon(tmp_path)


def test_armpm_samples_add_up_to_runs(tmp_path):
    samples = [(1e9, 1, 1.0), (1.5e9, 1, 2.0), (9e9, 2, 4.0)]
    rows = [["spin", time, run, 2, 1800, watts, 1.1, *[100] * 13] for time, run, watts in samples]
    (tmp_path / ARMPM_FILE).write_text("\n".join("\t".join(map(str, row)) for row in [ARMPM_COLUMNS, *rows]))
    runs = read_armpm(tmp_path)[["seconds", "watts", "TOT_CYC", "threads", "frequency_ghz"]]
    assert runs.to_numpy().tolist() == [[1, 1.5, 200, 2, 1.8], [0.5, 4, 100, 2, 1.8]]


def test_keplers_file_is_read_as_it_is_published(tmp_path):
    rows = [
        "timestamp,cache_miss,cpu_cycles,cpu_instructions,package_power",
        "1000,1,2,3,40",
        "1300,0,5,6,50",
    ]
    (tmp_path / KEPLER_FILE).write_text("\n".join(rows))
    runs = read_own_table(tmp_path / KEPLER_FILE)[["workload", "seconds", "watts", "TOT_CYC"]]
    assert runs.to_numpy().tolist() == [["000-005 min", 3, 40, 6], ["005-010 min", 3, 50, 15]]


def test_the_pi_meter_is_aligned_to_the_counters(tmp_path):
    cores, lag = np.repeat(np.random.default_rng(0).integers(0, 5, 20), 5), 0.6
    for folder in ("cpu_measure", "pwr_measure"):
        (tmp_path / folder).mkdir()
    for mhz in (600, 1200):
        counts = [
            f"{0.2 * (i + 1):.9f},{n * mhz * 200_000},,cpu-cycles,1,100.00,," for i, n in enumerate(cores)
        ]
        (tmp_path / f"cpu_measure/perf2_{mhz}.txt").write_text("\n".join(counts) + "\n")
        readings = [f"{lag + 0.01 + 0.02 * i:.2f},{3 + n / 4}" for i, n in enumerate(np.repeat(cores, 10))]
        (tmp_path / f"pwr_measure/cpu_perf2_{mhz}.txt").write_text("\n".join(["time_stamp,mul", *readings]))
    table = read_pi(tmp_path)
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
    ("name", "rows", "baseline", "goal"),
    [
        ("powmon", 2160, 59, 2.8),
        ("armpm", 108, 17.7, 4.8),
        ("rpi3b", 1478, 3.1, 1.1),
        ("kepler", 2202, 68, 7.5),
    ],
)
def test_the_real_data_sets_meet_their_goals(shared_data, name, rows, baseline, goal):
    config = PowerConfig(datasets=[DatasetSettings(name=name, folder=shared_data / "power")])
    runs = dataset_source(config.datasets[0]).runs
    assert len(runs) == pytest.approx(rows, abs=10)
    assert held_out_error("no_counters", runs) == pytest.approx(baseline, rel=0.05)
    shipped = shipped_table("errors").query("model == 'recommended' and scheme == 'leave_workload_out'")
    error = shipped.set_index("source").loc[DATASETS[name].title, "error_percent"]
    assert held_out_error("recommended", runs) == pytest.approx(error, rel=0.01)
    assert error < goal
    if pinned := DATASETS[name].sha256:
        assert {file.name: checksum(file) for file in plan(config).inputs} == pinned
