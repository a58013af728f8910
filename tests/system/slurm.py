"""A real one-node Slurm in namespaces of its own, with loopback as its only network.

Slurm's commands are unpacked rather than installed, because with them on PATH and no controller every call of
Snakemake stalls.
"""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager

from tests.workflow.projects import wait_until

PACKAGES = ("slurmctld", "slurmd", "slurm-client")
CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
ReturnToService=2
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Features=pinned
PartitionName=main Nodes=ALL Default=YES
PartitionName=studies Nodes=ALL
PartitionName=brief Nodes=ALL MaxTime=120
"""
BOOT = """\
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, Slurm's resolver finds no address family
mount -t overlay overlay -o lowerdir={folder}/unpacked/usr:/usr /usr
mount -t tmpfs tmpfs /run
mount --bind {folder}/etc /etc/slurm
mkdir /run/munge /run/slurm-state /run/slurm-spool
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld-wlm -D &
slurmd-wlm -D -N localhost &
touch {folder}/booted
read -r _
"""


def _unpack(folder):
    subprocess.run(["apt-get", "download", "-qq", *PACKAGES], cwd=folder, check=True, capture_output=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, folder / "unpacked"], check=True)
    (folder / "unpacked/usr/sbin/slurmstepd").symlink_to("slurmstepd-wlm")
    (folder / "etc").mkdir()
    (folder / "etc/slurm.conf").write_text(CONFIG)
    (folder / "etc/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")


@contextmanager
def cluster(folder):
    """Yields the prefix that runs a command, in the current folder, on the submit host."""
    _unpack(folder)
    namespaces = ["--mount", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    boot = ["unshare", *namespaces, "bash", "-ec", BOOT.format(folder=shlex.quote(str(folder)))]
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    with (folder / "log").open("w") as log:
        host = subprocess.Popen(boot, stdin=subprocess.PIPE, stdout=log, stderr=log, env=os.environ | path)
    try:
        wait_until(lambda: (folder / "booted").exists() or host.poll() is not None, 60)
        assert host.poll() is None, (folder / "log").read_text()
        spaces = f"/proc/{host.pid}/ns"
        nsenter = f'exec nsenter -t {host.pid} -m -n -u --pid={spaces}/pid_for_children env -C "$PWD" "$@"'
        enter = ("sh", "-c", nsenter, "sh")
        wait_until(
            lambda: "idle" in subprocess.run([*enter, "sinfo"], capture_output=True, text=True).stdout, 60
        )
        yield enter
    finally:
        host.communicate(timeout=60)  # the namespace's first process ends, and all others with it


def slurm_jobs(enter):
    """The fields of every job that the cluster has seen."""
    listing = subprocess.check_output([*enter, "scontrol", "-o", "show", "job"], text=True)
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in listing.splitlines()]
