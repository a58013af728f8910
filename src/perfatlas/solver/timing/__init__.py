"""Timing the paper's 24 implementations on one matrix."""
