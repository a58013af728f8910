"""The lower bounds in pyproject.toml are true. Alone: `.ci/full tests/system/test_lowest_versions.py`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.workflow.projects import Project

pytestmark = pytest.mark.system

ROOT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ("suitesparse", "klu", "pardiso")
TEST_TOOLS = re.compile(
    r"^(?:hypothesis|playwright|pyamg|pytest|pytest-xdist|snakefmt|uv)==\S+", re.MULTILINE
)


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-5_000:]
    return done.stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The oldest Python that we support, with each of our own dependencies at its lower bound."""
    folder = tmp_path_factory.mktemp("lowest")
    oldest = PROJECT["requires-python"].removeprefix(">=")
    call(UV, "venv", "--quiet", "--no-project", "--allow-existing", "--python", oldest, folder)
    install = [UV, "pip", "install", "--quiet", "--python", folder, "--compile-bytecode"]
    ours = ["--requirement", "pyproject.toml", *(f"--extra={name}" for name in EXTRAS)]
    tools = TEST_TOOLS.findall((ROOT / "requirements.lock").read_text())
    call(*install, "--resolution", "lowest-direct", *ours, *tools)
    call(*install, "--no-deps", "--editable", ROOT)
    yield folder / "bin" / "python"
    shutil.rmtree(folder)


def test_the_bounds_can_be_installed_together(python):
    listed = json.loads(call(UV, "pip", "list", "--python", python, "--format", "json"))
    installed = {canonicalize_name(each["name"]): Version(each["version"]) for each in listed}
    optional = (each for name in EXTRAS for each in PROJECT["optional-dependencies"][name])
    needed = map(Requirement, [*PROJECT["dependencies"], *optional])
    bounds = {
        canonicalize_name(each.name): next(Version(s.version) for s in each.specifier if s.operator == ">=")
        for each in needed
        if not each.marker or each.marker.evaluate()
    }
    assert {name: installed[name] for name in bounds} == bounds


def test_the_default_job(python, tmp_path):
    project = Project(tmp_path, {}, (str(python), "-m", "perfatlas"))
    printed = project.run()
    assert all(f"\n{study}: " in printed for study in ("locality", "solver", "power"))
    assert "failed, such as" not in printed
    assert printed.splitlines()[-1] == f"Report: {tmp_path}/results/report/index.html"


def test_the_quick_tests(python):
    environment = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    workers = ["--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
    call(
        python,
        "-m",
        "pytest",
        "--quiet",
        "--tb=short",
        "--disable-warnings",
        "-p",
        "no:cacheprovider",
        *workers,
        env=environment,
    )
