import pytest

from perfatlas.core.reporting import findings
from perfatlas.power.models.fitting import regressors


@pytest.fixture
def quick_figures(monkeypatch):
    """Figures are built but not rendered, which the workflow's tests do, and boosting grows three trees."""
    monkeypatch.setattr(findings, "save_figure", lambda *_: None)
    boosting = regressors.ESTIMATORS["gradient_boosting"]
    monkeypatch.setitem(
        regressors.ESTIMATORS, "gradient_boosting", lambda *a: boosting(*a).set_params(n_estimators=3)
    )
