"""`power estimate` and its exported file, on logs of our own and with made-up counters."""

import ast
import csv
import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from perfatlas.power.bundle import bundle
from perfatlas.power.models import open_model
from perfatlas.power.models.export import export_estimator
from perfatlas.power.onboard.errors import BadInput
from perfatlas.power.onboard.watch.commands import estimate
from perfatlas.power.onboard.watch.options import Options
from tests.power.campaign.rig import POLICY, cpuinfo, model_file, oldest_python

LIVE_WATTS = 2 + 0.5 * 0.9 + 100 * 0.004
# 1 s at 3.5 W, 1 s asleep at 2 W, and 0.5 s at 3 W.
LOG = """\
     1.000000000,2000000000,,r08,1000000000,100.00,,
     1.000000000,5000000,,r17,1000000000,100.00,,
     2.000000000,<not counted>,,r08,0,100.00,,
     2.000000000,<not counted>,,r17,0,100.00,,
     2.500000000,1000000000,,r08,500000000,100.00,,
     2.500000000,0,,r17,500000000,100.00,,
"""


@pytest.fixture
def model(tmp_path):
    return model_file(tmp_path / "model.json")


@pytest.fixture
def exported(model, tmp_path):
    """The command that runs the exported file, with no package within its reach."""
    export_estimator(open_model(model), tmp_path / "estimate.py")
    return [sys.executable, "-IS", str(tmp_path / "estimate.py")]


def replayed(model, text, **options):
    log, result = model.with_name("perf.log"), model.with_name("result.json")
    log.write_text(text)
    assert estimate([open_model(model)], model, Options(replay=log, json=str(result), **options)) == 0
    return json.loads(result.read_text())


