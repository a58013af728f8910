"""The jobs of a campaign: one for each run, so that adding a run costs one and a fault loses one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.plans import Earlier, Job, Plan
from perfatlas.core.errors import InputError, suggestion
from perfatlas.core.files import slug
from perfatlas.power.campaign.deploy import data_files, remote_digest
from perfatlas.power.campaign.settings import BoardSettings, CampaignSettings
from perfatlas.power.onboard.sensors.meters import METERS
from perfatlas.power.versions import BOARD_RUN
from perfatlas.workloads.identity import workload_digest, workload_files
from perfatlas.workloads.table import bundled_table, read_workloads
from perfatlas.workloads.workload import Workload

RULE = "collect_power"
IDLE = "idle"
MAX_RUNS = 100_000
SET_UP_SECONDS = 60
REST_KEYS = {"cooldown_seconds", "cooldown_celsius", "max_cooldown_seconds"}
# The other keys of a meter are applied to the stored readings, and so measure nothing again.
READING_KEYS = {"kind", "interval_seconds", *(key for meter in METERS.values() for key in meter.keys)}


def campaign_workloads(campaign: CampaignSettings) -> list[Workload]:
    table = campaign.workload_table or (None if campaign.workloads else bundled_table("power-workloads"))
    workloads = [*(read_workloads(table) if table else []), *campaign.workloads]
    names = [workload.name for workload in workloads]
    _refuse_twins(names, "power.campaign: two workloads")
    if IDLE in names:
        raise InputError(f"power.campaign: '{IDLE}' is the name of the idle baseline. Rename that workload.")
    for name in campaign.only:
        if name not in names:
            raise InputError(
                f"power.campaign.only: no workload is called '{name}'. {suggestion(name, names)}"
            )
    return [workload for workload in workloads if not campaign.only or workload.name in campaign.only]


def _refuse_twins(names: list[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{what} are called '{name}'. Rename one.")


def campaign_jobs(boards: Sequence[BoardSettings], campaign: CampaignSettings) -> Plan:
    """Workloads × threads × frequencies × repeats and the idle runs on every board, shuffled."""
    if not boards:
        return Plan()
    _refuse_twins([board.name for board in boards], "power.boards: two boards")
    workloads = campaign_workloads(campaign)
    settings = sum(
        len(board.threads or campaign.threads) * max(len(board.frequencies_ghz), 1) for board in boards
    )
    if (runs := settings * len(workloads) * campaign.repeats) > MAX_RUNS:
        raise InputError(f"power.campaign: {runs:,} runs are more than the limit of {MAX_RUNS:,}.")

    jobs: list[Job] = []
    inputs = [campaign.workload_table] if campaign.workload_table else []
    devices: dict[tuple[str | None, ...], str] = {}
    for board in boards:
        # Two entries may be one machine, such as with two sets of events.
        device = devices.setdefault((board.host, *board.ssh_options), board.name)
        jobs += _board_jobs(board, device, campaign, workloads)
        inputs += board.meter.logs
        for workload in workloads:
            inputs += data_files(workload).values() if board.host else workload_files(workload)
    # Sorted by a hash, so that the order of the other runs stays when one is added.
    jobs.sort(key=lambda job: digest(campaign.shuffle_seed, job.name))
    return Plan(tuple(jobs), tuple(dict.fromkeys(inputs)))


def _programs(
    board: BoardSettings, campaign: CampaignSettings, workloads: list[Workload]
) -> Iterator[tuple[Workload, int, str, dict[str, Any]]]:
    """Each workload and thread count, with its digest and timing."""
    timing = campaign.model_dump(include={*REST_KEYS, "min_seconds", "time_limit_seconds"})
    if campaign.idle_seconds:
        sleep = Workload.model_validate({"name": IDLE, "command": ["sleep", f"{campaign.idle_seconds:g}"]})
        limits = {"min_seconds": 0, "time_limit_seconds": campaign.idle_seconds + SET_UP_SECONDS}
        yield sleep, 0, digest(sleep.command), timing | limits
    for workload in workloads:
        identity = (remote_digest if board.host else workload_digest)(
            workload.model_copy(update={"threads": 1})
        )
        for threads in dict.fromkeys(board.threads or campaign.threads):
            yield workload, threads, identity, timing


def _board_jobs(
    board: BoardSettings, device: str, campaign: CampaignSettings, workloads: list[Workload]
) -> Iterator[Job]:
    meter = board.meter.model_dump(include=READING_KEYS, exclude_defaults=True)
    set_ups = [
        (digest(key, meter, board.events, board.scope, board.governor), changes)
        for key, changes in BOARD_RUN.history()
    ]
    board_values = board.model_dump(mode="json")
    frequencies: list[float | None] = [*dict.fromkeys(board.frequencies_ghz)] or [None]
    for workload, threads, identity, timing in _programs(board, campaign, workloads):
        shared = {"board": board_values, "workload": workload.model_dump(mode="json"), "timing": timing}
        pauses = [float(timing[key]) for key in sorted({*REST_KEYS, "min_seconds"})]
        files = [
            (f"{slug(workload.name)}-{digest(set_up, identity, pauses)}.parquet", " ".join(changes))
            for set_up, changes in set_ups
        ]
        rest = max(timing["cooldown_seconds"], timing["max_cooldown_seconds"])
        for ghz, repeat in product(frequencies, range(1, campaign.repeats + 1)):
            setting = [f"threads={threads}", *([f"ghz={ghz}"] if ghz else []), f"repeat={repeat}"]
            folder = f"results/power/measurements/runs/{slug(board.name)}/{'+'.join(setting)}"
            yield Job(
                rule=RULE,
                name=f"{workload.name} on {board.name} ({', '.join(setting)})",
                output=f"{folder}/{files[0][0]}",
                earlier=tuple(Earlier(f"{folder}/{file}", outdated) for file, outdated in files[1:]),
                function="perfatlas.power.study.jobs:collect_run",
                arguments=shared
                | {"threads": threads, "ghz": ghz, "repeat": repeat, "exclude": campaign.exclude},
                threads=0 if board.host else 1,
                mem_mb=500,
                seconds=SET_UP_SECONDS + rest + timing["time_limit_seconds"],
                alone=board.host is None,
                device=device,
                rig=board.name,
            )
