import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.power import read_perf
from perfatlas.power.campaign.settings import MeterSettings
from perfatlas.power.campaign.watts import run_powers
from perfatlas.power.data.meter_log import MeterColumns, MeterLog, estimate_lag, load_meter_log, window_means

NOON = 1_743_422_400  # 2025-03-31 12:00 UTC
LOGS = {
    "plain": f"time,watts\n{NOON},3.25\n{NOON + 1},4.5\n",
    "no header": f"{NOON}.0 3.25\n{NOON + 1}.0 4.5\n",
    "no header, dates": "2025-03-31T12:00:00Z,3.25\n2025-03-31T12:00:01Z,4.5\n",
    "milli": f"Meter 2\n\nTimestamp (ms);Power (mW)\n{NOON}000;3250\n{NOON + 1}000;4500\n",
    "nano": f"time,P\n{NOON}000000000,3.25\n{NOON + 1}000000000,4.5\n",
    "newest first": f"time,watts\n{NOON + 1},4.5\n{NOON},3.25\n",
    "zone": "time,power\n2025-03-31T14:00:00+02:00,3.25 W\n2025-03-31T14:00:01+02:00,4500 mW\n",
    "local": "Date;Time;Power\n31.03.2025;21:00:00,0;3,25\n31.03.2025;21:00:01,0;4,5\n",
    "month first": "time,watts\n3/31/25 9:00:00 PM,3.25\n3/31/25 9:00:01 PM,4.5\n",
    "spreadsheet days": "time,watts\n45747.875,3.25\n45747.87501157407,4.5\n",
    "direct current": f"time voltage_V current_mA energy_Ws\n{NOON} 5 650 0\n{NOON + 1} 5 900 4\n",
    "mains": f"time,Voltage,Current,Power factor\n{NOON},100,0.065,0.5\n{NOON + 1},100,0.09,0.5\n",
    "JSON lines": 'x {"Time":"2025-03-31T21:00:00","E":{"ApparentPower":7,"Power":3.25}}\n'
    'x {"Time":"2025-03-31T21:00:01","E":{"ApparentPower":9,"Power":4.5}}\nx {"Time":"20',
    "being written": "time,watts\n2025-03-31T12:00:00Z,3.25\n2025-03-31T12:00:01Z,4.5\n2025-0",
    "gaps and twins": f"time,watts\n{NOON},3\n{NOON},3.5\n{NOON}.5,\n,9\n{NOON + 1},4.5\n",
}


@pytest.mark.parametrize("text", LOGS.values(), ids=LOGS)
def test_logs_as_meters_write_them(tmp_path, text):
    (tmp_path / "log").write_text(text)
    log = load_meter_log(tmp_path / "log", MeterColumns(timezone="Asia/Tokyo"))
    assert log.seconds - NOON == pytest.approx([0, 1], abs=1e-3)
    assert log.watts == pytest.approx([3.25, 4.5])


