"""Name the features of a matrix that selectors learn from. `solving/features.py` computes them."""

FEATURES = (
    "log_rows",
    "log_entries",
    "log_row_length",
    "log_longest_row",
    "row_length_spread",
    "log_row_width",
    "symmetric",
    "definite",
    "pattern_symmetry",
    "asymmetry",
    "zero_diagonal_share",
    "mixed_diagonal_share",
    "dominant_share",
    "mean_dominance",
    "least_dominance",
    "opposing_share",
    "log_cancellation",
    "row_scale_decades",
    "row_scale_spread",
    "log_depth",
    "log_separator",
    "log_factor_work",
)
STORED_NAMES = {"cancellation": "log_cancellation"}
"""What a feature is called in the descriptions and selectors of 0.1.0 and 0.2.0, where that differs."""
