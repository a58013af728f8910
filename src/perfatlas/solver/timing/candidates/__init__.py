"""Timing any candidate: the methods of `solve`, PETSc's, and the user's own."""
