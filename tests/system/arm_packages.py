"""Debian's arm64 packages, fetched with lists, state and cache of their own, so the host stays as it is."""

import shutil
import subprocess
from pathlib import Path


def download(folder, packages):
    """The files of `packages` and of all that they need, and the function that calls apt on this folder."""
    for name in ("lists/partial", "archives/partial", "sources"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    debian = [path for path in Path("/etc/apt/sources.list.d").iterdir() if path.name.startswith("debian")]
    for path in debian:
        shutil.copy(path, folder / "sources")
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Dir::Etc::SourceParts": folder / "sources",
    }
    # The host's hooks would tidy the host's own cache after an update.
    hooks = ("APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    (folder / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in hooks))
    options = ["-q", "-c", folder / "apt.conf", *(f"-o{key}={value}" for key, value in settings.items())]

    def apt(program, *arguments):
        done = subprocess.run([program, *options, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    apt("apt-get", "update")
    apt("apt-get", "install", "--yes", "--download-only", "--no-install-recommends", *packages)
    return sorted(folder.glob("archives/*.deb")), apt
