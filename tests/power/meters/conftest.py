import pytest

from perfatlas.power.onboard.watch import metering


@pytest.fixture(autouse=True)
def short_lead_in(monkeypatch):
    monkeypatch.setattr(metering, "LEAD_IN_SECONDS", 0.1)
