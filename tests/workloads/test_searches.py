"""Telling the listings of Python's importer from a script's own, on a real Python."""

import os
import shutil
import subprocess
import sys

import pytest

from perfatlas.core.manifests.reads import Reads
from perfatlas.workloads.watching import watched

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")

START = """\
import glob, importlib, importlib.metadata, os, pathlib, helper
here = pathlib.Path(__file__).parent
"""


@pytest.fixture
def run_script(tmp_path):
    def run(lines):
        for name in ("helper.py", "late.py", "input.dat"):
            (tmp_path / name).touch()
        (tmp_path / "main.py").write_text(START + lines)
        reads = Reads()
        with watched(os.environ, reads) as environment:
            subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=environment, check=True)
        assert str(tmp_path) in reads.searched
        return reads

    return run


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "importlib.invalidate_caches(); import late",
        "importlib.invalidate_caches(); import colorsys",
        "importlib.metadata.version('pytest')",
    ],
)
def test_the_importers_listings_are_only_searches(run_script, tmp_path, lines):
    assert str(tmp_path) not in run_script(lines).listed


@pytest.mark.parametrize(
    "lines",
    [
        "os.listdir('.')",
        "os.listdir(here); import late",
        "glob.glob('*.dat')",
        "list(here.glob('*.dat'))",
        "list(here.glob('*.dat')); import colorsys",
        "list(here.glob('*.dat')); import email.mime",
        "assert here.exists() and here.is_dir() and [path.read_text() for path in here.glob('*.dat')]",
    ],
)
def test_the_scripts_listings_count(run_script, tmp_path, lines):
    assert str(tmp_path) in run_script(lines).listed