def test_replay_integrates_the_intervals(model, tmp_path, capsys):
    result = replayed(model, LOG, series=tmp_path / "series.csv")
    assert (result["joules"], result["mean_watts"], result["warnings"]) == (7, 2.8, [])
    assert result["joules_interval"] == pytest.approx([6.3, 8.4])
    rows = list(csv.DictReader((tmp_path / "series.csv").read_text().splitlines()))
    assert [(float(row["time_seconds"]), float(row["watts"])) for row in rows] == [(1, 3.5), (2, 2), (2.5, 3)]
    assert "2.80 W (90% interval 2.52 to 3.36)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "options", "joules"),
    [
        (LOG + LOG, {}, 14),
        (LOG.replace("     1.0", "    11.0").replace("     2.", "    12."), {}, 7),
        (LOG + "     3.500000000,5,,r08,1,100.00,,\n", {}, 7),
        (LOG + "summary,3000000000,,r08,1,100.00,,\n", {}, 7),
        (LOG.replace("r08", "armv8_pmuv3/inst_retired/").replace("r17", "L2_DCM"), {}, 7),
        ("2000000000,,r08,1,100.00,,\n0,,r17,1,100.00,,\n2000000000,ns,duration_time,1,100.00,,", {}, 5),
        (
            "CPU0,1000000000,,r08,1,100.00,,\nCPU1,1000000000,,r08,1,100.00,,\nCPU0,0,,r17,1,100.00,,",
            {"seconds": 2},
            5,
        ),
        (
            " Performance counter stats for 'x':\n 2.000.000.000 r08\n 0 r17\n"
            " 2,000000000 seconds time elapsed",
            {},
            5,
        ),
        (
            "8e9,,cpu_atom/instructions/,1,25.00,,\n0,,cpu_core/instructions/,1,75.00,,\n0,,r17,1,100.00,,",
            {"seconds": 2},
            5,
        ),
    ],
    ids=["appended", "start cut", "end cut", "summary", "names", "duration", "per CPU", "human", "hybrid"],
)
def test_replay_of_other_shapes_of_log(model, text, options, joules):
    assert replayed(model, text, **options)["joules"] == pytest.approx(joules)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (LOG.replace("2000000000,,r08", "9000000000,,r08"), {}, "TOT_INS is 9e+09"),
        (LOG.replace("r17", "cache-misses"), {}, "counted as cache-misses, and the model was trained on r17"),
        (LOG.replace("r08", "r08:u"), {}, "Only user mode"),
        (LOG.replace("100.00", "50.00"), {}, "more events than counters"),
        (LOG.replace("5000000,", "0,"), {}, "L2_DCM counted nothing"),
        (LOG, {"board": "other"}, "not on other"),
        (LOG, {"frequency_ghz": 1.4}, "frequency_ghz is 1.4"),
    ],
)
def test_what_the_model_has_not_seen_is_warned_of(model, text, options, words):
    (warning,) = replayed(model, text, **options)["warnings"]
    assert words in warning


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (LOG.replace("r17", "r16"), {}, r"perf.log: the model needs counts of L2_DCM \(r17\)"),
        ("5,,r08,1,100.00,,\n5,,r17,1,100.00,,", {}, "Give --seconds"),
        ("0,,r08,1,100.00,,\n0,,r17,1,100.00,,", {"seconds": 1}, "are zero"),
        (LOG, {"frequency_ghz": 1200}, "not in GHz"),
        (LOG, {"seconds": float("nan")}, "positive"),
        (LOG, {"event": ["L3=r2a"]}, "the model has no L3"),
        (LOG, {"command": ["true"]}, "either"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(model, tmp_path, text, options, words):
    (tmp_path / "series.csv").write_text("kept")
    with pytest.raises(BadInput, match=words):
        replayed(model, text, series=tmp_path / "series.csv", **options)
    assert (tmp_path / "series.csv").read_text() == "kept"


def test_no_output_replaces_an_input(model):
    with pytest.raises(BadInput, match="overwrite"):
        replayed(model, LOG, series=model)
    assert open_model(model).name == "physical"


def test_the_papers_equation_on_a_log(tmp_path):
    counts = {"r11": 2e9, "r08": 1e9, "r16": 2e7, "r17": 2e6, "r07": 2e8, "r12": 1e8, "task-clock": 1666.67}
    (tmp_path / "log").write_text(
        "".join(f"1.000000000,{n:.2f},,{e},1,100.00,,\n" for e, n in counts.items())
    )
    options = Options(replay=tmp_path / "log", json=str(tmp_path / "out"))
    estimate([open_model("paper-table-1")], None, options)
    # The clock, 1.2 GHz, and two threads follow from the cycles and the task clock.
    watts = -2.656 + 18.437e-3 + 4.381e-2 + 0.0037 - 0.032 * 0.05 + 0.169 * 0.5 + 0.221 * 2 + 3.546 * 1.2
    assert json.loads((tmp_path / "out").read_text())["mean_watts"] == pytest.approx(watts)


PAPER_COUNTS = {"r11": 6e8, "r08": 3e8, "r16": 6e6, "r17": 6e5, "r07": 6e7, "r12": 3e7, "task-clock": 1000}


def on_the_papers_equation(tmp_path, counts):
    (tmp_path / "log").write_text(
        "".join(f"1.000000000,{n:.2f},,{e},1,100.00,,\n" for e, n in counts.items())
    )
    estimate(
        [open_model("paper-table-1")], None, Options(replay=tmp_path / "log", json=str(tmp_path / "out"))
    )
    return json.loads((tmp_path / "out").read_text())


def test_the_papers_equation_takes_the_maximum_clock(pi, tmp_path):
    ratios = 18.437e-3 + 4.381e-2 + 0.0037 - 0.032 * 0.05 + 0.169 * 0.5
    slow = on_the_papers_equation(tmp_path, PAPER_COUNTS)
    assert slow["mean_watts"] == pytest.approx(-2.656 + ratios + 0.221 + 3.546 * 1.2)
    assert "maximum clock, so 1.2 GHz stands for 0.6" in slow["warnings"][0]
    pi.write({f"{POLICY}/scaling_cur_freq": 600_000, f"{POLICY}/cpuinfo_max_freq": 1_400_000})
    pi.perf(rates=PAPER_COUNTS)
    estimate([open_model("paper-table-1")], None, Options(command=["sleep", "0.1"], json="out"))
    assert json.loads(Path("out").read_text())["mean_watts"] == pytest.approx(
        slow["mean_watts"] + 0.7092, abs=1e-3
    )


def test_a_pi_4s_log_on_a_pi_3s_model_is_warned_of(tmp_path):
    counts = {{"r07": "r67", "r12": "r76"}.get(event, event): n for event, n in PAPER_COUNTS.items()}
    warnings = " ".join(on_the_papers_equation(tmp_path, counts)["warnings"])
    assert "The core is Cortex-A72; the model was trained on Cortex-A53" in warnings
    assert "SR_INS is counted as r67, and the model was trained on r07" in warnings


def test_live_shows_watts_and_passes_on_streams_and_status(pi, model, perfatlas):
    script = 'cat; echo "$0"; sleep 0.5; exit 7'
    arguments = [
        "--model",
        model,
        "--interval",
        0.1,
        "--json",
        "-",
        "--",
        "sh",
        "-c",
        script,
        "--quiet $HOME",
    ]
    done = perfatlas("power", "estimate", *arguments, input="typed\n")
    result = json.loads(done.stdout)
    assert (done.returncode, result["exit_status"], result["warnings"]) == (7, 7, [])
    assert result["mean_watts"] == pytest.approx(LIVE_WATTS, rel=1e-3)
    assert result["joules"] == pytest.approx(LIVE_WATTS * result["seconds"], rel=1e-3)
    assert result["seconds"] > 0.45
    assert "typed\n--quiet $HOME\n" in done.stderr
    assert done.stderr.count("2.85 W") > 2


def test_watts_show_while_the_program_runs_and_a_signal_reaches_it(pi, exported):
    command = [*exported, "--interval", "0.05", "--", "sleep", "600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "2.85 W" in process.stderr.readline()
        process.terminate()
        assert "mean power 2.85 W" in process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM


def test_another_core_is_warned_of_and_stdout_is_the_programs(pi, exported):
    pi.write({"proc/cpuinfo": cpuinfo("0xd08")})
    done = subprocess.run([*exported, "--", "echo", "mine"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "mine\n")
    assert "The core is Cortex-A72; the model was trained on Cortex-A53" in done.stderr


def test_without_counters_the_program_is_not_run(pi, exported):
    pi.perf(rates={})
    done = subprocess.run([*exported, "--json", "out", "--", "touch", "ran"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "no hardware counters" in done.stderr
    assert not Path("ran").exists()
    assert not Path("out").exists()


def test_the_export_command_writes_a_file_that_replays_alone(model, tmp_path, perfatlas):
    model_file(model, name='"""\\ 日本語')
    (tmp_path / "log").write_text(LOG)
    assert perfatlas("power", "export", "--model", model, "-o", tmp_path / "watts").returncode == 0
    command = [oldest_python(), "-IS", tmp_path / "watts", "--replay", tmp_path / "log", "--json", "-"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["joules"], result["model"]) == (7, '"""\\ 日本語')


@pytest.mark.parametrize("module", ["runner.agent", "watch.commands"])
def test_a_bundle_is_python_3_9_with_no_other_import_and_no_name_twice(module):
    tree = ast.parse(bundle(module), feature_version=(3, 9))
    imports = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    imports += [name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names]
    assert {name.split(".")[0] for name in imports} <= sys.stdlib_module_names
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [node.targets[0] for node in tree.body if isinstance(node, ast.Assign)]
    names += [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    assert [name for name, count in Counter(names).items() if count > 1] == []
    subprocess.run([oldest_python(), "-IS", "-"], input=bundle(module), text=True, check=True)
