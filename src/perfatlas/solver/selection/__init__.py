"""Choosing an implementation for a matrix: the paper's images and CNN, our selector, and their evaluation."""
