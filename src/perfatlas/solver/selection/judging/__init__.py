"""Judging any way of choosing among any candidates as its user would: cost and failures included."""
