"""Finds a file's format, and reads its matrix."""

import os
import re
from pathlib import Path

from scipy import sparse

from perfatlas.core.reading.streams import ByteStream
from perfatlas.core.reading.text import as_plain_text, is_binary, shown
from perfatlas.solver.matrices.formats import boeing, market, petsc, triplets, variables
from perfatlas.solver.matrices.formats.containers import opened

# Each has `recognises`, `read` and, but for the last, `read_rhs`.
BINARY_FORMATS = (variables, petsc)
TEXT_FORMATS = (market, boeing, triplets)
# What some files that we do not read start with, and what to tell their owner.
LOOKALIKES = {
    rb"version https://git-lfs": "this is a Git LFS pointer. Run `git lfs pull` to get the matrix.",
    rb"\s*<": "this is a web page, probably from a download that failed.",
    rb"# Created by Octave": "this is Octave's text format. Save it with `save -v7`.",
    rb"\x89HDF": "this HDF5 file is not MATLAB's. Save the matrix with scipy.sparse.save_npz.",
    rb"(?:%?\s*Mat Object|row \d+:|% Size = )": (
        "this is PETSc's text view of a matrix, which rounds its values. Save it with -mat_view binary:FILE."
    ),
    rb"(?: *-?\d+, *\d, *-?\d+, *\d, *\S+\s+){2}": (
        "this is an Abaqus matrix, indexed by node and degree of freedom. Write it with *MATRIX OUTPUT, "
        "FORMAT=COORDINATE."
    ),
}
CONVERSION = "Convert it to Matrix Market, or to lines of a row, a column and a value."


def read_matrix(path: str | os.PathLike[str]) -> sparse.csr_array:
    """Read a Matrix Market, Harwell- or Rutherford-Boeing, MATLAB, NumPy, PETSc or triplet file.

    It may be packed, and `-` is standard input.
    The result is float64 or complex128, with sorted indices, both triangles and the file's explicit zeros.
    A pattern's entries are 1. An invalid or ambiguous file raises `ValueError`, which names the cause.
    """
    with opened(Path(path)) as stream:
        for reader in BINARY_FORMATS:
            if reader.recognises(stream):
                return reader.read(stream)
        stream = as_plain_text(stream)
        for reader in TEXT_FORMATS:
            if reader.recognises(stream) and not (reader is triplets and _lookalike(stream)):
                return reader.read(stream)
        if is_binary(head := stream.peek(4096)):
            raise stream.error(_lookalike(stream) or f"this is unknown binary data. {CONVERSION}")
        unknown = f"it starts with {shown(head.lstrip())}, which is no known format of matrix. {CONVERSION}"
        raise stream.error(_lookalike(stream) or unknown)


def _lookalike(stream: ByteStream) -> str | None:
    return next((cause for start, cause in LOOKALIKES.items() if re.match(start, stream.peek(4096))), None)
