"""However it is installed, perfatlas does the main job anywhere, and writes nothing into itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from perfatlas.core.folders import workflow_folder
from tests.workflow.projects import all_studies

pytestmark = pytest.mark.system

ROOT = workflow_folder()
UV = Path(sys.executable).with_name("uv")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(kind, folder):
    call(UV, "build", "--quiet", f"--{kind}", "--out-dir", folder / "dist", ROOT)
    return next((folder / "dist").glob("perfatlas-*"))


def git_url(folder):
    call("git", "clone", "--quiet", ROOT, folder / "clone")
    return f"perfatlas @ git+{(folder / 'clone').as_uri()}"


def listing(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path: path.stat().st_mtime_ns for path in files}


@pytest.mark.parametrize("source", [pytest.param("wheel", marks=pytest.mark.wheel), "sdist", "git"])
def test_an_installed_perfatlas_runs_the_workflow(source, tmp_path):
    environment = tmp_path / "my environment"
    package = git_url(tmp_path) if source == "git" else build(source, tmp_path)
    call(UV, "venv", "--quiet", "--python", sys.executable, environment, cwd=tmp_path)
    install = [
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        environment,
        "--constraint",
        ROOT / "requirements.lock",
    ]
    call(*install, package, cwd=tmp_path)
    (installed,) = environment.glob("lib/python*/site-packages/perfatlas")
    before = listing(installed)

    folder = tmp_path / "a project's folder"
    command = environment / "bin" / "perfatlas"
    call(command, "init", folder)
    assert (folder / "config/config.yaml").read_text() == (ROOT / "config/config.yaml").read_text()
    project = all_studies(folder, launcher=(command,), environment={"PATH": os.defpath})
    assert f"Report: {folder}/results/report/index.html" in project.run("--configfile", "config.yaml")
    assert len(project.measurements("locality/measurements/profiles")) == 3
    assert len(project.measurements("solver/measurements/timings")) == 2
    assert "jacobi" in call(command, "advise", "matrices/band 40.mtx", "--json", "-", cwd=folder)
    assert "adds 0 measurements" in project.run("--configfile", "config.yaml", "--profile", "pbs", "-n")
    assert listing(installed) == before

    call(*install, "--reinstall-package", "perfatlas", package, cwd=tmp_path)
    assert project.would_measure("--configfile", "config.yaml") == {}
    shutil.rmtree(environment)
