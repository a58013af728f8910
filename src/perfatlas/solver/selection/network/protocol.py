"""The paper's protocol, behind its Tables 1 and 2: one random split, and the step that tests best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfatlas.solver.models.gmres_selector import GRID, IMPLEMENTATIONS
from perfatlas.solver.selection.cases import Cases, Indices
from perfatlas.solver.selection.descriptions import images_of

TEST_SHARE = 0.2
MIN_MATRICES = 5
IMAGES = (1, 2)


@dataclass(frozen=True)
class Training:
    """How the CNN is trained."""

    steps: int
    batch: int
    seed: int

    def predictions(self, train: Cases, test: pd.DataFrame, image: int, each_step: bool = False) -> Indices:
        """The CNN's picks for the images in `test`, a row for each step or for the last alone."""
        from perfatlas.solver.selection.network.cnn import train_and_predict  # imports TensorFlow

        return train_and_predict(
            images_of(train.descriptions, image),
            train.best,
            images_of(test, image),
            classes=len(IMPLEMENTATIONS),
            steps=self.steps,
            batch=self.batch,
            seed=self.seed,
            each_step=each_step,
        )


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


def run_protocol(cases: Cases, training: Training) -> pd.DataFrame:
    """A row for each image, from solvable `cases`; none if they are too few to split 4:1."""
    if len(cases) < MIN_MATRICES:
        return pd.DataFrame()
    order = np.random.default_rng(training.seed).permutation(len(cases))
    test, train = (cases[part] for part in np.split(order, [round(TEST_SHARE * len(cases))]))
    rows = []
    for image in IMAGES:
        picks = training.predictions(train, test.descriptions, image, each_step=True)
        accuracy = (picks == test.best).mean(axis=1)
        kept = int(accuracy.argmax())
        sizes = {"image": image, "train": len(train), "test": len(test), "kept_step": kept + 1}
        rows.append(sizes | table_row(test, picks[kept]) | {"last_step_both_right": accuracy[-1]})
    return pd.DataFrame(rows)
