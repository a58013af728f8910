"""The locality study's methods of measuring, and the code that decides the values of each."""

from perfatlas.core.versions import Method

ENGINE = (
    "locality/engine/*.py",
    "!locality/engine/store.py",
    "locality/engine/native/*",
    "!locality/engine/native/text*",
)
READERS = ("locality/engine/native/text*", "locality/formats/*.py")
STREAM = ("locality/tracers/tools/stream.h", "locality/tracers/stream.py")

VALGRIND = Method("valgrind", ("locality/tracers/tools/valgrind_tool.c", *STREAM), first_key="1d9912850660")
PIN = Method("pin", ("locality/tracers/tools/pin_tool.cpp", *STREAM), first_key="0fe31c1d7403")
PINATRACE = Method("pinatrace", READERS, first_key="c1f551ae35d2")
PROFILING = Method(
    "profiling",
    ("locality/tracers/conditions.py", "locality/tracers/profiling.py", *ENGINE),
    first_key="077294189d85",
)
TRACE_READING = Method("trace_reading", (*ENGINE, *READERS), first_key="07e3c008902f")

METHODS = (VALGRIND, PIN, PINATRACE, PROFILING, TRACE_READING)
