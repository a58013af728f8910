import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be imported, which no seed controls.
providers._get_local_constants = providers.Constants


@pytest.fixture(scope="session")
def shared_data():
    """Real third-party files, which the project may read but not hold."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the third-party files in ../shared/data, which are not part of the project")
    return SHARED_DATA


@pytest.fixture(scope="session")
def perfatlas():
    """Runs the command line as a user would, and returns the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "perfatlas", *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 600} | options)

    return run
