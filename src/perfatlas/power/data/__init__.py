"""Counters and watts, from users' files, public data sets and boards, as power tables."""
