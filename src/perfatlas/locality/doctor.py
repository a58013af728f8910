"""What `perfatlas doctor` says about tracing. Each tracer is run on a program whose accesses are known."""

import os
from collections.abc import Iterator
from pathlib import Path

from perfatlas.core.digests import code_digest
from perfatlas.core.errors import Fault, InputError
from perfatlas.core.reporting.checks import Check
from perfatlas.locality.config import LocalityConfig
from perfatlas.locality.engine.profile import Profile
from perfatlas.locality.shipped import atlas_files
from perfatlas.locality.tracers.pin import ROOT_VARIABLE, find_kit
from perfatlas.locality.tracers.profiling import ensure_tracer, trace_program
from perfatlas.locality.tracers.supervisor import Limits, Program
from perfatlas.locality.tracers.toolchain import SOURCES, c_compiler, cached_build, run_step

# More words than the C library's start-up touches, so that no other access has their distance.
WORDS = 1 << 16
PASSES = 4
CHECK_SECONDS = 120
FIXES = {
    "valgrind": "Building it needs a C compiler, and Valgrind's headers or access to conda-forge.",
    "pin": "The pintool needs Pin 3.18 or later, make and g++. Try the tracer `pinatrace`, or `valgrind`.",
    "pinatrace": "Build source/tools/SimpleExamples/obj-intel64/pinatrace.so in the kit, or use `valgrind`.",
}


def checks(config: LocalityConfig) -> Iterator[Check]:
    yield check_tracer("valgrind")
    yield from _pin_checks(config)
    runs = len(atlas_files())
    yield Check("atlas", "ok" if runs else "problem", f"{runs} reference runs", "Install perfatlas again.")


def _pin_checks(config: LocalityConfig) -> list[Check]:
    fix = f"Unpack Intel's Pin, and set {ROOT_VARIABLE} to its folder."
    if not (config.pin_root or os.environ.get(ROOT_VARIABLE)):
        detail = "no Pin kit is named. It is the paper's tracer, and the only one for AVX-512 programs."
        return [Check("pin tracer", "missing" if config.tracer == "valgrind" else "problem", detail, fix)]
    try:
        kit = find_kit(config.pin_root)
    except InputError as error:
        return [Check("pin tracer", "problem", str(error), fix)]
    return [check_tracer("pin", kit), check_tracer("pinatrace", kit)]


def check_tracer(name: str, pin_root: Path | None = None) -> Check:
    title = f"{name} tracer"
    try:
        tracer = ensure_tracer(name, pin_root)
        program = _known_program()
        profile = trace_program(
            Program([str(program)], dict(os.environ), Path.cwd()), tracer, limits=Limits(CHECK_SECONDS)
        )
    except (Fault, InputError, OSError) as error:
        return Check(title, "problem", str(error), FIXES[name])
    if trouble := profile.failure or profile.cut:
        return Check(title, "problem", f"on a small test program, {trouble}", FIXES[name])
    found, expected = _known_reuses(profile), WORDS * (PASSES - 1)
    detail = f"{tracer.description} saw {found:,} of a test program's {expected:,} known reuses"
    return Check(title, "ok" if found == expected else "problem", detail, FIXES[name])


def _known_reuses(profile: Profile) -> int:
    histogram = profile.histograms[1]
    return int(histogram.counts[histogram.distances == WORDS - 1].sum())


def _known_program() -> Path:
    def build(folder: Path) -> None:
        source = SOURCES / "known_accesses.c"
        options = ["-O2", f"-DWORDS={WORDS}", f"-DPASSES={PASSES}"]
        run_step([*c_compiler(), *options, source, "-o", folder / source.stem], "compiling the test program")

    version = code_digest("locality/tracers/tools/known_accesses.c", "locality/doctor.py")
    return cached_build(f"known-{os.uname().machine}-{version}", build) / "known_accesses"
