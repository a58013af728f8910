"""Which setting of threads and clock does the work for the least energy, by the meter and by the models."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfatlas.power.data.samples import nearest_levels

GROUP = ["workload", "board"]
SETTING = ["threads", "frequency_ghz"]
SAME_TIME, OTHER_WORK = 1.15, 1.4
# The energy-delay product is joules times seconds, both for a unit of work.
OBJECTIVES = {"energy": "joules_per_work", "energy_delay": "energy_delay"}

ENERGY_COLUMNS = [*GROUP, *SETTING, "runs", "watts", "seconds_per_work", *OBJECTIVES.values()]
ENERGY_COLUMNS += ["spread_percent", "on_front"]
ADVICE_COLUMNS = [*GROUP, "objective", *SETTING, "seconds_per_work", "joules_per_work"]
ADVICE_COLUMNS += ["saving_percent", "slowdown_percent", "margin_percent", "is_clear"]
PICK_COLUMNS = ["objective", "picker", "cases", "right", "mean_loss_percent", "worst_loss_percent"]


class EnergyTables(NamedTuple):
    energy: pd.DataFrame
    """A row for each workload, board and setting whose work is known."""
    advice: pd.DataFrame
    """The meter's best setting for each workload, board and objective, against the fastest."""
    picks: pd.DataFrame
    """How often each model, or a rule of thumb, picks that setting, and what its picks cost beyond it."""


def work_done(runs: pd.DataFrame, fixed_work: Sequence[str]) -> pd.Series:
    """Each run's units of work; NaN if unknown. One start of a workload in `fixed_work` is one unit."""
    fixed = [
        name
        for name in runs["workload"].unique()
        if any(name == p or fnmatchcase(name, p) for p in fixed_work)
    ]
    known = runs.reindex(columns=["work", "starts", "TOT_INS"]).astype(float)
    starts = known["starts"].fillna(1)
    # The same time for clearly more instructions is a run of fixed time, whatever the config says.
    each = pd.DataFrame({"seconds": runs["seconds"], "instructions": known["TOT_INS"]}).div(starts, axis=0)
    groups = each.groupby([runs[key] for key in GROUP])
    spread = groups.transform("max") / groups.transform("min")
    is_timed = (spread["seconds"] < SAME_TIME) & (spread["instructions"] > OTHER_WORK)
    return known["work"].fillna(starts.where(runs["workload"].isin(fixed) & ~is_timed))


def _settings(runs: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """The means over each setting's runs, with each model's watts in a column of its name."""
    runs = runs.reindex(columns=[*GROUP, *SETTING, "seconds", "watts", "work"]).join(predicted)
    runs = runs[(runs["work"] > 0) & (runs["threads"] != 0)]
    if runs["frequency_ghz"].notna().any():
        runs["frequency_ghz"] = nearest_levels(runs["frequency_ghz"].to_numpy())
    runs["seconds_per_work"] = runs["seconds"] / runs["work"]
    runs["joules_per_work"] = runs["seconds_per_work"] * runs["watts"]
    groups = runs.groupby([*GROUP, *SETTING], dropna=False)
    table = groups[["watts", "seconds_per_work", "joules_per_work", *predicted]].mean()
    table["runs"] = groups.size()
    table["energy_delay"] = table["joules_per_work"] * table["seconds_per_work"]
    table["spread_percent"] = 100 * groups["joules_per_work"].std() / table["joules_per_work"]
    table = table.reset_index().sort_values(
        [*GROUP, "seconds_per_work", "joules_per_work"], ignore_index=True
    )
    # On the front, no other setting is both faster and cheaper.
    cheapest_so_far = table.groupby(GROUP)["joules_per_work"].cummin()
    return table.assign(on_front=~table[GROUP].assign(least=cheapest_so_far).duplicated())


def _advice(table: pd.DataFrame, objective: str) -> pd.DataFrame:
    column = OBJECTIVES[objective]
    fastest = table.groupby(GROUP)[["seconds_per_work", "joules_per_work"]].transform("first")
    table = table.assign(
        objective=objective,
        saving_percent=100 * (1 - table["joules_per_work"] / fastest["joules_per_work"]),
        slowdown_percent=100 * (table["seconds_per_work"] / fastest["seconds_per_work"] - 1),
    ).sort_values([*GROUP, column])
    following = table.groupby(GROUP)[[column, "spread_percent"]].shift(-1)
    table["margin_percent"] = 100 * (following[column] / table[column] - 1)
    noise = np.hypot(table["spread_percent"], following["spread_percent"])
    table["is_clear"] = (table["margin_percent"] > noise).astype("boolean").mask(noise.isna())
    return table.drop_duplicates(GROUP)[ADVICE_COLUMNS]


def _picks(table: pd.DataFrame, objective: str, models: Sequence[str]) -> pd.DataFrame:
    cost = table[OBJECTIVES[objective]]
    loss = 100 * (cost / cost.groupby([table[key] for key in GROUP]).transform("min") - 1)
    alike = loss.groupby([table[key] for key in ("board", *SETTING)], dropna=False)
    guesses = {model: cost / table["watts"] * table[model] for model in models}
    guesses["fastest"] = table["seconds_per_work"]
    guesses["best_of_others"] = (alike.transform("sum") - loss) / (alike.transform("size") - 1)
    rows = []
    for picker, guess in guesses.items():
        picked = table[GROUP].assign(guess=guess).dropna().groupby(GROUP)["guess"].idxmin()
        if len(losses := loss[picked]):
            rows.append((objective, picker, len(losses), (losses == 0).sum(), losses.mean(), losses.max()))
    return pd.DataFrame(rows, columns=PICK_COLUMNS)


def energy_tables(
    runs: pd.DataFrame, fixed_work: Sequence[str], predictions: pd.DataFrame | None
) -> EnergyTables:
    """`predictions` follow the order of `runs`. A model's energy is its watts times the measured time."""
    predicted = pd.DataFrame(index=runs.index)
    if predictions is not None and (predictions["scheme"] == "leave_workload_out").all():
        for model, rows in predictions.groupby("model", sort=False):
            predicted[model] = rows["predicted_watts"].to_numpy()
    table = _settings(runs.assign(work=work_done(runs, fixed_work)), predicted)
    choices = table[table.duplicated(GROUP, keep=False)]
    return EnergyTables(
        table[ENERGY_COLUMNS],
        pd.concat([_advice(choices, objective) for objective in OBJECTIVES], ignore_index=True),
        pd.concat(
            [_picks(choices, objective, list(predicted)) for objective in OBJECTIVES], ignore_index=True
        ),
    )
