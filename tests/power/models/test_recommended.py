import numpy as np
import pytest

from perfatlas.power.data.paper_events import RATIO_EVENTS
from perfatlas.power.data.samples import Samples
from perfatlas.power.data.synthetic import synthetic_table
from perfatlas.power.models.fitting import recommended
from perfatlas.power.models.fitting.folds import inner_groups
from perfatlas.power.models.fitting.validation import hold_out, percent_errors
from perfatlas.power.models.names import BASELINES
from perfatlas.power.models.published import TABLE_1
from tests.power.models.power_tables import held_out_error, lawful_table

# Readings with 1% of noise are off by 0.8% on average, which no model can beat.
TABLES = {
    "volts": lawful_table(),
    "no volts": lawful_table(volts=False),
    "a supply's volts": lawful_table().assign(volts=5.1),
    "one frequency": lawful_table(ghz=(1.2,), volts=False, workloads=12),
    "a frequency for each run": lawful_table(ghz=np.linspace(0.6, 1.8, 26), workloads=7),
    "three boards": lawful_table(boards=3),
    "other events": lawful_table().rename(
        columns={"TOT_CYC": "event_z", "TOT_INS": "event_b", "L2_DCM": "event_c"}
    ),
    "an idle run without cycles": lawful_table().pipe(
        lambda t: t.assign(TOT_CYC=t.TOT_CYC * (t.workload != "w0"))
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_it_finds_the_law_of_many_kinds_of_table(name):
    assert held_out_error("recommended", TABLES[name]) < 2


@pytest.mark.parametrize("model", ["physical", "recommended"])
def test_an_exact_law_is_found_exactly(model):
    assert held_out_error(model, lawful_table(noise=0)) < 0.05


def test_an_idle_board_is_predicted_from_busy_runs():
    samples = Samples.of(lawful_table(workloads=15, boards=2))
    errors = percent_errors(
        hold_out("recommended", samples, "leave_workload_out", 0).predicted, samples.watts
    )
    assert errors[samples.workloads == 0].mean() < 4


def test_it_takes_the_papers_form_where_that_is_the_truth():
    table = synthetic_table(programs=12)
    ratios = sum(TABLE_1[event] * table[event] / table["TOT_CYC"] for event in RATIO_EVENTS)
    table["watts"] = -2.656 + ratios + 0.221 * table["threads"] + 3.546 * table["frequency_ghz"]
    assert held_out_error("recommended", table) < 0.05 < 1 < held_out_error("physical", table)


def test_it_learns_nothing_from_noise():
    table = lawful_table(workloads=12)
    table["watts"] = np.random.default_rng(0).lognormal(1, 0.2, len(table))
    assert held_out_error("recommended", table) == pytest.approx(
        held_out_error("no_counters", table), rel=0.12
    )


def test_wild_readings_do_not_spoil_other_runs():
    table = lawful_table(workloads=10)
    wild = table.index.isin([20, 50, 80])
    table.loc[wild, "watts"] *= [5, 0.05, 2]
    samples = Samples.of(table)
    errors = percent_errors(
        hold_out("recommended", samples, "leave_workload_out", 0).predicted, samples.watts
    )
    assert errors[~wild].mean() < 2


def test_a_dozen_runs_beat_the_baseline():
    table = lawful_table(ghz=(1.2,), volts=False, workloads=5).query("workload != 'w0'")
    assert held_out_error("recommended", table) < held_out_error("no_counters", table) / 2


def test_it_matches_the_root_of_utilisation_where_counters_only_tell_workloads_apart():
    random = np.random.default_rng(0)
    table = lawful_table(boards=2, ghz=(1.2,), volts=False)
    table["utilisation"] = random.uniform(0.01, 1, len(table))
    quirks = table["workload"].map({f"w{n}": random.lognormal(0, 0.05) for n in range(8)})
    table["watts"] = np.where(table["board"] == "b0", 80, 150) * (1 + np.sqrt(table["utilisation"])) * quirks
    assert held_out_error("recommended", table) < 1.1 * held_out_error("root_utilisation", table) < 7


def test_two_workloads_are_held_out_whole_inside_a_fit():
    samples = Samples.of(lawful_table(workloads=2))
    assert list(inner_groups(samples)) == list(samples.workloads)


def test_the_root_of_the_cycles_is_a_baseline_that_it_matches():
    table = lawful_table(workloads=4, ghz=(1.2,), volts=False)
    table["utilisation"] = np.random.default_rng(0).uniform(0.01, 1, len(table))
    table["watts"] = 80 + 1e-3 * np.sqrt(table["TOT_CYC"])
    assert held_out_error("root_cycles", table) < 1e-6
    assert held_out_error("recommended", table) < 0.05 < 1 < held_out_error("cycles", table)


def heavy_workloads_error(seed):
    """Train on three light workloads. The watts follow the root of the load, with a quirk for each."""
    table = lawful_table(workloads=5, ghz=(1.2,), volts=False, seed=seed).query("workload != 'w0'")
    heavy = (table["workload"] == "w4").to_numpy()
    table["utilisation"] = table["threads"] / 4 * np.where(heavy, 1, 0.15)
    table[["TOT_CYC", "TOT_INS", "L2_DCM"]] *= np.where(heavy, 1, 0.15)[:, None]
    quirks = np.repeat(np.random.default_rng(seed).lognormal(0, 0.04, 4), 3)
    samples = Samples.of(table.assign(watts=80 * (1 + np.sqrt(table["utilisation"])) * quirks))
    predicted = recommended.Recommended().fit(samples.take(~heavy)).predict(samples.take(heavy))
    return percent_errors(predicted, samples.watts[heavy]).mean()


def test_doubting_rich_recipes_on_three_workloads_helps_with_a_heavier_one(monkeypatch):
    doubting = np.mean([heavy_workloads_error(seed) for seed in range(12)])
    monkeypatch.setattr(recommended, "FEWEST_FOR_CURVES", 0)
    monkeypatch.setattr(recommended, "FEWEST_FOR_RICH", 0)
    assert doubting < 0.75 * np.mean([heavy_workloads_error(seed) for seed in range(12)])


@pytest.mark.parametrize("model", BASELINES)
def test_a_baseline_on_several_boards_is_that_of_each_board_alone(model):
    table = lawful_table(workloads=4, boards=2).assign(
        utilisation=lambda t: t.TOT_CYC / t.frequency_ghz / 9e9
    )
    table.loc[table["board"] == "b1", "watts"] *= 40
    alone = np.mean([held_out_error(model, own) for _, own in table.groupby("board")])
    assert held_out_error(model, table) == pytest.approx(alone)
