"""`power estimate` without a model: which one each board gets, and where it comes from."""

import hashlib
import json
import subprocess
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest

from perfatlas.power import load_model
from perfatlas.power.models import joular, offered_models, open_model
from perfatlas.power.models.export import export_estimator
from perfatlas.power.onboard.errors import BadInput, Unavailable
from perfatlas.power.onboard.watch.commands import estimate
from perfatlas.power.onboard.watch.options import Options
from perfatlas.power.shipped import shipped_models
from tests.loopback import serving
from tests.power.campaign.rig import cpuinfo, oldest_python, ticking_stat

# In the published form, which lacks its last brace, with numbers of our own.
LINE = json.dumps({"pi": {"linear": {"u": "4", "c": "2"}, "polynomial": {"intercept": "9"}}})[:-1]


def becomes(pi, product):
    pi.write({"proc/device-tree/model": f"{product}\0"})


def offered():
    return [model.name for model in offered_models(None)]


@pytest.mark.parametrize(
    ("key", "products"),
    [  # as the firmware names it, then as the mainline kernel's device tree does
        ("pi-1b", ["Model B Rev 2", "Model B rev2", "Model B"]),
        ("pi-1b-plus", ["Model B Plus Rev 1.2", "Model B+"]),
        ("pi-zero-w", ["Zero W Rev 1.1", "Zero W"]),
        ("pi-2b", ["2 Model B Rev 1.1", "2 Model B"]),
        ("pi-3b-plus", ["3 Model B Plus Rev 1.3", "3 Model B+"]),
        ("pi-4b", ["4 Model B Rev 1.5", "4 Model B"]),
        ("pi-400", ["400 Rev 1.0", "400"]),
        ("pi-5", ["5 Model B Rev 1.0", "5"]),
        ("pi-500", ["500 Rev 1.0"]),
        ("pi-cm0", ["Compute Module 0 Rev 1.0"]),
        ("pi-cm1", ["Compute Module Rev 1.0", "Compute Module IO board rev1"]),
        ("pi-cm3", ["Compute Module 3 Plus Rev 1.0", "Compute Module 3 IO board V3.0"]),
        ("pi-cm4", ["Compute Module 4 Rev 1.1", "Compute Module 4S Rev 1.0", "Compute Module 4 IO Board"]),
        ("pi-cm5", ["Compute Module 5 Rev 1.0", "Compute Module 5 Lite Rev 1.0"]),
    ],
)
def test_a_pi_is_recognised_under_each_of_its_names(pi, key, products):
    for product in products:
        becomes(pi, f"Raspberry Pi {product}")
        assert offered() == [f"{key}-utilisation"], product


@pytest.mark.parametrize(
    ("product", "key"), [("Raspberry Pi 3 Model B Rev 1.2", "pi-3b"), ("Hardkernel Odroid XU4", "odroid-xu3")]
)
def test_counters_come_first(pi, product, key):
    becomes(pi, product)
    assert offered() == [key, f"{key}-utilisation"]


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("Revision\t: c03115\nModel\t\t: Raspberry Pi 4 Model B Rev 1.5", "pi-4b-utilisation"),
        ("Hardware\t: BCM2835\nRevision\t: a020d3", "pi-3b-plus-utilisation"),
        ("Hardware\t: ODROID-XU4\nRevision\t: 0100", "odroid-xu3"),
    ],
)
def test_a_container_has_no_device_tree(pi, lines, name):
    (pi.root / "proc/device-tree/model").unlink()
    pi.write({"proc/cpuinfo": cpuinfo("0xd03") + lines})
    assert offered()[0] == name


def test_a_module_on_another_makers_carrier(pi):
    becomes(pi, "Made-up Carrier")
    pi.write({"proc/device-tree/compatible": "made-up,carrier\0raspberrypi,4-compute-module\0brcm,bcm2711\0"})
    assert offered() == ["pi-cm4-utilisation"]


def test_only_boards_with_a_meter_point_to_it():
    pointing = {model.name for model in shipped_models() if "perfatlas power measure" in model.about}
    assert pointing == {"pi-5-utilisation", "pi-500-utilisation", "pi-cm5-utilisation"}


