"""Formats of text and tables: Matrix Market, Harwell-Boeing, triplets and vectors, and their numbers."""
