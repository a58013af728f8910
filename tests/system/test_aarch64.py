"""The C extensions, cross-compiled by our own CMake files and tested by an AArch64 Python under QEMU."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from perfatlas.core.caching.digests import checksum, digest
from perfatlas.core.files import atomic_folder
from perfatlas.core.folders import PACKAGE, cache_folder, workflow_folder
from tests.system.arm_packages import download
from tests.system.test_install import UV, call

COMPILER = "aarch64-linux-gnu-gcc"
pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(
        not (shutil.which(COMPILER) and shutil.which("qemu-aarch64")), reason="needs .ci/full's packages"
    ),
]

ROOT = workflow_folder()
DEBIAN = ("python3", "libpython3-dev", "libgomp1", "libstdc++6")
WHEELS = (
    "chardet",
    "hypothesis",
    "lazy-loader",
    "matplotlib-fontja",
    "numpy",
    "pandas",
    "psutil",
    "pyarrow",
    "pydantic",
    "pytest",
    "scikit-learn",
    "scipy",
    "tabulate",
    "threadpoolctl",
    "zstandard",
)
# The tests that call the C directly, and start no other program.
TESTS = {
    "locality": ["tests/locality/engine"],
    "solver": ["tests/solver/krylov", "tests/solver/solving/test_frontal.py"],
}


@pytest.fixture(scope="module")
def system():
    """A root folder with Debian's arm64 Python, and the locked wheels under wheels/."""
    lock = ROOT / "requirements.lock"
    root = cache_folder() / "tests" / f"aarch64-{digest(checksum(lock), DEBIAN, WHEELS)}"
    if not root.exists():
        with atomic_folder(root) as folder:
            for package in download(folder / "apt", DEBIAN)[0]:
                call("dpkg-deb", "-x", package, folder)
            shutil.rmtree(folder / "apt")
            version = (folder / "usr/bin/python3").resolve().name.removeprefix("python")
            platform = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", version]
            call(UV, "pip", "install", "-q", *platform, "--target", folder / "wheels", "-c", lock, *WHEELS)
            for library in (folder / "wheels", folder / f"usr/lib/python{version}"):
                compileall.compile_dir(library, quiet=2)  # much faster here than in the emulator
    return root


@pytest.fixture(scope="module")
def site(system, tmp_path_factory):
    """A folder that holds the package, with its extensions built for AArch64."""
    site, build = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("build")
    shutil.copytree(PACKAGE, site / "perfatlas")
    (headers,) = system.glob("usr/include/python3.*")
    settings = {
        "CMAKE_C_COMPILER": COMPILER,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_C_FLAGS": f"-Werror -I{headers} -idirafter {system}/usr/include",
        "Python_EXECUTABLE": sys.executable,
    }
    cmake = Path(sys.executable).with_name("cmake")
    call(cmake, "-S", ROOT, "-B", build, *(f"-D{name}={value}" for name, value in settings.items()))
    call(cmake, "--build", build, "--parallel", "2")
    call(cmake, "--install", build, "--prefix", site)
    return site


@pytest.mark.parametrize("study", TESTS)
def test_the_extension_passes_its_tests(study, system, site):
    python = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", system, system / "usr/bin/python3"]
    environment = os.environ | {"PYTHONPATH": f"{site}:{system / 'wheels'}", "OPENBLAS_CORETYPE": "ARMV8"}
    assert call(*python, "-c", "import platform; print(platform.machine())").strip() == "aarch64"
    command = [*python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS[study]]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout[-6000:] + done.stderr
