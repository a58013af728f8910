"""All that selectors may know of a matrix without solving it, as one row: features, probes and images."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from perfatlas.core.folders import PACKAGE
from perfatlas.core.tables import TableFormat
from perfatlas.solver.krylov.operands import checked_matrix
from perfatlas.solver.models.features import FEATURES, matrix_features
from perfatlas.solver.models.probes import PROBE_COLUMNS, default_right_hand_side, probe_values
from perfatlas.solver.selection.images import Image, block_image, nonzero_blocks, resized_image

DESCRIPTIONS = TableFormat("solver-descriptions")
SHIPPED = PACKAGE / "solver" / "shipped" / "descriptions.parquet"
PATTERN_SIZE = 256
CHANNELS = {1: 1, 2: 3}
COSTS = ("feature_seconds", "probe_seconds", "image_1_seconds", "image_2_seconds")
COLUMNS = ("matrix", "rows", *FEATURES, *PROBE_COLUMNS, "image_size", "image_1", "image_2", "pattern", *COSTS)
# Work that takes less than this is timed a second time: the first pays for cold caches.
COLD_SECONDS = 0.1

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    for _ in range(2):
        start = time.thread_time()
        result = work()
        if (seconds := time.thread_time() - start) >= COLD_SECONDS:
            break
    return result, seconds


def describe(name: str, A: csr_array, image_size: int) -> dict[str, Any]:
    """One matrix's COLUMNS. All but the COSTS, which are CPU seconds, depend on the matrix alone."""
    A = checked_matrix(A)
    features, feature_seconds = timed(lambda: matrix_features(A))
    probes, probe_seconds = timed(lambda: probe_values(A, default_right_hand_side(A)))
    image_1, image_1_seconds = timed(lambda: resized_image(A, image_size))
    image_2, image_2_seconds = timed(lambda: block_image(A, image_size))
    side = min(PATTERN_SIZE, A.shape[0])
    pattern = np.bincount(nonzero_blocks(A, side), minlength=side * side) > 0
    images = {
        "image_1": image_1.tobytes(),
        "image_2": image_2.tobytes(),
        "pattern": np.packbits(pattern).tobytes(),
    }
    costs = dict(zip(COSTS, (feature_seconds, probe_seconds, image_1_seconds, image_2_seconds), strict=True))
    return {"matrix": name, "rows": A.shape[0], "image_size": image_size} | features | probes | images | costs


def description_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS))


def images_of(descriptions: pd.DataFrame, image: int) -> Image:
    """Image 1 or 2 of each row, as rows × size × size × channels."""
    size = int(descriptions["image_size"].iloc[0])
    pixels = np.frombuffer(b"".join(descriptions[f"image_{image}"]), np.uint8)
    return pixels.reshape(len(descriptions), size, size, CHANNELS[image])


def pattern_of(description: pd.Series) -> NDArray[np.uint8]:
    """Which blocks of a grid of up to PATTERN_SIZE a side hold a non-zero."""
    side = min(PATTERN_SIZE, int(description["rows"]))
    return np.unpackbits(np.frombuffer(description["pattern"], np.uint8), count=side * side).reshape(
        side, side
    )
