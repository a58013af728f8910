"""Every way to fit a model, by name."""

from typing import Protocol

from perfatlas.power.data.samples import Floats, Samples
from perfatlas.power.models import least_squares as forms
from perfatlas.power.models.least_squares import LeastSquares
from perfatlas.power.models.recommended import Recommended


class Predictor(Protocol):
    def predict(self, samples: Samples) -> Floats: ...


class Method(Protocol):
    def fit(self, samples: Samples, seed: int = 0) -> Predictor: ...


LINEAR_METHODS: dict[str, LeastSquares | Recommended] = {
    "no_counters": LeastSquares(forms.baseline_terms),
    "paper_model_0": LeastSquares(forms.model_0_terms),
    "paper_model_1": LeastSquares(forms.model_1_terms),
    "paper": LeastSquares(forms.model_2_terms),
    "physical": LeastSquares(forms.physical_terms, relative=True),
    "recommended": Recommended(),
}


def method(name: str) -> Method:
    if name in LINEAR_METHODS:
        return LINEAR_METHODS[name]
    from perfatlas.power.models.regressors import Regressor  # scikit-learn is slow to import

    return Regressor(name)
