import pytest

from tests.power.campaign.rig import Pi


@pytest.fixture
def pi(tmp_path, monkeypatch):
    """A made-up Pi that this process and its children take for the machine, and an empty project folder."""
    made_up = Pi(tmp_path / "the pi")
    for name, value in (made_up.environment | {"PERFATLAS_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PERFATLAS_POWER_MODELS", str(made_up.root / "models"))  # so that nothing is fetched
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    return made_up
