"""What measures a board's runs again, on the made-up rig."""

import shutil
import sys
from pathlib import Path

import pytest

from perfatlas.core.errors import Fault, InputChanged
from perfatlas.power.campaign.schedule import campaign_jobs
from perfatlas.power.campaign.settings import BoardSettings
from perfatlas.power.study import jobs
from perfatlas.power.versions import WRONG_TOTALS
from tests.jobs import compile_c, fill_temporary_folder, pending, run_job, run_pending, settled, write_files
from tests.power.campaign.rig import campaign, collect
from tests.power.campaign.test_campaign import STORED_RUN

PYTHON = f"{Path(sys.executable).resolve()} -S"


@pytest.fixture
def planned(pi, tmp_path, monkeypatch):
    """Plans commands or rows as the workloads w0, w1 and so on, in a project beside the rig."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def planned(*rows, board=None, **settings):
        rows = [row if isinstance(row, dict) else {"command": row} for row in rows]
        workloads = [{"name": f"w{number}"} | row for number, row in enumerate(rows)]
        return campaign_jobs([board or pi.board()], campaign(*workloads, **settings))

    return planned


def counting(names, plan):
    """Return those of these files whose edit, or creation, measures again. Each edit is undone."""
    found = []
    for path in map(Path, names):
        before = path.read_bytes() if path.exists() else None
        path.write_bytes((before or b"") + b"\n")
        if pending(plan()):
            found.append(str(path))
        if before is None:
            path.unlink()
        else:
            path.write_bytes(before)
    assert pending(plan()) == []
    return found


def after_each_run(monkeypatch, action):
    """Call `action` with the number of each run, as if it happened in the run's last moment."""
    runs, measure = [], jobs._measure

    def measure_and_act(*arguments):
        runs.append(measure(*arguments))
        action(len(runs))
        return runs[-1]

    monkeypatch.setattr(jobs, "_measure", measure_and_act)
    return runs


def test_all_that_a_local_command_leads_to_counts_and_nothing_else(planned, monkeypatch):
    files = {
        "tools/main.py": "import helper, os\nfrom parts import solver\nos.environ.get('MODE')",
        "tools/helper.py": "",
        "tools/parts/solver.py": "import shared",
        "tools/shared.py": "",
        "site/extra.py": "",
        "inside.txt": "1",
        "meshes/a": "1",
    }
    unrelated = {"config.yaml": "", "notes.md": "", "tools/unused.py": ""}
    write_files(files | unrelated)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    script = f"{PYTHON} tools/main.py meshes later.txt < inside.txt && {PYTHON} -m extra"

    def plan():
        return planned(["sh", "-c", script])

    run_pending(plan())
    changes = [*files, "meshes/b", "later.txt"]
    assert counting([*changes, *unrelated, "new.txt"], plan) == changes
    monkeypatch.setenv("TERM", "another")
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    assert pending(plan()) == []
    monkeypatch.setenv("MODE", "fast")
    assert pending(plan())


@pytest.mark.parametrize("is_built", [False, True])
def test_a_programs_library_and_variables_count(planned, monkeypatch, is_built):
    main = '#include <stdlib.h>\nint value(void);\nint main(void) { return getenv("GRID") ? 1 : value(); }'
    write_files({"main.c": main})
    for folder in ("linked", "loaded"):
        compile_c(f"{folder}/libvalue.so", "int value(void) { return 0; }", "-shared")
    flags = [f"-L{Path('linked').absolute()}", "-lvalue"]
    row = {"command": "./main", "environment": "LD_LIBRARY_PATH=loaded"}
    if is_built:
        row |= {"sources": "main.c", "build": " ".join(["cc main.c -o main", *flags])}
    else:
        compile_c("main", main, *flags)
    run_pending(planned(row))
    changes = ["loaded/libvalue.so", "main.c" if is_built else "main"]
    assert counting(changes, lambda: planned(row)) == changes
    monkeypatch.setenv("GRID", "1")
    assert pending(planned(row))


def test_a_meters_script_and_its_imports_count_but_not_its_log(pi, planned):
    files = {
        "meter.py": "import plug\nopen('meter.log', 'a').write('.')\nprint(plug.WATTS)",
        "plug.py": "WATTS = 3",
    }
    write_files(files | {"meter.log": ""})
    board = pi.board(meter={"kind": "command", "command": f"{PYTHON} meter.py", "interval_seconds": 0.01})
    assert collect(board, campaign({"name": "w0", "command": "sleep 0.2"})).watts.tolist() == [3]
    assert counting([*files, "meter.log"], lambda: planned("sleep 0.2", board=board)) == list(files)


