"""What the analysis is seen to read when a user's regressor runs in it."""

import sys

import pytest

from perfatlas.core.manifests.manifest import Present
from perfatlas.core.manifests.python import observing_python
from perfatlas.core.manifests.recording import Recording
from perfatlas.core.manifests.survey import Survey
from perfatlas.power.models.fitting.regressors import own_estimator
from tests.jobs import write_files

MAKE = """
from sklearn.linear_model import Ridge
from strengths import ALPHA

def make(): return Ridge(ALPHA * float(open("scale.txt").read()))
"""


@pytest.mark.parametrize(
    ("name", "file", "helper"),
    [
        ("ridges:make", "ridges.py", "strengths.py"),
        ("ridges:make", "ridges/__init__.py", "strengths/__init__.py"),
        ("code/ridges.py:make", "code/ridges.py", "code/strengths.py"),
    ],
)
def test_its_modules_and_data_count(tmp_path, monkeypatch, request, name, file, helper):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(own_estimator.cache_clear)
    request.addfinalizer(lambda: [sys.modules.pop(module, None) for module in ("ridges", "strengths")])
    files = {file: MAKE, helper: "ALPHA = 2", "scale.txt": "3"}
    write_files(files)
    recording = Recording()
    with observing_python(recording.reads):
        assert own_estimator(name).alpha == 6
    manifest = recording.finish(Present().environment)
    for edited, text in files.items():
        write_files({edited: text + "\n"})
        assert Survey().user_change(manifest, Present()) == edited
        write_files(files)
    write_files({"notes.md": ""})
    assert Survey().user_change(manifest, Present()) == ""
