"""The commands that give watts while programs run, or from a log."""