@pytest.mark.parametrize(
    "rows",
    [
        ["cp a b"],
        ["cp a old"],
        ["./stamp old"],
        [{"command": "./stamp data/old", "inputs": "data"}],
        ["sh -c 'cp stamp made && cat a'"],
        ["./stamp data/first data", "./stamp data/old data"],
        ["./log data", "./log data again"],
    ],
    ids=["new", "copy", "named", "among the inputs", "a program", "one folder", "new names"],
)
def test_what_runs_write_measures_nothing_again(planned, rows):
    scripts = {"stamp": '#!/bin/sh\ndate +%N > "$1"', "log": '#!/bin/sh\ndate > "$1/$$.log"'}
    write_files(scripts | {"a": "1", "old": "2", "data/old": "3", "data/run.sh": ""})
    for _ in range(2):  # a run can list a file before another is seen to write it
        run_pending(planned(*rows, repeats=2))
    assert pending(planned(*rows, repeats=2)) == []
    write_files({"a": "4", "data/run.sh": "# edited", "stamp": scripts["stamp"] + "\n"})
    assert len(pending(planned(*rows, repeats=2))) == 2 * len(rows)


def test_only_the_first_run_that_overwrites_a_file_is_made_twice(planned, monkeypatch):
    write_files({"a": "1", "b": "2"})
    runs = after_each_run(monkeypatch, lambda number: None)
    run_pending(planned("cp a b", repeats=3))
    assert len(runs) == 4


@pytest.mark.parametrize("when", ["waits", "runs"])
def test_an_edited_input_is_measured_and_stored_as_it_is_now(planned, monkeypatch, when):
    write_files({"data.txt": "old"})
    command = "sh -c 'cat data.txt > seen.txt'"
    plan = settled(planned(command))
    if when == "waits":
        write_files({"data.txt": "new"})
    else:
        after_each_run(monkeypatch, lambda number: number == 1 and write_files({"data.txt": "new"}))
    run_job(plan.jobs[0])
    assert Path("seen.txt").read_text() == "new"
    assert pending(planned(command)) == []
    write_files({"data.txt": "old"})
    assert pending(planned(command))


def test_a_script_that_keeps_being_edited_is_not_taken_for_an_output(planned, monkeypatch):
    write_files({"job": "#!/bin/sh"})
    after_each_run(monkeypatch, lambda number: write_files({"job": f"#!/bin/sh\n# {number}"}))
    with pytest.raises(Fault, match="job changed while it was in use"):
        run_pending(planned("./job"))
    assert not Path("results").exists()


@pytest.mark.parametrize("edited", ["data/a", "data/new"])
@pytest.mark.parametrize("when", ["waits", "runs"])
def test_an_edited_input_of_a_remote_board_is_not_stored(planned, monkeypatch, edited, when):
    def record(*_):
        write_files({edited: "new"})
        return {"reason": ""}, None

    write_files({"data/a": "old"})
    (job,) = planned(
        {"command": "true", "inputs": "data"}, board=BoardSettings(name="pi", host="pi.invalid")
    ).jobs
    monkeypatch.setattr(jobs.RunRecording, "record", record)  # so that nothing connects
    if when == "waits":
        write_files({edited: "new"})
    with pytest.raises(InputChanged):
        run_job(job)
    assert not Path(job.output).exists()


def test_a_released_run_stays_in_use_until_its_input_changes(planned):
    stored = Path("results/power/measurements/runs/pi/threads=1+repeat=1/w-37d0bfb09ad9.parquet")
    stored.parent.mkdir(parents=True)
    shutil.copy(STORED_RUN, stored)
    write_files({"wrapper": "#!/bin/sh\n./prog\n", "data": "1"})

    def plan():
        return planned({"name": "w", "command": "./wrapper data"}, board=BoardSettings(name="pi"))

    (job,) = settled(plan()).jobs
    assert (job.output, job.outdated) == (str(stored), WRONG_TOTALS)
    assert counting(["wrapper", "data"], plan) == ["wrapper", "data"]


@pytest.mark.parametrize("command", ["cp /proc/version /dev/full", "false"])
def test_a_full_disk_is_not_stored_as_a_failure(planned, monkeypatch, tmp_path, command):
    if command == "false":
        fill_temporary_folder(monkeypatch, tmp_path / "tmp")
    with pytest.raises(OSError, match="No space"):
        run_pending(planned(command))
    assert not Path("results").exists()
