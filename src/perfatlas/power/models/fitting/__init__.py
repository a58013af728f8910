"""The ways to fit a model to runs."""
