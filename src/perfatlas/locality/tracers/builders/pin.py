"""The two routes through Intel's Pin: our own pintool, and the kit's stock `pinatrace.so`."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from perfatlas.core.caching.digests import checksum, code_digest, digest
from perfatlas.core.errors import InputError
from perfatlas.locality.tracers.builders.toolchain import (
    SHARED_SOURCES,
    SOURCES,
    cached_build,
    is_built,
    plain_folder,
    run_step,
)

ROOT_VARIABLE = "PIN_ROOT"
TOOL_SOURCES = ("locality/tracers/tools/pin_tool.cpp", SHARED_SOURCES)
OUTPUT_NAME = "pinatrace.out"
OBJECTS = "obj-intel64"
# The kit has two tools called pinatrace. The first takes its output's name and records sizes.
SIMPLE, MANUAL = "SimpleExamples", "ManualExamples"
# The kit makes warnings errors. Newer compilers warn about its own headers, and GCC 15 and later reject a
# template in them that nothing uses.
MAKEFILE = """\
CONFIG_ROOT := $(PIN_ROOT)/source/tools/Config
include $(CONFIG_ROOT)/makefile.config
TOOL_CXXFLAGS += -w -Wno-template-body
include $(TOOLS_ROOT)/Config/makefile.default.rules
"""


def find_kit(root: str | Path | None) -> Path:
    """The folder of the Pin kit: `root`, or else what PIN_ROOT names."""
    root = root or os.environ.get(ROOT_VARIABLE)
    if not root:
        raise InputError(
            f"tracing with Pin needs its kit. Set {ROOT_VARIABLE}, or the config key locality.pin_root, "
            "to the folder that you unpacked it in."
        )
    kit = Path(root).expanduser().absolute()
    if not (kit / "pin").is_file() or not os.access(kit / "pin", os.X_OK):
        raise InputError(f"{kit}: not a Pin kit, because it holds no executable called `pin`.")
    return kit


def kit_digest(kit: Path) -> str:
    """Tells kits apart by content, wherever they lie."""
    files = [kit / "pin", kit / "intel64/bin/pinbin"]
    return digest([checksum(file) for file in files if file.is_file()])


def _make(kit: Path, sources: list[Path], folder: Path) -> None:
    """Build the first of `sources` with the kit's own makefiles, which take no path with a space."""
    library = f"{sources[0].stem}.so"
    with plain_folder() as work:
        (work / "kit").symlink_to(kit)
        (work / "makefile").write_text(MAKEFILE)
        (work / OBJECTS).mkdir()
        for source in sources:
            shutil.copyfile(source, work / source.name)
        command = [
            "make",
            "-C",
            str(work),
            f"PIN_ROOT={work / 'kit'}",
            "TARGET=intel64",
            f"{OBJECTS}/{library}",
        ]
        run_step(command, f"building {library} with the Pin kit in {kit} (it needs make and g++)")
        shutil.copy(work / OBJECTS / library, folder / library)


@dataclass(frozen=True)
class PinTracer:
    kit: Path
    tool: Path
    description = "Pin"

    def wrap(self, session: Path) -> tuple[list[str], dict[str, str]]:
        options = ["-follow_execv", "-logfile", str(session / "pin.log")]
        tool = ["-t", str(self.tool), "-stream_folder", str(session)]
        return [str(self.kit / "pin"), *options, *tool, "--"], {}


@dataclass(frozen=True)
class PinatraceTracer:
    kit: Path
    tool: Path
    names_its_output: bool
    """Whether the tool takes -o. The manual's always writes `pinatrace.out` in the working folder."""
    description = "Pin's pinatrace"

    def wrap(self, session: Path) -> tuple[list[str], dict[str, str]]:
        options = ["-o", str(session / OUTPUT_NAME), "-values", "0"] if self.names_its_output else []
        return [str(self.kit / "pin"), "-t", str(self.tool), *options, "--"], {}


def pin_identity(root: str | Path | None, key: str) -> list[str]:
    return [key, kit_digest(find_kit(root))]


def pinatrace_identity(root: str | Path | None, key: str) -> list[str]:
    kit = find_kit(root)
    return [checksum(stock_file(kit)), kit_digest(kit), key]


def _pin_name(kit: Path) -> str:
    return f"pin-{digest(code_digest(*TOOL_SOURCES), kit_digest(kit))}"


def is_pin_built(root: str | Path | None) -> bool:
    """Say whether `ensure_pin` has nothing to build."""
    return is_built(_pin_name(find_kit(root)))


def ensure_pin(root: str | Path | None) -> PinTracer:
    """Our pintool, built now if the cache lacks it."""
    kit = find_kit(root)
    name = _pin_name(kit)
    folder = cached_build(name, lambda to: _make(kit, [SOURCES / "pin_tool.cpp", *SOURCES.glob("*.h")], to))
    return PinTracer(kit, folder / "pin_tool.so")


def stock_file(kit: Path) -> Path:
    """The pinatrace that the user has built in the kit, or else the source to build one from."""
    for file in (f"{OBJECTS}/pinatrace.so", "pinatrace.cpp"):
        for examples in (SIMPLE, MANUAL):
            if (path := kit / "source/tools" / examples / file).is_file():
                return path
    raise InputError(f"{kit}: this Pin kit has no pinatrace in source/tools/{SIMPLE} or {MANUAL}.")


def _pinatrace_name(kit: Path, source: Path) -> str:
    return f"pinatrace-{digest(checksum(source), kit_digest(kit))}"


def is_pinatrace_built(root: str | Path | None) -> bool:
    """Say whether `ensure_pinatrace` has nothing to build."""
    kit = find_kit(root)
    file = stock_file(kit)
    return file.suffix == ".so" or is_built(_pinatrace_name(kit, file))


def ensure_pinatrace(root: str | Path | None) -> PinatraceTracer:
    """The kit's own pinatrace. If it has to be built, that happens in the cache: a kit is often read-only."""
    kit = find_kit(root)
    file = stock_file(kit)
    names_its_output = SIMPLE in file.relative_to(kit).parts
    if file.suffix == ".so":
        return PinatraceTracer(kit, file, names_its_output)
    folder = cached_build(_pinatrace_name(kit, file), lambda to: _make(kit, [file], to))
    return PinatraceTracer(kit, folder / "pinatrace.so", names_its_output)
