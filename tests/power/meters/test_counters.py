"""RAPL, with made-up counters and a made-up clock."""

import shutil
from types import SimpleNamespace

import pytest
from pytest import approx

from perfatlas.power.onboard.errors import Unavailable
from perfatlas.power.onboard.meters import rapl
from perfatlas.power.onboard.meters.kinds import open_meter
from tests.power.campaign.rig import measured

RANGE = 65_532_610_987
SERVER = {
    "0": ("package-0", 100),
    "0:0": ("core", 70),
    "0:1": ("dram", 20),
    "1": ("package-1", 90),
    "1:0": ("dram", 10),
    "2": ("psys", 320),
}


class Counters:
    def __init__(self, pi, zones, starts=()):
        self.pi, self.zones, self.now = pi, zones, 0
        self.values = {zone: RANGE - 10**7 * (1 + index) for index, zone in enumerate(zones)} | dict(starts)
        self.run(0)

    def run(self, seconds):
        self.now += seconds
        for zone, (name, watts) in self.zones.items():
            self.values[zone] = (self.values[zone] + round(1e6 * watts * seconds)) % (RANGE + 1)
            files = {"name": name, "energy_uj": self.values[zone], "max_energy_range_uj": RANGE}
            self.pi.write({f"sys/class/powercap/intel-rapl:{zone}/{f}": value for f, value in files.items()})


@pytest.fixture
def machine(pi, monkeypatch):
    def make(zones, starts=(), **settings):
        counters = Counters(pi, zones, starts)
        monkeypatch.setattr(rapl, "time", SimpleNamespace(monotonic=lambda: counters.now, sleep=lambda _: 0))
        return counters, rapl.Rapl(settings)

    return make


@pytest.mark.parametrize(
    ("device", "watts"), [(None, 220), ("dram", 30), ("package-0,package-0/dram", 120), ("psys", 320)]
)
def test_each_domain_is_given_across_a_wrap_and_none_is_added_twice(machine, device, watts):
    counters, meter = machine(SERVER, device=device)
    counters.run(2)
    reading = meter.read()
    assert (reading.watts, reading.moment, reading.seconds) == approx((watts, 1, 2))
    assert reading.parts == approx(
        {"package-0": 100, "package-0/core": 70, "package-0/dram": 20, "psys": 320}
        | {"package-1": 90, "package-1/dram": 10}
    )


@pytest.mark.parametrize("device", ["package-0,core", "psys,dram"])
def test_zones_that_overlap_are_not_added(machine, device):
    with pytest.raises(Unavailable, match="includes"):
        machine(SERVER, device=device)


@pytest.mark.parametrize(
    ("names", "starts", "watts"),
    [
        (("package-0-die-0", "package-0-die-1"), (7e9, 7e9 + 4000), 45),
        (("package-0-die-0", "package-0-die-1"), (7e9, 3e9), 90),
        (("package-0", "package-1"), (7e9, 7e9), 90),
    ],
    ids=["mirrored dies", "dies of their own", "two sockets"],
)
def test_only_mirrored_dies_count_once(machine, names, starts, watts):
    counters, meter = machine(
        dict(zip("01", ((name, 45) for name in names), strict=True)), zip("01", map(int, starts), strict=True)
    )
    counters.run(1)
    assert meter.read().watts == approx(watts)


@pytest.mark.parametrize("value", [0, 10**9 - 1, 3 * 10**10], ids=["to zero", "a step back", "forwards"])
def test_a_reset_costs_one_reading(machine, value):
    counters, meter = machine({"0": ("package-0", 60)}, {"0": 10**9 + 10**7})
    counters.values["0"] = value
    counters.run(0.1)
    with pytest.raises(Unavailable, match="was reset"):
        meter.read()
    counters.run(0.1)
    assert meter.read().watts == approx(60)


def test_a_failed_read_loses_no_energy(pi, machine):
    counters, meter = machine(SERVER)
    counters.run(1)
    pi.write({"sys/class/powercap/intel-rapl:1/energy_uj": ""})
    with pytest.raises(Unavailable, match="no number"):
        meter.read()
    counters.run(1)
    assert meter.read()[1::2] == approx((220, 2))


def test_a_dead_package_gives_no_total_and_dead_dram_is_told(machine):
    counters, meter = machine(SERVER | {"0:1": ("dram", 0)})
    counters.run(1)
    assert (meter.read().watts, list(meter.doubts)) == (approx(200), ["package-0/dram"])
    counters.zones["1"] = ("package-1", 0)
    counters.run(1)
    with pytest.raises(Unavailable, match="package-1 does not move"):
        meter.read()


def test_a_named_zone_is_found_without_its_kind(pi):
    Counters(pi, SERVER)
    assert open_meter({"kind": "auto", "device": "package-1/dram"}).description == "RAPL package-1/dram"
    with pytest.raises(Unavailable, match=r"no hwmon meter drum.*its zones: package-0, "):
        open_meter({"kind": "auto", "device": "drum"})


def test_a_dead_counter_gives_no_watts_anywhere(pi, tmp_path):
    shutil.rmtree(pi.root / "sys/class/hwmon")
    Counters(pi, {"0": ("package-0", 0)})
    files = {"series": tmp_path / "w.csv", "prometheus": tmp_path / "w.prom"}
    result = measured(command=["sleep", "0.6"], interval=0.2, **files)
    assert (result["mean_watts"], result["joules"], result["status"]) == (None, None, 1)
    assert "does not move" in result["warnings"][0]
    assert {line.split(",")[2] for line in files["series"].read_text().splitlines()} == {"watts", ""}
    assert files["prometheus"].read_text() == ""
