"""Choosing a method for one system, and solving it."""
