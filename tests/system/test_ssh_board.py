"""A board behind a real sshd on loopback, with keys and config of its own.

The real perf counts software events, which every machine has. The rest of the board is made up.
"""

import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from perfatlas.core.errors import Fault
from perfatlas.core.tables import read_parquet
from perfatlas.power.campaign.connection import connect
from perfatlas.power.onboard.sensors.events import PAPI_EVENTS
from perfatlas.power.study import jobs as run
from perfatlas.power.study.doctor import check_board
from tests.power.campaign.rig import (
    CLOCK,
    QUICK,
    Pi,
    campaign,
    collect,
    eventually,
    is_running,
    oldest_python,
    stubborn,
)
from tests.workflow.projects import Project, only

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
SOFTWARE_EVENTS = dict.fromkeys(PAPI_EVENTS) | {"event_faults": "page-faults", "event_clock": "cpu-clock"}

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not (SSHD and shutil.which("perf")), reason="needs sshd and perf"),
]


def key_pair(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Server:
    def __init__(self, folder):
        self.folder, self.pi = folder, Pi(folder / "pi")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.know(key_pair(folder / "host"))
        key_pair(folder / "user")
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "user.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "SetEnv": f"PERFATLAS_SYSROOT={self.pi.root} HOME={folder}",
        }
        (folder / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        # Like a login script that prints something before the agent's first word.
        self.pi.program("python", f'#!/bin/sh\nprintf Welcome\nexec {oldest_python()} "$@"')
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.process = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "log"])
        eventually(lambda: (folder / "log").exists() and "Server listening" in (folder / "log").read_text())

    def know(self, key):
        (self.folder / "known_hosts").write_text(key and f"[127.0.0.1]:{self.port} {key}")

    def board(self, **settings):
        options = ["-F", "none", "-p", str(self.port), "-i", str(self.folder / "user")]
        options += ["-oIdentitiesOnly=yes", "-oIdentityAgent=none", "-oGlobalKnownHostsFile=none"]
        ours = {
            "host": f"{getpass.getuser()}@127.0.0.1",
            "ssh_options": [*options, f"-oUserKnownHostsFile={self.folder}/known_hosts"],
            "python": str(self.pi.root / "bin/python"),
            "folder": str(self.folder / "the board's $folder"),
            "events": SOFTWARE_EVENTS,
        }
        return self.pi.board(**ours | settings)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    started = Server(tmp_path)
    yield started
    started.process.terminate()
    started.process.wait()


def test_a_bundled_program_is_copied_built_and_counted(server):
    queens = {"name": "queens", "command": "queens 8", "sources": "bundled:queens"}
    Path("broken.c").write_text("int main(void) { return }")
    broken = {"name": "broken", "command": "broken", "sources": "broken.c"}
    board = server.board(frequencies_ghz=[1.2])
    bad, good = collect(board, campaign(queens, broken, min_seconds=0.5)).itertuples()
    assert (good.usable, good.watts, good.frequency_ghz) == (True, pytest.approx(3.2), 1.2)
    assert good.event_faults > 100
    assert len(list(Path(board.folder).glob("builds/*/queens"))) == 1
    assert (bad.status, bad.usable) == ("build_failed", False)
    assert "broken.c:1" in bad.reason
    assert server.pi.clock() == CLOCK


def test_the_doctor_passes_a_good_board(server):
    checks = {check.name: check for check in check_board(server.board(frequencies_ghz=[0.6]), campaign())}
    assert {checks[name].status for name in ("connection", "compiler", "counters", "meter", "clock")} == {
        "ok"
    }
    assert "Raspberry Pi 3 Model B Plus" in checks["connection"].detail


@pytest.mark.parametrize(("known", "fix"), [("", "check the fingerprint"), ("another", "ssh-keygen -R")])
def test_an_unknown_or_changed_host_key_is_refused(server, known, fix):
    server.know(known and key_pair(server.folder / known))
    before = (server.folder / "known_hosts").read_text()
    with pytest.raises(Fault, match=fix):
        collect(server.board(), campaign())
    assert (server.folder / "known_hosts").read_text() == before
    assert not Path(server.board().folder).exists()


@pytest.mark.parametrize("drop", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
def test_a_dropped_connection_loses_one_run_and_leaves_nothing_running(server, monkeypatch, drop):
    clients = []

    @contextmanager
    def watched(board):
        with connect(board, silence_seconds=3) as session:
            clients.append(session._process)
            yield session

    board = server.board(frequencies_ghz=[0.6])
    kept = collect(board, campaign())
    monkeypatch.setattr(run, "connect", watched)
    workload, ids = stubborn(server.folder)
    with ThreadPoolExecutor() as pool:
        collecting = pool.submit(collect, board, campaign(workload))
        processes = ids()
        ssh = clients[0]
        try:
            ssh.send_signal(drop)
            eventually(lambda: not any(map(is_running, processes)) and server.pi.clock() == CLOCK)
        finally:
            ssh.kill()
        with pytest.raises(Fault, match="connection to it ended"):
            collecting.result()
    assert len(list(Path("results").rglob("*.parquet"))) == 1
    assert collect(board, campaign()).equals(kept)


def test_the_workflow_measures_only_what_is_added(server):
    settings = QUICK | {"workloads": [{"name": "nap", "command": "sleep 0.3"}]}
    board = server.board().model_dump(mode="json", exclude_defaults=True)
    project = Project(server.folder, only("power", boards=[board], campaign=settings))

    def measured():
        process = project.start("power", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        printed = process.communicate()[0]
        assert process.returncode == 0, printed
        files = Path("results/power/measurements/runs").rglob("*.parquet")
        return {file: read_parquet(file).started[0] for file in files}

    first = measured()
    settings["threads"] = [1, 2]
    second = measured()
    assert (len(first), len(second)) == (1, 2)
    assert first.items() <= second.items()


def test_no_job_drives_a_board_while_gmres_is_timed(server):
    settings = QUICK | {"workloads": [{"name": "nap", "command": "sleep 1"}], "repeats": 3}
    board = server.board().model_dump(mode="json", exclude_defaults=True)
    config = only("power", boards=[board], campaign=settings) | {"solver": {"generated": 3, "repeats": 1}}
    printed = Project(server.folder, config).run(
        "--snakemake-output", "--until", "time_matrix", "collect_power"
    )
    events = re.findall(r"^(Job|Finished jobid:) (\d+)", printed, re.MULTILINE)
    assert (printed.count("Timing solvers"), printed.count("Measuring the power")) == (3, 3)
    assert [word for word, _ in events] == ["Job", "Finished jobid:"] * 6
