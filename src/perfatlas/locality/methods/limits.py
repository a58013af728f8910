"""State how large a suite, and a subset of it, may be."""

MAX_BUDGET = 50
MAX_RUNS = 5000  # the analysis holds the distance between every two
