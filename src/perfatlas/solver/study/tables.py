"""Name the Parquet files that the solver study's analysis writes on every run, without their suffix."""

OF_THE_24 = ("implementations", "protocol", "picks", "selectors", "designs")
TABLES = (*OF_THE_24, "candidates", "features", "choices", "scores")
