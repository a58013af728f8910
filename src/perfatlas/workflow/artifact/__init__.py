"""Packs a project into one file, and checks such a file on another machine."""
