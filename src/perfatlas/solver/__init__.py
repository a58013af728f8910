"""The solver part."""
