"""The Parquet files that every analysis writes, empty ones too. The workflow reads this while it plans."""

TABLES = (
    "runs",
    "threads",
    "vectors",
    "histograms",
    "curves",
    "caches",
    "resemblances",
    "clusters",
    "silhouettes",
    "neighbours",
    "representatives",
    "subset_errors",
    "subset_estimates",
    "predictions",
    "prediction_errors",
)
