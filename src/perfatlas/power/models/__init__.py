"""The power models. Importing this package alone is cheap, so that a live estimate starts at once."""

from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.power.models.published import PUBLISHED
from perfatlas.power.onboard.model import ModelError, PowerModel, load_model


def open_model(name_or_path: str | Path) -> PowerModel:
    """The model in a file, or one of the paper's two published equations by name."""
    name = str(name_or_path).replace("-", "_")
    if name in PUBLISHED and not Path(name_or_path).exists():
        return PowerModel(PUBLISHED[name])
    try:
        return load_model(name_or_path)
    except ModelError as error:
        raise InputError(str(error)) from None
