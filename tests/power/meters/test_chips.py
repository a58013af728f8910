"""INA chips and the PMIC, as made-up files in the form that their drivers give."""

import shutil

import pytest
from pytest import approx

from perfatlas.power.onboard.errors import BadInput, Unavailable
from perfatlas.power.onboard.meters.kinds import open_meter
from perfatlas.power.onboard.meters.meter import Unsettled
from perfatlas.power.onboard.meters.pmic import pmic_rails
from tests.power.campaign.rig import CHIP, measured

ORIN = {"VDD_GPU_SOC": 2.4, "VDD_CPU_CV": 8, "VIN_SYS_5V0": 4}


def chip(pi, name, files, folder=CHIP):
    shutil.rmtree(pi.root / folder, ignore_errors=True)
    pi.write({f"{folder}/{file}": value for file, value in (files | {"name": name}).items()})


def declare(pi, file, number):
    (path := pi.root / CHIP / "device/of_node" / file).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(number.to_bytes(4, "big"))


def ina3221(pi, rails, microohms=2000, folder=CHIP):
    files = {"curr4_input": 9999, "in7_label": "sum of shunt voltages"}
    for channel, (label, watts) in enumerate(rails.items(), 1):
        files |= {f"in{channel}_input": 5000, f"curr{channel}_input": round(-200 * watts)}
        files |= {f"shunt{channel}_resistor": microohms}
        files |= {f"in{channel}_label": label} if isinstance(label, str) else {}
    chip(pi, "ina3221", files, folder)


def read(**settings):
    return next(open_meter({"kind": "hwmon"} | settings).readings())


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("ina219", {"shunt_resistor": 10_000, "power1_input": 30_000_000}),
        ("ina226", {"shunt_resistor": 10_000, "power1_input": 30_000_000}),
        ("ina238", {"power1_input": 30_000_000}),
        ("ina238", {"power1_input": 30_000_000, "in0_input": 60, "curr1_input": 6000, "curr1_max": 1}),
        ("ina238", {"power1_input": 120_000_000, "in0_input": 60, "curr1_input": 24_000}),
        ("ina228", {"power1_input": 120_000_000, "curr1_max": 1}),
        ("ina233", {"power1_input": 150_000_000}),
        ("ina3221", {"shunt1_resistor": 10_000, "in1_input": 5000, "curr1_input": 6000}),
    ],
)
def test_a_guessed_shunt_is_asked_for_and_then_corrected(pi, name, files):
    """Each is 3 W through R100."""
    chip(pi, name, files)
    for settings in ({}, {"scale": 1.1}):
        with pytest.raises(Unsettled, match="--shunt-ohms"):
            read(**settings)
    assert read(shunt_ohms=0.1).watts == approx(3)


def test_with_a_guessed_shunt_nothing_is_run_or_written(pi, tmp_path):
    with pytest.raises(BadInput, match="only guesses"):
        measured(command=["touch", "ran"], prometheus=tmp_path / "w.prom")
    assert [file.name for file in tmp_path.iterdir()] == ["the pi"]
    assert measured(system=True, seconds=0.05, scale=0.1)["mean_watts"] == approx(3.2)


def test_a_shunt_that_the_driver_was_told_is_no_guess(pi):
    declare(pi, "shunt-resistor", 10_000)
    assert read(max_watts=40).watts == approx(32)
    chip(pi, "ina238", {"power1_input": 3_000_000})
    declare(pi, "shunt-resistor", 15_000)
    assert (read().watts, read(shunt_ohms=0.03).watts) == approx((3, 1.5))
    ina3221(pi, {1: 0, 2: 3}, microohms=10_000)
    declare(pi, "input@1/shunt-resistor-micro-ohms", 10_000)
    assert read().watts == approx(3)
    for name in ("ina260", "ina780"):
        chip(pi, name, {"power1_input": 3_000_000})
        assert read().watts == 3


def test_a_shunt_in_the_device_tree_is_asked_for_if_its_watts_are_impossible(pi):
    chip(pi, "ina238", {"power1_input": 45_000_000})
    declare(pi, "shunt-resistor", 1000)
    with pytest.raises(Unsettled, match=r"0\.001 ohm.*45 W.*--shunt-ohms"):
        read()
    assert read(shunt_ohms=0.015).watts == approx(3)


