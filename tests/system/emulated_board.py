"""An emulated Cortex-A53 with Debian's arm64 kernel, perf and Python."""

import compileall
import py_compile
import re
import shutil
import stat
import subprocess
import sys
import tarfile

from perfatlas.core.files import atomic_folder
from perfatlas.core.folders import cache_folder
from perfatlas.core.machine.locks import making
from tests.system.arm_packages import download

KERNEL = "linux-image-cloud-arm64"
PROGRAMS = ("linux-perf", "python3", "busybox-static")
UNUSED_PACKAGES = re.compile(r"(perl|perl-base|perl-modules.*|dpkg|tar)_.*")
UNUSED_FOLDERS = ("usr/share", "usr/lib/aarch64-linux-gnu/gconv", "usr/lib/aarch64-linux-gnu/perl")


def _download(folder):
    """The kernel's package, and those of the programs with all that they need."""
    packages, apt = download(folder, PROGRAMS)
    apt(
        "apt-get", "download", re.search(r"Depends: (linux-image\S+)", apt("apt-cache", "depends", KERNEL))[1]
    )
    return next(folder.glob("linux-image*.deb")), packages


def _extract_kernel(package, target):
    command = ["dpkg-deb", "--fsys-tarfile", package]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        tarfile.open(fileobj=process.stdout, mode="r|") as files,
    ):
        kernel = next(member for member in files if member.isfile() and "/vmlinuz" in member.name)
        target.write_bytes(files.extractfile(kernel).read())


def _archive(entries):
    """The kernel's initramfs format, "newc", of (name, mode, content) entries."""
    parts = []
    for number, (name, mode, content) in enumerate([*entries, ("TRAILER!!!", 0, b"")], start=1):
        fields = (number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name.encode()) + 1, 0)
        header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
        parts += [part + bytes(-len(part) % 4) for part in (header, content)]
    return b"".join(parts)


def _entries(root):
    for path in sorted(root.rglob("*")):
        content = (
            bytes(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else b""
        )
        yield str(path.relative_to(root)), path.lstat().st_mode, content


def _image():
    image = cache_folder() / "tests" / "cortex-a53"
    with making(image):
        if image.exists():
            return image
        with atomic_folder(image) as folder:
            root = folder / "apt" / "root"
            kernel, packages = _download(folder / "apt")
            _extract_kernel(kernel, folder / "kernel")
            for package in packages:
                if not UNUSED_PACKAGES.fullmatch(package.name):
                    subprocess.run(["dpkg-deb", "-x", package, root], check=True)
            for name in UNUSED_FOLDERS:
                shutil.rmtree(root / name, ignore_errors=True)
            # Where the host's Python is of the same version, it spares the slow guest the compiling.
            library = root / f"usr/lib/python3.{sys.version_info.minor}"
            if library.is_dir():
                unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
                compileall.compile_dir(library, maxlevels=1, quiet=2, invalidation_mode=unchecked)
            (folder / "initramfs").write_bytes(_archive(_entries(root)))
            shutil.rmtree(folder / "apt")
    return image


def boot(folder, script, files):
    """A QEMU whose standard input and output are those of the shell `script`. `files` go to its root."""
    image = _image()
    init = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /root /applets
/bin/busybox --install -s /applets
/bin/busybox ln -s busybox /bin/sh
export PATH=/usr/bin:/bin:/applets HOME=/root
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; chmod 1777 /tmp
echo 'user:x:1000:1000::/tmp:/bin/sh' > /etc/passwd
exec </dev/ttyAMA0 >/dev/ttyAMA0 2>&1
stty raw -echo
{script}
poweroff -f
"""
    ours = [(name, stat.S_IFREG | 0o755, text.encode()) for name, text in (files | {"init": init}).items()]
    (folder / "initramfs").write_bytes((image / "initramfs").read_bytes() + _archive(ours))
    # Counting instructions is what gives the emulated core its counters.
    command = ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53", "-icount", "shift=0", "-m", "1024"]
    command += ["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", image / "kernel", "-initrd", folder / "initramfs"]
    command += ["-append", "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
