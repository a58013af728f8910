"""An upgrade measures nothing by itself, and no change to deciding code goes by unjudged."""

from pathlib import Path

import pandas as pd
import pytest

from perfatlas.core.meaning import meaning_digest
from perfatlas.core.tables import TableFormat
from perfatlas.core.versions import read_seals
from perfatlas.workflow.config.files import read_config
from perfatlas.workflow.config.whole import validate
from perfatlas.workflow.project import plan_project
from perfatlas.workflow.seal import all_methods
from tests.workflow.every_kind import every_kind

# What release 0.1.0 plans for `every_kind`, under results/. These lines never change.
RELEASED = [
    "locality/measurements/profiles/valgrind_line_sizes=1+64/fft-a779a5c636c8.parquet",
    "locality/measurements/traces/line_sizes=1+64/small.din-babf72a3e557.parquet",
    "solver/measurements/timings/restart=30+rtol=1e-08+threads=1/generated/reservoir1-09ad8c0b5049.parquet",
    "solver/measurements/timings/restart=30+rtol=1e-08+threads=1/HB/tank-d9da8c3b4ed2.parquet",
    "solver/measurements/descriptions/image_size=32/HB/tank-196ce4b19c35.parquet",
    "solver/measurements/timings/restart=30+rtol=1e-08+threads=1/small-94bea14e3e3c.parquet",
    "solver/measurements/descriptions/image_size=32/small-d197b9ea0219.parquet",
    "power/measurements/runs/pi/threads=2+repeat=1/fft_65536-27b65ea11e5a.parquet",
    "power/measurements/runs/pi/threads=0+repeat=1/idle-adcf742bc54d.parquet",
]


def test_every_measurement_of_the_first_release_stays_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = validate(read_config(overrides=every_kind(tmp_path).config))
    for path in RELEASED:
        TableFormat("any").write(Path("results", path), pd.DataFrame())
    planned = [job.output for job in plan_project(config).jobs.values() if not job.prepares]
    assert sorted(planned) == sorted(f"results/{path}" for path in RELEASED)


def test_someone_has_said_whether_values_changed():
    sealed = {method.name: method.seal for method in all_methods()}
    assert sealed == read_seals(), "deciding code changed. Run: python -m perfatlas.workflow.seal"


@pytest.mark.parametrize(
    ("name", "code", "same", "other"),
    [
        ("a.py", 'x = "a#b"\n', '"""Doc."""\n\nx = "a#b"  # it\'s so\n', 'x = "a#c"\n'),
        (
            "a.py",
            "def f():\n    return 1\n",
            "def f():\n    '''Doc.'''\n    return 1\n",
            "def f():\n    return 2\n",
        ),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    # so\n    b\n    c\n", "if a:\n    b\nc\n"),
        ("a.c", 'f("//a");\n', '/* it\'s\n so */\n  f("//a"); // "\n', 'f("//b");\n'),
        ("a.c", "c = '\"'; a = 1;\n", "c = '\"'; /* \" */ a = 1;\n", "c = '\"'; a = 2;\n"),
    ],
)
def test_only_what_code_does_enters_its_digest(tmp_path, name, code, same, other):
    digests = []
    for index, text in enumerate((code, same, other)):
        (tmp_path / str(index)).mkdir()
        (tmp_path / str(index) / name).write_text(text)
        digests.append(meaning_digest(tmp_path / str(index), "*"))
    assert digests[0] == digests[1] != digests[2]
