"""What meters print, and the board's clock, heat and throttling."""

import pytest

from perfatlas.power.onboard.errors import Unavailable
from perfatlas.power.onboard.meter_text import watts_in
from perfatlas.power.onboard.runner import cpufreq
from perfatlas.power.onboard.sensors import system
from perfatlas.power.onboard.sensors.health import Health, cool_down
from tests.power.campaign.rig import CLOCK, POLICY, cpuinfo


def test_recorded_values(pi, shared_data):
    folder = shared_data / "meters"
    assert watts_in((folder / "tasmota-sensor.json").read_text()) == 34
    lines = (folder / "sysfs-rapl-cpufreq.tsv").read_text().splitlines()
    pi.write(dict(line[1:].split("\t") for line in lines))
    assert system.clock_ghz(system.clock_files()) == 1.219917
    pi.write({"bin/get_throttled": (folder / "get_throttled.txt").read_text()})
    assert Health().summary(None)["throttling"] == "under-voltage, throttled"


@pytest.mark.parametrize(
    ("text", "watts"),
    [
        (" 3.25\r\n", 3.25),
        ("3,25", 3.25),
        ("power: 3.25", 3.25),
        ("5.1 V 0.6 A 3250 mW 12 Wh", 3.25),
        ('tele/plug {"ENERGY":{"ApparentPower":9,"Power":3.25}}', 3.25),
        ('{"meters":[{"power":"3.25"}]}', 3.25),
        ('{"a":{"power":1},"b":{"power":2}}', None),
        ("1700000000 3.25", None),
        ("3,250 mW", None),
        ("error 404", None),
        ("nan", None),
    ],
)
def test_watts_in_a_line(text, watts):
    assert watts_in(text) == watts


@pytest.mark.parametrize(("part", "core"), [("0xd03", "A53"), ("0xd08", "A72"), ("0xd0b", "A76")])
def test_the_core_is_detected(pi, part, core):
    pi.write({"proc/cpuinfo": cpuinfo(part, part)})
    assert system.core_name() == f"Cortex-{core}"


def test_a_clock_that_falls_below_its_setting_is_throttling(pi):
    health = Health()
    health.poll()
    assert (health.summary(1.2)["throttling"], health.summary(1.4)["throttling"]) == (
        "",
        "clock fell to 1.2 GHz",
    )


def test_the_rest_lasts_until_the_board_is_cool(pi, monkeypatch):
    temperatures = [50, 61, 70]
    monkeypatch.setattr("perfatlas.power.onboard.sensors.health.celsius", temperatures.pop)
    monkeypatch.setattr("perfatlas.power.onboard.sensors.health.COOLING_POLL_SECONDS", 0)
    cool_down(0, 60, 600)
    assert not temperatures


def test_the_range_never_inverts_and_a_reboot_voids_the_note(pi, monkeypatch):
    write, note = cpufreq._write_setting, pi.root / "note.json"

    def as_the_kernel(*arguments):
        write(*arguments)
        assert int(pi.clock()["scaling_min_freq"]) <= int(pi.clock()["scaling_max_freq"])

    monkeypatch.setattr(cpufreq, "_write_setting", as_the_kernel)
    pi.write({f"{POLICY}/scaling_max_freq": 600_000})
    cpufreq.set_clock(note, 1.4, None, sudo=False)
    cpufreq.restore_clock(note)
    assert pi.clock() == CLOCK | {"scaling_max_freq": "600000"}
    cpufreq.set_clock(note, 1.2, None, sudo=False)
    pi.write({"proc/sys/kernel/random/boot_id": "second boot"})
    cpufreq.restore_clock(note)
    assert (pi.clock()["scaling_max_freq"], note.exists()) == ("1200000", False)


def test_sudo_writes_the_settings_and_its_refusal_is_told(pi):
    pi.program("sudo", '#!/bin/sh\nshift; exec "$@"')
    cpufreq.set_clock(pi.root / "note.json", None, "performance", sudo=True)
    assert pi.clock() == CLOCK | {"scaling_governor": "performance"}
    pi.program("sudo", "#!/bin/sh\necho a password is required >&2; exit 1")
    with pytest.raises(Unavailable, match="a password is required"):
        cpufreq.restore_clock(pi.root / "note.json")
    assert (pi.root / "note.json").exists()
