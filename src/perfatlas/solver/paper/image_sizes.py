"""Gives the shipped matrices images of other sizes than the paper's, which their descriptions do not hold."""

import pandas as pd

from perfatlas.core.folders import PACKAGE
from perfatlas.core.tables import TableFormat

OTHER_IMAGES = TableFormat("solver-images")
OTHER_IMAGES_FILE = PACKAGE / "solver" / "shipped" / "images.parquet"
IMAGE_COLUMNS = ["image_size", "image_1", "image_2"]


def at_size(shipped: pd.DataFrame, image_size: int) -> pd.DataFrame:
    """Return those of the `shipped` descriptions that have images of this size, with these images."""
    if (shipped["image_size"] == image_size).all():
        return shipped
    images, _ = OTHER_IMAGES.read(OTHER_IMAGES_FILE)
    return shipped.drop(columns=IMAGE_COLUMNS).merge(images[images["image_size"] == image_size], on="matrix")
