"""The Parquet tables that the analysis writes on every run. Each has the columns `source` and `synthetic`."""

TABLES = (
    "sources.parquet",
    "samples.parquet",
    "flagged.parquet",
    "errors.parquet",
    "predictions.parquet",
    "correlations.parquet",
    "collinearity.parquet",
    "transfer.parquet",
)
