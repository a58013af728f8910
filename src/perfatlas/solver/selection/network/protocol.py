"""The paper's protocol, behind its Tables 1 and 2: one random split, and the step that tests best."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from perfatlas.solver.models.gmres_selector import GRID, IMPLEMENTATIONS
from perfatlas.solver.selection.cases import Cases, Indices
from perfatlas.solver.selection.descriptions import CHANNELS, images_of
from perfatlas.solver.selection.network.trained import TrainedCnn, Weights

if TYPE_CHECKING:
    from perfatlas.solver.selection.network.cnn import Network

TEST_SHARE = 0.2
MIN_MATRICES = 5
IMAGES = (1, 2)
CLASSES = [f"gmres+{preconditioner}/{kernel}" for preconditioner, kernel in IMPLEMENTATIONS]


@dataclass(frozen=True)
class Training:
    """How the CNN is trained."""

    steps: int
    batch: int
    seed: int

    def networks(self, train: Cases, image: int) -> Iterator["Network"]:
        """Train on image 1 or 2, and yield the network after each step."""
        from perfatlas.solver.selection.network import cnn  # imports TensorFlow

        images = images_of(train.descriptions, image)
        return cnn.train(
            images, train.best, classes=len(CLASSES), steps=self.steps, batch=self.batch, seed=self.seed
        )

    def picks(self, train: Cases, test: pd.DataFrame, image: int) -> Indices:
        """Train to the last step, and pick for the images in `test`."""
        *_, network = self.networks(train, image)
        return network.predict(images_of(test, image))


@dataclass(frozen=True)
class KeptStep:
    """The first of the steps that test best."""

    number: int
    accuracy: float
    picks: Indices
    weights: Weights


def table_row(test: Cases, picks: Indices) -> dict[str, float]:
    """The paper's measures. Its last three leave out the matrices on which the pick does not converge."""
    same_preconditioner, same_spmv = np.equal(
        np.unravel_index(picks, GRID), np.unravel_index(test.best, GRID)
    )
    best, chosen = test.seconds.min(axis=1), test.seconds[np.arange(len(test)), picks]
    converged = np.isfinite(chosen)
    return {
        "both_right": np.mean(picks == test.best),
        "spmv_right": same_spmv.mean(),
        "preconditioner_right": same_preconditioner.mean(),
        "not_converging": 1 - converged.mean(),
        "best_seconds": best.sum(),
        "converging_best_seconds": best[converged].sum(),
        "converging_chosen_seconds": chosen[converged].sum(),
        "error_seconds": (chosen - best)[converged].sum(),
    }


def _best_step(training: Training, train: Cases, test: Cases, image: int) -> tuple[KeptStep, float]:
    """Return the step to keep, and the accuracy after the last. The test labels only choose among steps."""
    images, kept = images_of(test.descriptions, image), None
    for number, network in enumerate(training.networks(train, image), start=1):
        picks = network.predict(images)
        accuracy = float(np.mean(picks == test.best))
        if kept is None or accuracy > kept.accuracy:
            kept = KeptStep(number, accuracy, picks, network.weights())
    assert kept is not None
    return kept, accuracy


def run_protocol(cases: Cases, training: Training) -> tuple[pd.DataFrame, TrainedCnn | None]:
    """Train and test on solvable `cases`, and return a row for each image and the networks that were scored.

    There are no rows and no networks if the cases are too few to split 4:1.
    """
    if len(cases) < MIN_MATRICES:
        return pd.DataFrame(), None
    order = np.random.default_rng(training.seed).permutation(len(cases))
    test, train = (cases[part] for part in np.split(order, [round(TEST_SHARE * len(cases))]))
    rows, weights, networks = [], {}, []
    for image in IMAGES:
        kept, last_accuracy = _best_step(training, train, test, image)
        sizes = {"image": image, "train": len(train), "test": len(test), "kept_step": kept.number}
        rows.append(sizes | table_row(test, kept.picks) | {"last_step_both_right": last_accuracy})
        weights[image] = kept.weights
        networks.append({"image": image, "channels": CHANNELS[image], "kept_step": kept.number})
    about = asdict(training) | {
        "networks": networks,
        "image_size": int(cases.descriptions["image_size"].iloc[0]),
        "classes": CLASSES,
        "train_matrices": train.names.tolist(),
        "test_matrices": test.names.tolist(),
    }
    return pd.DataFrame(rows), TrainedCnn(weights, about)
