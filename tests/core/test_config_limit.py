import pytest

from perfatlas.core.errors import InputError
from perfatlas.workflow.config import files


def test_a_huge_config_is_refused_before_it_is_built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "MAX_CONFIG_VALUES", 100)
    monkeypatch.setattr(files.yaml, "compose", None)
    (tmp_path / "big.yaml").write_text(f"seed: {list(range(200))}")
    with pytest.raises(InputError, match="more than 100 values"):
        files.read_config([tmp_path / "big.yaml"])
