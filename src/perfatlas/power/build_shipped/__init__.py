"""Makes the shipped models from the public measurements: `python -m perfatlas.power.build_shipped FOLDER`."""

# A core counts this many events at once beside its cycles.
COUNTERS = 6
