"""Trace files that other tools wrote. The format and the compression are told from the content."""

from perfatlas.locality.formats.reader import profile_file, profile_stream, read_records

__all__ = ["profile_file", "profile_stream", "read_records"]
