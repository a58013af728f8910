"""Find the public data sets of measured power on this machine. This is cheap to import."""

from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.core.fetching.checksums import has_checksum
from perfatlas.core.folders import cache_folder
from perfatlas.power.data.datasets.catalogue import DATASETS, DatasetName
from perfatlas.power.data.logs.files import ARCHIVE, archived_names, is_log

__all__ = ["DATASETS", "DatasetName"]


def download_folder(name: str) -> Path:
    """Name the folder of the cache that a data set is downloaded to."""
    return cache_folder() / "datasets" / name / DATASETS[name].commit


def is_downloaded(name: str) -> bool:
    """Tell whether the cache holds every file of a data set, with its pinned checksum."""
    dataset, folder = DATASETS[name], download_folder(name)
    return all(has_checksum(folder / file, dataset.sha256.get(file)) for file in dataset.files)


def folder_in_archive(name: str, archive: Path) -> str | None:
    """Find the folder of an archive that has a data set's files, with its last slash."""
    names, files = set(archived_names(archive)), DATASETS[name].files
    for first in sorted(member for member in names if f"/{member}".endswith(f"/{files[0]}")):
        folder = first.removesuffix(files[0])
        if all(folder + file in names for file in files):
            return folder
    return None


def _has_files(name: str, folder: Path) -> bool:
    return all((folder / file).is_file() for file in DATASETS[name].files)


def _in_folder(name: str, folder: Path) -> Path | None:
    """Find a data set's files directly in `folder`, or at their place in a clone."""
    parts = Path(DATASETS[name].folder).parts
    places = (folder.joinpath(*parts[start:]) for start in range(len(parts), -1, -1))
    return next((place for place in places if _has_files(name, place)), None)


def _in_archive(name: str, path: Path) -> Path | None:
    """Find the archive with a data set's files: `path`, or one in a folder that has no logs of its own."""
    entries = sorted(path.iterdir()) if path.is_dir() else [path]
    if any(is_log(entry.name) for entry in entries):
        return None
    archives = (entry for entry in entries if ARCHIVE.search(entry.name))
    return next((archive for archive in archives if folder_in_archive(name, archive) is not None), None)


def dataset_at(path: Path) -> str | None:
    """Name the data set that `path` is: its file, its folder, a clone, or an archive of these."""
    for name, dataset in DATASETS.items():
        if path.name in dataset.files or _in_folder(name, path):
            return name
    return next((name for name in DATASETS if _in_archive(name, path)), None)


def find_dataset(name: str, path: Path) -> Path:
    """Find the folder or archive with a data set's files: at `path`, or in a folder directly in it."""
    dataset = DATASETS[name]
    places = [path, *filter(Path.is_dir, sorted(path.iterdir()))] if path.is_dir() else [path, path.parent]
    for find in (_in_folder, _in_archive):
        for place in places:
            if found := find(name, place):
                return found
    missing = [file for file in dataset.files if not (path / file).is_file()]
    more = f" and {len(missing) - 4} more" if len(missing) > 4 else ""
    raise InputError(
        f"{path}: the {dataset.title} data set needs {', '.join(missing[:4])}{more}. "
        f"It is in {dataset.folder}/ of github.com/{dataset.repository}."
    )


def dataset_files(name: str, path: Path) -> list[Path]:
    """List the files that reading a data set at `path` depends on."""
    found = find_dataset(name, path)
    return [found / file for file in DATASETS[name].files] if found.is_dir() else [found]
