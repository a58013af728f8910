"""The power part."""
