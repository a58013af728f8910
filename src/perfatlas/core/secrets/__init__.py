"""Keeps passwords, tokens and home folders out of what perfatlas writes."""
