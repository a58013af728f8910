"""`power estimate` without a model: which one each board gets, and where it comes from."""

import hashlib
import json
import subprocess
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest

from perfatlas.power import load_model
from perfatlas.power.models import offered_models
from perfatlas.power.models.export import export_estimator
from perfatlas.power.onboard.errors import BadInput, Unavailable
from perfatlas.power.onboard.known import joular
from perfatlas.power.onboard.watch.commands import estimate
from perfatlas.power.onboard.watch.options import Options
from perfatlas.power.shipped import shipped_models
from tests.loopback import serving
from tests.power.campaign.rig import oldest_python, ticking_stat

# In the published form, which lacks its last brace, with numbers of our own.
LINE = json.dumps({"pi": {"linear": {"u": "4", "c": "2"}, "polynomial": {"intercept": "9"}}})[:-1]


def becomes(pi, product, arch="aarch64"):
    pi.write({"proc/device-tree/model": f"{product}\0", "proc/sys/kernel/arch": arch})
    pi.write({f"models/Raspberry Pi/{name}/{name}.json": LINE for name in joular.JOULAR_MODELS})


@pytest.mark.parametrize(
    ("product", "arch", "names", "words"),
    [
        ("Raspberry Pi 4 Model B Rev 1.1", "armv7l", ["rbp4b1.1"], "not validated by us"),
        ("Raspberry Pi 4 Model B Rev 1.5", "aarch64", ["rbp4b1.2-64"], "nearest revision"),
        ("Raspberry Pi 400 Rev 1.0", "armv7l", ["rbp4001.0-64"], "under a 64-bit system"),
        ("Raspberry Pi 5 Model B Rev 1.0", "aarch64", ["rbp5b1.0-64"], "Noureddine and Kanso"),
        ("Raspberry Pi 3 Model B Plus Rev 1.3", "armv7l", ["rbp3b+1.3"], "ODbL"),
        ("Raspberry Pi Model B Rev 2", "armv6l", ["rbp1b2"], "ODbL"),
        ("Raspberry Pi 3 Model B Rev 1.2", "aarch64", ["pi-3b", "pi-3b-utilisation"], "at the wall"),
        ("Hardkernel Odroid XU4", "armv7l", ["odroid-xu3", "odroid-xu3-utilisation"], "held-out workloads"),
    ],
)
def test_a_board_is_recognised(pi, product, arch, names, words):
    becomes(pi, product, arch)
    models = list(offered_models(None))
    assert [model.name for model in models] == names
    assert words in models[0].about


@pytest.mark.parametrize("product", ["Raspberry Pi Zero 2 W Rev 1.0", "Raspberry Pi 500 Rev 1.0", "ThinkPad"])
def test_another_machine_is_told_how_to_get_a_model_and_nothing_runs(pi, product):
    becomes(pi, product)
    with pytest.raises(BadInput, match=rf"no model for this machine \({product}\).*power fit"):
        estimate(offered_models(None), None, Options(command=["touch", "ran"]))
    assert not Path("ran").exists()


def test_a_pi_4_needs_neither_perf_nor_perfatlas(pi):
    becomes(pi, "Raspberry Pi 4 Model B Rev 1.2")
    export_estimator(None, Path("watts.py"))
    with ticking_stat(pi, busy=1, idle=3):
        arguments = ["--perf", "absent", "--system", "--seconds", "0.3", "--json", "-"]
        done = subprocess.run(
            [oldest_python(), "-IS", "watts.py", *arguments], capture_output=True, text=True
        )
    result = json.loads(done.stdout)
    assert (result["mean_watts"], result["idle_watts"], result["process_watts"]) == pytest.approx(
        (3, 2, None)
    )
    assert "Model rbp4b1.2-64: a line in CPU utilisation" in done.stderr


def test_a_pi_3_without_counters_falls_back_on_utilisation_and_says_so(pi):
    becomes(pi, "Raspberry Pi 3 Model B Rev 1.2")
    pi.perf(rates={})
    assert estimate(offered_models(None), None, Options(command=["sleep", "0.1"], json="out")) == 0
    result = json.loads(Path("out").read_text())
    assert result["model"] == "pi-3b-utilisation"
    assert "pi-3b errs less, but there are no hardware counters" in result["warnings"][0]
    assert 3 < result["idle_watts"] <= result["mean_watts"] < 7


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
    assert f"{model.error_percent:.1f}%" in model.about
    if not model.events:
        for ghz in model.ranges["frequency_ghz"]:
            loads = pd.DataFrame({"utilisation": [0, 0.25, 0.5, 0.75, 1], "frequency_ghz": ghz})
            assert pd.Series(load_model(model.name).predict(loads)).is_monotonic_increasing
