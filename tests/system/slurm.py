"""A real Slurm in namespaces of its own, with loopback as its only network.

Its second node, in the partition `both`, has a name and a /run/scratch of its own.

Slurm's commands are unpacked rather than installed, because with them on PATH and no controller every call of
Snakemake stalls.
"""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.workflow.projects import wait_until

needs_slurm = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("mungekey"), reason="needs root, and .ci/full's packages"
)
QUICK_CHECKS = ("--seconds-between-status-checks", "2", "--slurm-init-seconds-before-status-checks", "2")
QUICK_PROFILE = ("--profile", "slurm", *QUICK_CHECKS)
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
SlurmdSpoolDir=/run/slurm-spool/%n
SlurmdPidFile=/run/slurmd-%n.pid
# While localhost is the only node that it has read, Slurm takes any name for that one.
NodeName=second NodeAddr=127.0.0.1 Port=6819 CPUs=8 RealMemory=64000
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Features=pinned
PartitionName=both Nodes=ALL
PartitionName=main Nodes=localhost Default=YES
PartitionName=studies Nodes=localhost
PartitionName=brief Nodes=localhost MaxTime=120
"""
BOOT = """\
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, Slurm's resolver finds no address family
mount -t overlay overlay -o lowerdir={folder}/unpacked/usr:/usr /usr
mount -t tmpfs tmpfs /run
mount --bind {folder}/etc /etc/slurm
echo 127.0.0.1 localhost second > /run/hosts
mount --bind /run/hosts /etc/hosts
mkdir -p /run/munge /run/slurm-state /run/slurm-spool/localhost /run/slurm-spool/second /run/scratch
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld-wlm -D &
slurmd-wlm -D -N localhost &
unshare --mount --uts sh -c 'hostname second
  mount -t tmpfs tmpfs /run/scratch; exec slurmd-wlm -D -N second' &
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
        states = [*enter, "sinfo", "-h", "-N", "-p", "both", "-o", "%t"]
        wait_until(lambda: subprocess.run(states, capture_output=True).stdout.split() == [b"idle"] * 2, 60)
        yield enter
    finally:
        host.communicate(timeout=60)  # the namespace's first process ends, and all others with it


def slurm_jobs(enter):
    """The fields of every job that the cluster has seen."""
    listing = subprocess.check_output([*enter, "scontrol", "-o", "show", "job"], text=True)
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in listing.splitlines()]
