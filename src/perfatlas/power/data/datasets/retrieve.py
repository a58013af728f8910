"""Downloads a data set at its pinned commit, and checks it against its pinned checksum."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd

from perfatlas.core.fetching.download import download
from perfatlas.core.tables import TableFormat
from perfatlas.power.data.datasets import DATASETS, download_folder

RECEIPT = TableFormat("power_dataset_receipt")


def ensure_dataset(name: str, server: str) -> Path:
    """The cache folder that holds the data set, which is fetched unless it is there and whole."""
    dataset, folder = DATASETS[name], download_folder(name)
    for file, sha256 in dataset.sha256.items():
        url = f"{server.rstrip('/')}/{dataset.repository}/{dataset.commit}/{dataset.folder}/{quote(file)}"
        download(url, folder / file, sha256=sha256)
    return folder


def retrieve_dataset(output: Path, name: str, server: str) -> None:
    ensure_dataset(name, server)
    dataset = DATASETS[name]
    receipt = pd.DataFrame(dataset.sha256.items(), columns=["file", "sha256"])
    RECEIPT.write(output, receipt, repository=dataset.repository, commit=dataset.commit)