def test_rails_of_unknown_wiring_are_asked_for_and_each_is_given(pi):
    ina3221(pi, {"SUPPLY": 9, "FAN": 1, "DISK": 2})
    with pytest.raises(Unsettled, match=r"1 SUPPLY, 2 FAN, 3 DISK.*--channel 1,2,3"):
        read()
    assert (read(channel=1).watts, read(channel=[2, 3]).watts) == approx((9, 3))
    result = measured(system=True, seconds=0.05, channel="2,3")
    assert {name: (part["joules"], part["in_total"]) for name, part in result["parts"].items()} == {
        name: (approx(watts * result["seconds"]), name != "SUPPLY")
        for name, watts in {"SUPPLY": 9, "FAN": 1, "DISK": 2}.items()
    }
    pi.write({f"{CHIP}/in{channel}_enable": 0 for channel in (1, 2)})
    assert read().watts == approx(2)
    with pytest.raises(Unavailable, match="Its channels: 3 DISK"):
        read(channel=1)


def test_a_jetsons_rails_give_its_total(pi):
    ina3221(pi, {"VDD_IN": 7, "VDD_CPU_GPU_CV": 3, "VDD_SOC": 2})
    assert read().watts == approx(7)
    ina3221(pi, ORIN)
    ina3221(pi, {"NC": 0, "VDDQ_VDD2_1V8AO": 1}, folder="sys/class/hwmon/hwmon2")
    assert (read().watts, read().parts) == (approx(14.4), approx(ORIN | {"VDDQ_VDD2_1V8AO": 1}))


def test_one_of_several_chips_must_be_chosen(pi):
    ina3221(pi, {1: 0, 2: 15}, microohms=10_000, folder="sys/class/hwmon/hwmon2")
    assert read(device="ina3221", channel=2, shunt_ohms=0.05).watts == approx(3)
    with pytest.raises(Unavailable, match=r"several.*ina219.*ina3221"):
        read()


def test_a_chip_at_the_end_of_its_range_or_at_zero_is_not_believed(pi):
    chip(pi, "ina226", {"shunt_resistor": 100_000, "in1_input": 5000, "power1_input": 4_095_000})
    assert "end of its range, 4.1 W" in measured(system=True, seconds=0.05)["warnings"][0]
    pi.write({f"{CHIP}/power1_input": 0})
    with pytest.raises(Unavailable, match="reads 0 W"):
        read()


def test_a_pi_5_gives_its_input_power_and_says_so(pi):
    shutil.rmtree(pi.root / "sys/class/hwmon")
    rails = ["A_A current(0)=2.0A", "B_A current(1)=0.5A", "EXT_V volt(4)=5.0V", "B_V volt(2)=3.0V"]
    pi.write({"bin/pmic_read_adc": "\n".join([*rails, "A_V volt(3)=1.0V"])})
    result = measured(system=True, seconds=0.05)
    assert (result["mean_watts"], result["uncorrected_watts"]) == approx((1.1451 * 3.5 + 0.5879, 3.5))
    assert "corrected to the board's input power" in result["meter"]
    assert {name: part["mean_watts"] for name, part in result["parts"].items()} == approx({"A": 2, "B": 1.5})
    assert result["sampling_core_percent"] >= 0
    for options, watts in (({"scale": 1}, 3.5), ({"scale": 2, "offset_watts": 1}, 8)):
        assert measured(system=True, seconds=0.05, **options)["mean_watts"] == approx(watts)


def test_recorded_chips(pi, shared_data):
    folder = shared_data / "meters"
    rails = pmic_rails((folder / "pi5-pmic_read_adc.txt").read_text())
    assert (len(rails), sum(rails.values())) == (12, approx(10.800, abs=1e-3))
    chip(
        pi,
        "ina219",
        dict(line.split("\t") for line in (folder / "hwmon-ina219.tsv").read_text().splitlines()),
    )
    assert read().watts == approx(0.176)
