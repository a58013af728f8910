"""The power study's method of measuring, and the code that decides its values."""

from perfatlas.core.caching.versions import Method

DECIDING = ("sensors/*", "runner/cpufreq", "runner/run", "meter_text", "perf_text")
BOARD_RUN = Method(
    "board_run", tuple(f"power/onboard/{name}.py" for name in DECIDING), first_key="98de362c4988"
)

METHODS = (BOARD_RUN,)