@pytest.mark.parametrize("product", ["Raspberry Pi Zero 2 W", "Raspberry Pi 50", "Hardkernel Odroid XU"])
def test_another_machine_is_told_how_to_get_a_model_and_nothing_runs(pi, product):
    becomes(pi, product)
    with pytest.raises(BadInput, match=rf"no model for this machine \({product}\).*calibrate.*power fit"):
        estimate(offered_models(None), None, Options(command=["touch", "ran"]))
    assert not Path("ran").exists()


def test_a_pi_4_needs_neither_perf_nor_perfatlas_nor_a_download(pi):
    becomes(pi, "Raspberry Pi 4 Model B Rev 1.2")
    export_estimator(None, Path("watts.py"))
    with ticking_stat(pi, busy=1, idle=3):
        arguments = ["--perf", "absent", "--system", "--seconds", "0.3", "--json", "-"]
        done = subprocess.run(
            [oldest_python(), "-IS", "watts.py", *arguments], capture_output=True, text=True
        )
    result = json.loads(done.stdout)
    expected = load_model("pi-4b-utilisation").predict(pd.DataFrame({"utilisation": [0.25, 0]}))
    assert (result["mean_watts"], result["idle_watts"]) == pytest.approx(expected)
    assert result["watts_interval"][0] < result["mean_watts"] < result["watts_interval"][1]
    assert "Model pi-4b-utilisation: from utilisation" in done.stderr


def test_a_pi_3_without_counters_falls_back_on_utilisation_and_says_so(pi):
    becomes(pi, "Raspberry Pi 3 Model B Rev 1.2")
    pi.perf(rates={})
    assert estimate(offered_models(None), None, Options(command=["sleep", "0.1"], json="out")) == 0
    result = json.loads(Path("out").read_text())
    assert result["model"] == "pi-3b-utilisation"
    assert "would see what the cores do, but there are no hardware counters" in result["warnings"][0]
    assert 1 < result["idle_watts"] <= result["mean_watts"] < 7


def test_a_published_model_is_taken_by_name_from_a_clone(pi):
    pi.write({"models/Raspberry Pi/rbp4b1.2-64/rbp4b1.2-64.json": LINE})
    assert open_model("rbp4b1.2-64").predict({}, 1, utilisation=0.25) == 3


def test_a_download_is_checked_and_cached(pi, monkeypatch):
    name = "rbp3b+1.3"
    address = f"/joular/powermodels/{joular.JOULAR_COMMIT}/" + quote(f"Raspberry Pi/{name}/{name}.json")
    pinned = joular.JOULAR_MODELS[name]._replace(sha256=hashlib.sha256(LINE.encode()).hexdigest())
    monkeypatch.setitem(joular.JOULAR_MODELS, name, pinned)
    with serving(monkeypatch) as site:
        with pytest.raises(Unavailable, match=r"404.*--models FOLDER"):
            joular.joular_model(name, site.url)
        site.files[address] = LINE.replace("4", "5").encode()
        with pytest.raises(Unavailable, match="checksum"):
            joular.joular_model(name, site.url)
        site.files[address] = LINE.encode()
        watts = [joular.joular_model(name, site.url).predict({}, 1, utilisation=0.5) for _ in range(2)]
        assert (watts, len(site.requests)) == ([4, 4], 3)


def test_the_pinned_checksums_are_the_published_files(shared_data):
    folder = shared_data / "power/joular-models"
    found = {file.stem: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.rglob("*.json")}
    assert found == {name: model.sha256 for name, model in joular.JOULAR_MODELS.items()}
    watts = joular.joular_model("rbp5b1.0-64", str(folder)).predict({}, 1, utilisation=0.1)
    assert watts == pytest.approx(4.749, abs=1e-3)


@pytest.mark.parametrize("model", shipped_models(), ids=lambda model: model.name)
def test_a_shipped_model_fits_the_counters_and_knows_its_error(model):
    assert len(set(model.events) - {"TOT_CYC"}) <= 6
    assert f"{model.error_percent:.0f}%" in model.about
    assert all(source["authors"] in model.about for source in model.document["sources"])
    assert ("ODbL" in model.about) == model.document["licence"].startswith("ODbL")
    if not model.events:
        for ghz in model.ranges.get("frequency_ghz", [1.5]):
            loads = pd.DataFrame({"utilisation": [0, 0.25, 0.5, 0.75, 1], "frequency_ghz": ghz})
            assert pd.Series(load_model(model.name).predict(loads)).is_monotonic_increasing
