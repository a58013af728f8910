"""Finds a file's format, and reads its matrix."""

import codecs
import os
from dataclasses import replace
from pathlib import Path

from scipy import sparse

from perfatlas.core.reading.text import decode
from perfatlas.solver.matrices.formats import boeing, market, variables
from perfatlas.solver.matrices.formats.containers import Content, unpack

NO_BREAK_SPACE = "\u00a0".encode()
# What some files that are no matrix start with, and what to tell their owner.
LOOKALIKES = {
    b"version https://git-lfs": "this is a Git LFS pointer. Run `git lfs pull` to get the matrix.",
    b"<": "this is a web page, probably from a download that failed.",
    b"# Created by Octave": "this is Octave's text format. Save it with `save -v7`.",
    b"\x00\x12\x7b\x50": "this is PETSc's binary format. Save it as Matrix Market.",
}
UNKNOWN = (
    "not a Matrix Market, Harwell-Boeing, Rutherford-Boeing, MATLAB or NumPy file. A list of entries needs "
    "the first lines '%%MatrixMarket matrix coordinate real general' and 'ROWS COLUMNS ENTRIES'."
)


def as_plain_text(content: Content) -> Content:
    """Text with one byte for each ASCII character, and Unix line ends."""
    data = content.data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data[:200]:
        data = decode(data, Path(content.place)).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return replace(content, data=data.replace(NO_BREAK_SPACE, b" ").rstrip(b"\x1a"))


def read_matrix(path: str | os.PathLike[str]) -> sparse.csr_array:
    """Read a Matrix Market, Harwell- or Rutherford-Boeing, MATLAB or NumPy file, packed or not.

    The result is float64 or complex128, with sorted indices, both triangles and the file's explicit zeros.
    A pattern's entries are 1. An invalid or ambiguous file raises `ValueError`, which names the cause.
    """
    content = unpack(Path(path))
    if variables.recognises(content):
        return variables.read(content)
    lookalike = next((cause for start, cause in LOOKALIKES.items() if content.data.startswith(start)), None)
    if not lookalike or b"\0" not in content.data[:200]:
        content = as_plain_text(content)
    for reader in (market, boeing):
        if reader.recognises(content):
            return reader.read(content)
    raise content.error(lookalike or UNKNOWN)
