"""The locality study's methods of measuring, and the code that decides the values of each."""

from perfatlas.core.caching.versions import Method

ENGINE = (
    "locality/engine/*.py",
    "!locality/engine/store.py",
    "locality/engine/collectors/*.py",
    "locality/engine/native/**/*",
    "!locality/engine/native/text*",
)
READERS = (
    "locality/engine/native/text*",
    "locality/formats/*.py",
    "core/reading/compression.py",
    "core/reading/streams.py",
)
SENDER = (
    "locality/tracers/tools/stream.h",
    "locality/tracers/tools/sender.h",
    "locality/tracers/streams/frames.py",
)
COUNTING = (
    *SENDER,
    "locality/tracers/tools/counting.h",
    "locality/tracers/tools/places.h",
    "locality/tracers/streams/places.py",
    "locality/tracers/streams/symbols.py",
)

VALGRIND = Method(
    "valgrind",
    ("locality/tracers/tools/valgrind/*", *COUNTING),
    changes=(
        "A packed fused multiply-add or a masked move counted once for each lane, and so did the idle lanes "
        "of a gather, which understated miss ratios.",
    ),
    first_key="1d9912850660",
)
DYNAMORIO = Method("dynamorio", ("locality/tracers/tools/dynamorio/*", *COUNTING))
PIN = Method("pin", ("locality/tracers/tools/pin_tool.cpp", *SENDER), first_key="0fe31c1d7403")
PINATRACE = Method("pinatrace", READERS, first_key="c1f551ae35d2")
PROFILING = Method(
    "profiling",
    ("locality/tracers/conditions.py", *ENGINE),
    first_key="077294189d85",
)
TRACE_READING = Method(
    "trace_reading",
    (*ENGINE, *READERS),
    changes=("A Ramulator trace with short gaps passed for Dinero, and lost accesses.",),
    first_key="07e3c008902f",
)

METHODS = (VALGRIND, DYNAMORIO, PIN, PINATRACE, PROFILING, TRACE_READING)
