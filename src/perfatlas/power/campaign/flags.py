"""What speaks against fitting a run: each flag, with a sentence for the user."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from perfatlas.power.onboard.sensors.counters import paranoid_fix
from perfatlas.power.onboard.sensors.events import FULL_TIME_PERCENT

NEVER_FITTED = {"zero_counts", "not_counted", "no_frequency", "no_power", "implausible_power"}


def run_flags(
    run: Mapping[str, Any], events: list[str], dead: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """A run's own flags. `dead` events, which are not among `events`, read 0 in all of its board's runs."""
    causes = run["throttling"]
    if isinstance(causes, str) and causes:
        yield "throttled", f"the board was throttled ({causes}). Cool it, or use a stronger supply."
    if run["running_percent"] < FULL_TIME_PERCENT:
        yield "multiplexed", f"an event was counted for only {run['running_percent']:.0f}% of the time."
    if run["user_only"]:
        yield "user_only", f"only user mode was counted. {paranoid_fix(run['scope'] == 'system')}"
    if not any(run[event] > 0 for event in events):
        yield "zero_counts", "no event counted anything."
    elif missing := [event for event in events if math.isnan(run[event])]:
        yield "not_counted", f"perf did not count {', '.join(missing)}."
    elif zero := [*dead, *(event for event in events if run["threads"] and run[event] == 0)]:
        yield "zero_event", f"{', '.join(zero)} read 0; this core may lack such an event."


def objection(flags: Mapping[str, str], exclude: Collection[str]) -> str:
    """Why a run with these flags is not fitted; empty if it is."""
    return " Also, ".join(reason for flag, reason in flags.items() if flag in NEVER_FITTED or flag in exclude)
