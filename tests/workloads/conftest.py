import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path_factory.getbasetemp() / "a cache"))
