import shutil

import pytest

from perfatlas.power.campaign.settings import MeterSettings
from perfatlas.power.onboard.errors import Unavailable
from perfatlas.power.onboard.meter_text import pmic_watts, watts_in
from perfatlas.power.onboard.runner import cpufreq
from perfatlas.power.onboard.sensors import meters, system
from perfatlas.power.onboard.sensors.health import Health, cool_down
from tests.power.campaign.rig import CHIP, CLOCK, POLICY, cpuinfo, eventually, is_running

ZONE = "sys/class/powercap/intel-rapl:0"


def meter(**settings):
    return meters.open_meter(MeterSettings(interval_seconds=0.005, **settings).model_dump())


def recorded(shared_data, name):
    return dict(line.split("\t") for line in (shared_data / "meters" / name).read_text().splitlines())


def test_an_ina219_is_corrected_for_its_shunt(pi):
    assert meter().watts() == 32
    assert meter(kind="hwmon", shunt_ohms=0.1).watts() == pytest.approx(3.2)


def test_an_ina3221_multiplies_a_channel_and_must_be_chosen_among_several(pi):
    files = {"name": "ina3221", "in2_input": 5000, "curr2_input": -3000, "shunt2_resistor": 10_000}
    pi.write({f"sys/class/hwmon/hwmon2/{name}": value for name, value in files.items()})
    assert meter(kind="hwmon", device="ina3221", channel=2, shunt_ohms=0.05).watts() == pytest.approx(3)
    with pytest.raises(Unavailable, match=r"several.*ina219.*ina3221"):
        meter()


def test_rapl_wraps_and_counts_each_package_once(pi, monkeypatch):
    shutil.rmtree(pi.root / "sys/class/hwmon")
    for zone, name in ((ZONE, "package-0"), (f"{ZONE}:0", "core"), (ZONE.replace(":0", ":1"), "psys")):
        pi.write({f"{zone}/name": name, f"{zone}/energy_uj": 99_000_000})
        pi.write({f"{zone}/max_energy_range_uj": 99_999_999})
    times = iter([10, 12])

    def clock():
        now = next(times)
        if now == 12:
            pi.write({f"{ZONE}/energy_uj": 7_000_000, f"{ZONE}:0/energy_uj": 5})
        return now

    monkeypatch.setattr(meters, "time", type("time", (), {"monotonic": staticmethod(clock)}))
    assert next(meter().readings()) == pytest.approx((11, 4))


def test_the_pmic_pairs_rails_by_name(pi):
    shutil.rmtree(pi.root / "sys/class/hwmon")
    rails = ["A_A current(0)=2.0A", "B_A current(1)=0.5A", "EXT_V volt(4)=5.0V", "B_V volt(2)=3.0V"]
    pi.write({"bin/pmic_read_adc": "\n".join([*rails, "A_V volt(3)=1.0V"])})
    assert meter().watts() == 3.5


def test_recorded_meters(pi, shared_data):
    folder = shared_data / "meters"
    assert pmic_watts((folder / "pi5-pmic_read_adc.txt").read_text()) == pytest.approx(10.800, abs=1e-3)
    assert watts_in((folder / "tasmota-sensor.json").read_text()) == 34
    pi.write({f"{CHIP}/{name}": value for name, value in recorded(shared_data, "hwmon-ina219.tsv").items()})
    assert meter(kind="hwmon", shunt_ohms=0.1).watts() == pytest.approx(0.176)
    pi.write({name[1:]: value for name, value in recorded(shared_data, "sysfs-rapl-cpufreq.tsv").items()})
    assert meter(kind="rapl").description == "RAPL package-0"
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


@pytest.mark.parametrize(
    "settings",
    [
        {"command": "echo 3.5"},
        {"command": "echo time watts; echo 3.5; echo 3.5; sleep 600"},
        {"command": """printf '{\\n "a": {"x": 3.5},\\n "power": 9\\n}\\n'""", "field": "a.x"},
    ],
    ids=["once", "stream", "JSON"],
)
def test_a_command_is_read_until_it_is_stopped(settings):
    command = meter(kind="command", **settings)
    with meters.sampling(command) as readings:
        eventually(lambda: len(readings) >= 2)
    assert {watts for _, watts in readings} == {3.5}
    assert not is_running(command._process.pid)


def test_a_command_without_watts_is_quoted():
    broken = meter(kind="command", command="echo no device >&2")
    with pytest.raises(Unavailable, match="no watts, but 'no device'"), meters.sampling(broken):
        pass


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
