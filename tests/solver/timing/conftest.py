import pytest

from perfatlas.solver.timing.runners import disturbance


@pytest.fixture(autouse=True)
def single_tries(monkeypatch):
    """Make each run once, however busy the machine is, so that tests can count runs."""
    monkeypatch.setattr(disturbance, "MOST_TRIES", 1)
