"""The report, and the comparison of a sweep. Above the studies: nothing imports it."""
