"""What times a user's candidate again, and what computes a user's features again."""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from perfatlas.core.errors import Fault, InputChanged
from perfatlas.core.metadata import read_metadata
from perfatlas.core.tables import read_parquet
from perfatlas.solver.matrices import formats
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.imported import imported_timings
from perfatlas.solver.study.inputs.lineups import lineups_of
from perfatlas.solver.study.plan import plan
from perfatlas.solver.timing import test_systems
from perfatlas.solver.timing.runners import users
from perfatlas.solver.timing.runners.candidates import CandidateRunner
from tests.jobs import compile_c, fill_temporary_folder, pending, run_job, run_pending, settled, write_files

SOLVE = "import numpy\ndef solve(A, b): return numpy.linalg.solve(A.toarray(), b)\n"
# Each sets VALUE, to 1 at first and to 2 after the edit.
WAYS = {
    "module": ("from helper import VALUE", {"helper.py": "VALUE = 1"}, {"helper.py": "VALUE = 2"}),
    "package": (
        "from parts import VALUE",
        {"parts/__init__.py": "from .inner import VALUE", "parts/inner.py": "VALUE = 1"},
        {"parts/inner.py": "VALUE = 2"},
    ),
    "data": ("VALUE = int(open('value.txt').read())", {"value.txt": "1"}, {"value.txt": "2"}),
    "optional data": ("import os\nVALUE = 1 + os.path.exists('tuned')", {}, {"tuned": ""}),
    "optional folder": (
        "import importlib.metadata, os\nlist(importlib.metadata.distributions())\n"
        "try:\n    VALUE = 1 + len(os.listdir('tuned'))\nexcept OSError:\n    VALUE = 1",
        {},
        {"tuned/a": ""},
    ),
    "later module": (
        "try:\n    from helper import VALUE\nexcept ImportError:\n    VALUE = 1",
        {},
        {"helper.py": "VALUE = 2"},
    ),
    "later package": (
        "import importlib.util\nVALUE = 2 if importlib.util.find_spec('parts') else 1",
        {},
        {"parts/inner.py": ""},
    ),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    scipy.io.mmwrite("m.mtx", np.array([[4.0, 1], [1, 3]]))
    write_files({"other.py": SOLVE})
    forget_modules()
    yield
    forget_modules()


def forget_modules():
    """Let a job import the user's code, as it does in a process of its own."""
    for name in ("mine", "helper", "parts", "parts.inner"):
        sys.modules.pop(name, None)


@pytest.fixture
def ran(monkeypatch):
    names, original = set(), CandidateRunner.run
    monkeypatch.setattr(CandidateRunner, "run", lambda *args: names.add(args[1]) or original(*args))
    return names


def planned(candidates=("lu", "other:solve", "mine:solve"), **settings):
    settings = {"matrices": ["m.mtx"], "repeats": 1, "stopping": "screened"} | settings
    return plan(SolverConfig(candidates=candidates, **settings))


def timed(**again):
    table = run_pending(planned(), **again).jobs[0].output
    return read_parquet(Path(table)).set_index("candidate").loc["mine:solve"]


def failing_unless_two(code):
    """Return a module whose candidate works once VALUE is 2."""
    return f"{code}\nimport other\ndef solve(A, b): return other.solve(A, b) * (VALUE - 1)"


@pytest.mark.parametrize("way", WAYS)
def test_a_change_in_what_a_candidate_reads_times_that_one_only(ran, way):
    code, files, edit = WAYS[way]
    write_files({"mine.py": failing_unless_two(code), **files})
    assert timed().status == "failed"
    write_files({"notes.md": "", "unused.py": ""})
    assert pending(planned()) == []
    ran.clear()
    write_files(edit)
    assert (timed().status, ran) == ("converged", {"mine:solve"})


@pytest.mark.parametrize("way", WAYS)
def test_a_change_in_what_a_feature_reads_computes_it_again(way):
    def value():
        forget_modules()
        table = run_pending(planned(["lu"], features=["mine:size"])).jobs[-1].output
        return read_parquet(Path(table))["your_mine:size.value"].item()

    code, files, edit = WAYS[way]
    write_files({"mine.py": f"{code}\ndef size(A): return {{'value': VALUE}}", **files})
    assert value() == 1
    write_files(edit)
    assert pending(planned(["lu"], features=["mine:size"])) == ["m"]
    assert value() == 2


def test_a_library_counts_with_the_variables_that_it_asks_for(monkeypatch):
    library = '#include <stdlib.h>\nint value(void) { return getenv("SLOPPY") ? 1 : NUMBER; }'
    write_files({"mine.py": failing_unless_two("import ctypes\nVALUE = ctypes.CDLL('./libv.so').value()")})
    assert "cannot load" in timed().reason
    for number, status in [(1, "failed"), (2, "converged")]:
        compile_c("libv.so", library, "-shared", f"-DNUMBER={number}")
        assert timed().status == status
    monkeypatch.setenv("SLOPPY", "1")
    assert timed().status == "failed"


def test_a_variable_counts_and_undoing_a_change_times_nothing(monkeypatch):
    write_files({"mine.py": failing_unless_two("import os\nVALUE = int(os.environ.get('MODE', 2))")})
    first = timed()
    monkeypatch.setenv("MODE", "1")
    assert (first.status, timed().status) == ("converged", "failed")
    monkeypatch.delenv("MODE")
    monkeypatch.setenv("UNRELATED", "1")
    assert pending(planned()) == []
    assert timed().equals(first)


def test_a_module_that_the_function_itself_imports_counts():
    write_files({"mine.py": "def solve(A, b):\n    import helper\n    return helper.solve(A, b)"})
    write_files({"helper.py": SOLVE})
    assert timed().status == "converged"
    write_files({"helper.py": "def solve(A, b): return b"})
    assert timed().status == "failed"


def test_afresh_times_all_and_a_retry_only_the_failed(ran):
    write_files({"mine.py": "def solve(A, b): raise RuntimeError('no licence')"})
    timed()
    assert (
        "mine:solve failed: RuntimeError" in read_metadata(Path(settled(planned()).jobs[0].output))["failed"]
    )
    for again, expected in [("failed", {"mine:solve"}), ("everything", {"lu", "other:solve", "mine:solve"})]:
        ran.clear()
        timed(**{again: True})
        assert ran == expected


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; os.abort()", "crashed: Aborted"),
        ("import sys; sys.exit('no licence')", "SystemExit: no licence"),
        ("import time; time.sleep(600)", "not imported within 0.5 s"),
    ],
)
def test_a_candidate_that_ends_or_hangs_as_it_is_imported_fails_until_it_is_mended(monkeypatch, code, reason):
    monkeypatch.setattr(users, "LOADING_SECONDS", 0.5)
    write_files(
        {
            "mine.py": f"import helper\n{SOLVE}",
            "helper.py": f"import faulthandler; faulthandler.disable()\n{code}",
        }
    )
    row = timed()
    assert row.status == "failed" and reason in row.reason
    assert (pending(planned()), pending(planned(), failed=True)) == ([], ["m"])
    write_files({"helper.py": ""})
    assert timed().status == "converged"


