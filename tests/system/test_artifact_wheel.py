"""A stranger verifies a packed project with nothing but an installed wheel."""

import json
import os
import shutil
import sys
import sysconfig

import pytest

from tests.system.test_install import ROOT, UV, build, call
from tests.workflow.projects import all_studies

pytestmark = pytest.mark.system

# Every process of the stranger's sees another processor.
OTHER_CPU = "import perfatlas.core.machine.host as host; host.cpu_model = lambda: 'Another CPU'\n"


def test_a_packed_project_verifies_from_an_installed_wheel_on_another_machine(tmp_path, perfatlas):
    (tmp_path / "project").mkdir()
    project = all_studies(tmp_path / "project")
    project.config["power"]["enabled"] = True
    project.run()
    packed = perfatlas("pack", "-o", tmp_path / "paper.zip", "--max-input-mb", 0.001, cwd=project.folder)
    assert packed.returncode == 0, packed.stderr
    assert "band 60.mtx" in packed.stdout  # the analysis has to do without it
    tables = project.tables()
    shutil.rmtree(project.folder)

    environment = tmp_path / "environment"
    call(UV, "venv", "--quiet", "--python", sys.executable, environment, cwd=tmp_path)
    call(
        UV,
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--python",
        environment,
        build("wheel", tmp_path),
        cwd=tmp_path,
    )
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n{OTHER_CPU}")
    assert (packages / "perfatlas/packaged/requirements.lock").read_text() == (
        ROOT / "requirements.lock"
    ).read_text()

    for name in ("empty", "home", "bin"):
        (tmp_path / name).mkdir()
    for name in ("sh", "bash", "which"):  # what Snakemake itself needs
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    stranger = {
        "cwd": tmp_path / "empty",
        "env": {"HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "bin")},
    }
    stranger["env"] |= {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    command = environment / "bin" / "perfatlas"
    result = json.loads(call(command, "verify", tmp_path / "paper.zip", "--json", "-", **stranger))

    assert result["equal"] is True
    assert {each["result"] for each in result["results"]} > tables.keys()
    assert list((tmp_path / "home").iterdir()) == []
    folder = tmp_path / "empty/paper-verified"
    assert json.loads((folder / "packed/provenance.json").read_text())["host"]["cpu_model"] != "Another CPU"
    assert "Another CPU" in (folder / "repeated/results/report/index.html").read_text()
    packed_tables, used = (
        {path.name: path.read_bytes() for path in root.glob("results/*/measurements/**/*.parquet")}
        for root in (folder / "packed/project", folder / "repeated")
    )
    assert used == packed_tables
