"""The Parquet files that the solver study's analysis writes on every run, without their suffix."""

TABLES = ("implementations", "protocol", "picks", "selectors", "candidates", "features", "choices", "scores")