def test_times_of_day_pass_midnight(tmp_path):
    (tmp_path / "log").write_text("time,watts\n23:59:59.5,3\n00:00:01,4\n")
    log = load_meter_log(tmp_path / "log")
    assert (np.diff(log.seconds)[0], log.has_dates) == (1.5, False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,volts,amps\n1,230,0.03\n", "line 2.*mains"),
        ("time,power_a,power_b\n1,2,3\n", "'power_a' or 'power_b'"),
        ("time,celsius\n1,2\n", "no column of watts"),
        ("time,watts\n100,3\n101,3\n102,3\n1,3\n", "line 5.*steps back by 101 s"),
        ("time,watts\n01/02/2025 10:00:00,3\n", "day or the month first"),
        ("time,watts\n2025-03-31 10:00:00,3\nnow,3\n", "line 3.*'now' is not a time"),
        ("time,watts\n0001-01-19 10:00:00,3\n", "line 2.*not a time"),
        ("time,watts\n1,OL\n", "line 2.*not a number"),
        ("time,watts\n", "no row"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, words):
    (tmp_path / "log").write_text(text)
    with pytest.raises(ValueError, match=f"log.*{words}"):
        load_meter_log(tmp_path / "log")


def test_recorded_logs(shared_data):
    wall = load_meter_log(shared_data / "meters/hioki3334-rpi3b.csv")
    assert (wall.seconds[0], wall.watts[0]) == pytest.approx((1560310970.98, 3.2847282), abs=1e-6)
    usb = load_meter_log(shared_data / "meters/fnirsi-usb.txt")
    assert (len(usb.seconds), np.diff(usb.seconds).min() > 0) == (9, True)


def test_the_recorded_pi_meter_is_a_fifth_of_a_second_late(shared_data):
    folder = shared_data / "power/rpi3b-seelab"
    cycles = read_perf(folder / "cpu_measure/perf2_600.txt").query("event == 'cpu-cycles'")
    log = load_meter_log(folder / "pwr_measure/cpu_perf2_600.txt", MeterColumns("time_stamp"))
    starts = np.append(0, cycles.time[:-1])
    assert estimate_lag(log, starts, cycles.time, cycles.value).seconds == pytest.approx(0.2, abs=0.05)


@given(st.lists(st.floats(0, 20), min_size=11, max_size=11), st.floats(0, 4), st.floats(4.5, 10))
def test_a_windows_mean_is_that_of_a_fine_grid(watts, start, end):
    log = MeterLog(np.arange(11.0), np.array(watts))
    expected = np.interp(np.linspace(start, end, 20_001), log.seconds, watts).mean()
    assert window_means(log, [start], [end])[0] == pytest.approx(expected, abs=2e-3)


def test_no_mean_across_a_gap_or_beyond_the_log():
    log = MeterLog(np.r_[0:10, 30:40].astype(float), np.full(20, 3.0))
    assert window_means(log, [1, 8, 38], [5, 32, 50]) == pytest.approx([3, np.nan, np.nan], nan_ok=True)


def metered(path, ahead, seed=0, follows=True):
    """Twelve runs with rests between them, their true watts, and a noisy log whose clock is `ahead`."""
    random = np.random.default_rng(seed)
    threads = random.choice([1, 2, 4], 12)
    runs = pd.DataFrame(
        {"threads": threads, "seconds": 5.0, "rest_seconds": 5.0, "product": "Raspberry Pi 4"}
    )
    runs = runs.assign(started=NOON + np.cumsum(random.uniform(11, 13, 12)), TOT_CYC=threads * 6e9)
    truth = 2 + threads * random.uniform(0.6, 0.9, 12)
    times = NOON + np.arange(-40, 200, 0.25)
    watts = 2 + random.normal(0, 0.02, len(times))
    for start, level in zip(runs.started, truth, strict=True):
        watts[(times >= start) & (times < start + 5)] += (level - 2) * follows
    pd.DataFrame({"time": times + ahead, "watts": watts}).to_csv(path, index=False)
    return runs.assign(board_clock_ahead_seconds=ahead), truth


@pytest.mark.parametrize(
    ("ahead", "settings"),
    [
        (0, {}),
        (900, {"align": "board_clock"}),
        (7.5, {"lag_seconds": 7.5}),
        (-3607.3, {"align": "lag"}),
        (40 - NOON, {"align": "lag"}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_campaign_gets_its_watts_from_a_log(tmp_path, ahead, settings, seed):
    runs, truth = metered(tmp_path / "log.csv", ahead, seed)
    (tmp_path / "earlier.csv").write_text(f"time,watts\n{NOON - 9e4},2\n")
    logs = [tmp_path / "log.csv"] if settings.get("align") == "lag" else [tmp_path]
    powers = run_powers(runs, MeterSettings(kind="log", logs=logs, **settings))
    assert [power.watts for power in powers] == pytest.approx(truth, rel=0.015)


def test_a_log_that_does_not_follow_the_runs_gives_no_watts(tmp_path):
    runs, _ = metered(tmp_path / "log.csv", 0, follows=False)
    with pytest.warns(UserWarning, match="no one lag"):
        powers = run_powers(runs, MeterSettings(kind="log", logs=[tmp_path], align="lag"))
    assert {power.flag for power in powers} == {"no_power"}


def test_a_log_on_a_wrong_clock_is_not_taken_for_the_runs(tmp_path):
    runs, _ = metered(tmp_path / "log.csv", 6)
    with pytest.warns(UserWarning, match=r"follows the runs 6\.\d s later"):
        powers = run_powers(runs, MeterSettings(kind="log", logs=[tmp_path]))
    assert {power.flag for power in powers} == {"no_power"}
