"""Make one timed run of a candidate. Most of these modules load OpenMP, so bind the threads first."""
