"""The locality part."""
