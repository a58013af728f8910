"""The runs that a config puts together."""