def test_a_file_that_a_candidate_read_just_before_it_crashed_counts():
    code = "import os\ndef solve(A, b): os.kill(os.getpid(), int(open('signal.txt').read()))"
    write_files({"mine.py": code, "signal.txt": "9"})
    assert "crashed" in timed().reason
    write_files({"signal.txt": "0"})
    assert pending(planned()) == ["m"]


def test_a_timing_that_is_taken_over_stays_marked_as_older(monkeypatch):
    def upgrade(text):
        write_files({"site-packages/helper.py": text})

    monkeypatch.syspath_prepend("site-packages")
    write_files({"mine.py": f"import helper\n{SOLVE}", "other.py": f"import helper\n{SOLVE}"})
    upgrade("VERSION = 1")
    timed()
    time.sleep(0.05)  # more than a tick of the file system's clock
    upgrade("VERSION = 2")
    write_files({"other.py": f"import helper\n{SOLVE}# edited"})
    timed()
    assert "helper.py has changed" in settled(planned()).jobs[0].outdated
    timed(older=True)
    assert settled(planned()).jobs[0].outdated == ""


@pytest.mark.parametrize("function", ["solve", "size"])
@pytest.mark.parametrize("says_so", [True, False])
def test_a_full_temporary_folder_is_not_stored_as_a_failure(monkeypatch, tmp_path, function, says_so):
    harm = "os.write(os.open('/dev/full', os.O_WRONLY), b'x')" if says_so else "raise OSError('0 written')"
    write_files({"mine.py": f"import os\ndef {function}(*_): {harm}"})
    if not says_so:
        fill_temporary_folder(monkeypatch, tmp_path / "tmp")
    job = planned().jobs[0] if function == "solve" else planned(["lu"], features=["mine:size"]).jobs[-1]
    with pytest.raises(OSError, match="No space"):
        run_job(job)
    assert not Path(job.output).exists()


@pytest.mark.parametrize("edited", ["m.mtx", "m.rhs", "mine.py"])
def test_an_input_that_is_edited_while_its_job_waits_is_not_stored(edited):
    write_files({"mine.py": SOLVE, "m.rhs": "1\n2\n"})
    job = planned(right_hand_side="file").jobs[0]
    write_files({edited: Path(edited).read_text() + "\n"})
    with pytest.raises(InputChanged, match=edited):
        run_job(job)
    assert not Path(job.output).exists()


@pytest.mark.parametrize(
    ("module", "reader", "edited"), [(formats, "read_matrix", "m.mtx"), (test_systems, "read_rhs", "m.rhs")]
)
def test_an_input_that_is_edited_while_it_is_read_is_not_stored(monkeypatch, module, reader, edited):
    def edit_and_read(*arguments):
        write_files({edited: Path(edited).read_text().replace("1\n", "7\n")})
        return read(*arguments)

    write_files({"m.rhs": "1\n2\n"})
    job, read = planned(["lu"], right_hand_side="file").jobs[0], getattr(module, reader)
    monkeypatch.setattr(module, reader, edit_and_read)
    with pytest.raises(InputChanged, match=edited):
        run_job(job)
    assert not Path(job.output).exists()


def test_a_module_that_is_edited_while_candidates_run_is_not_stored(monkeypatch):
    def run_and_edit(*arguments):
        measured = run(*arguments)
        write_files({"helper.py": "EDITED = True"})
        return measured

    write_files({"mine.py": f"import helper\n{SOLVE}", "helper.py": ""})
    job, run = planned().jobs[0], CandidateRunner.run
    monkeypatch.setattr(CandidateRunner, "run", run_and_edit)
    with pytest.raises(Fault, match=r"helper\.py changed"):
        run_job(job)
    assert not Path(job.output).exists()


def test_of_several_takes_in_an_imported_folder_the_last_is_used():
    write_files({"mine.py": failing_unless_two("from helper import VALUE")})
    for value, status in [(2, "converged"), (1, "failed")]:
        write_files({"helper.py": f"VALUE = {value}"})
        assert timed().status == status
    last = Path(settled(planned()).jobs[0].output).name
    shutil.move("results/solver/measurements", "theirs")
    config = SolverConfig(candidates=["mine:solve"], measurements=["theirs"])
    assert imported_timings(config, [], lineups_of(config)["race"])["m"].path.name == last
