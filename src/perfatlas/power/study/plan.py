"""What the power study must download and measure."""

from collections.abc import Iterator
from pathlib import Path

from perfatlas.core.caching.digests import digest
from perfatlas.core.errors import InputError
from perfatlas.core.study.plans import Job, Lookup, Plan
from perfatlas.power.campaign.schedule import campaign_jobs, campaign_workloads
from perfatlas.power.data.datasets import DATASETS, find_folder, is_downloaded
from perfatlas.power.models.names import REGRESSORS
from perfatlas.power.study.config import DatasetSettings, PowerConfig
from perfatlas.workloads.identity import mentioned_paths

DOWNLOAD_RULE = "retrieve_dataset"
DOWNLOAD_SECONDS = 300


def _download(dataset: DatasetSettings) -> Job:
    pinned = digest(dict(DATASETS[dataset.name].sha256))
    return Job(
        DOWNLOAD_RULE,
        dataset.name,
        f"results/power/measurements/downloads/pinned/{dataset.name}-{pinned}.parquet",
        {"name": dataset.name, "server": dataset.server},
        prepares=True,
        seconds=DOWNLOAD_SECONDS,
        lookup=Lookup(is_cached=is_downloaded(dataset.name)),
    )


def _check_tables(paths: list[Path]) -> None:
    """Read each table now, so that a bad one stops the run before hours are spent on boards."""
    from perfatlas.power.own_tables import read_own_table  # pandas is slow to import

    resolved = [path.resolve() for path in paths]
    for path in paths:
        if resolved.count(path.resolve()) > 1:
            raise InputError(
                f"{path}: power.tables lists this table twice, which would count each run twice."
            )
        read_own_table(path)


def possible_inputs(config: PowerConfig) -> Iterator[Path]:
    """Yield the paths that the workloads may mean, some of which a user's rule may have yet to make."""
    for workload in campaign_workloads(config.campaign) if config.boards else []:
        yield from mentioned_paths(workload)


def plan(config: PowerConfig) -> Plan:
    if config.tables:
        _check_tables(config.tables)
    code, is_users = [], config.regressor not in ("linear", *REGRESSORS)
    if is_users:
        from perfatlas.power.models.fitting.regressors import estimator_file, own_estimator  # slow to import

        own_estimator(config.regressor)
        code = list(filter(None, [estimator_file(config.regressor)]))
    campaign = campaign_jobs(config.boards, config.campaign)
    downloads = [_download(dataset) for dataset in config.datasets if dataset.folder is None]
    files = [
        find_folder(dataset.name, dataset.folder) / file
        for dataset in config.datasets
        if dataset.folder is not None
        for file in DATASETS[dataset.name].files
    ]
    inputs = (*config.tables, *files, *code, *campaign.inputs)
    return Plan((*downloads, *campaign.jobs), inputs, campaign.sources, runs_users_code=is_users)
