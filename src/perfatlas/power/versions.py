"""The power study's method of measuring, and the code that decides its values."""

from perfatlas.core.versions import Method

DECIDING = (
    "counters",
    "cpufreq",
    "events",
    "health",
    "measure",
    "meter_text",
    "meters",
    "perf_text",
    "system",
)
BOARD_RUN = Method(
    "board_run", tuple(f"power/onboard/{name}.py" for name in DECIDING), first_key="98de362c4988"
)

METHODS = (BOARD_RUN,)
