"""Reuse distances and simulated caches, from a stream of accesses to a stored profile."""
