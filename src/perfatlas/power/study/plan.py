"""What the power study must download and measure."""

from pathlib import Path

from perfatlas.core.caching.digests import digest
from perfatlas.core.caching.plans import Job, Plan
from perfatlas.core.errors import InputError
from perfatlas.power.campaign.schedule import campaign_jobs
from perfatlas.power.data.datasets import DATASETS, find_folder
from perfatlas.power.models.names import REGRESSORS
from perfatlas.power.study.config import DatasetSettings, PowerConfig

DOWNLOAD_RULE = "retrieve_dataset"
DOWNLOAD_SECONDS = 300


def _download(dataset: DatasetSettings) -> Job:
    pinned = digest(dict(DATASETS[dataset.name].sha256))
    return Job(
        DOWNLOAD_RULE,
        dataset.name,
        f"results/power/measurements/downloads/pinned/{dataset.name}-{pinned}.parquet",
        "perfatlas.power.data.datasets.retrieve:retrieve_dataset",
        {"name": dataset.name, "server": dataset.server},
        prepares=True,
        seconds=DOWNLOAD_SECONDS,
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


def plan(config: PowerConfig) -> Plan:
    if config.tables:
        _check_tables(config.tables)
    code = []
    if config.regressor not in ("linear", *REGRESSORS):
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
    return Plan((*downloads, *campaign.jobs), (*config.tables, *files, *code, *campaign.inputs))
