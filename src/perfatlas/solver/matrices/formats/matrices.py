"""Finds a file's format, and reads its matrix."""

import os
from pathlib import Path

from scipy import sparse

from perfatlas.core.reading.streams import ByteStream
from perfatlas.core.reading.text import as_plain_text, is_binary, lookalike, shown
from perfatlas.solver.matrices.formats.binary import petsc, variables
from perfatlas.solver.matrices.formats.containers import is_stored_table, opened
from perfatlas.solver.matrices.formats.entries import mirrored
from perfatlas.solver.matrices.formats.text import boeing, market, triplets
from perfatlas.solver.matrices.options import check_options

# Each has `recognises`, `read` and `read_rhs`. A file that is in none of them may be a plain table.
TEXT_FORMATS = (market, boeing)
# What some files that we do not read start with, and what to tell their owner.
LOOKALIKES = {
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


def read_matrix(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    symmetry: str | None = None,
    scalar: str | None = None,
) -> sparse.csr_array:
    """Read a Matrix Market, Harwell- or Rutherford-Boeing, MATLAB, NumPy or PETSc file, or a plain table.

    Args:
        path: The file, which may be packed. `-` is standard input.
        layout: What a plain table lists: "triplets", or the rows of a "dense" matrix.
        symmetry: How to fill in the other triangle of a file that lists one: "symmetric", "skew-symmetric"
            or "hermitian". With "general" it stays empty.
        scalar: The type of a PETSc file's values: "double", "single" or "quad", or one of them with
            "-complex" after it.

    Returns:
        A float64 or complex128 matrix, with sorted indices, both triangles and the file's explicit zeros.
        A pattern's entries are 1.

    Raises:
        ValueError: The file is invalid, or can be read in two ways. The message names the cause, and the
            option that settles it.

    >>> import tempfile
    >>> with tempfile.NamedTemporaryFile("w") as file:
    ...     print("row,col,value", "1,1,4", "2,1,-1", "2,2,4", sep="\\n", file=file, flush=True)
    ...     read_matrix(file.name, symmetry="symmetric").toarray().tolist()
    [[4.0, -1.0], [-1.0, 4.0]]
    """
    check_options(layout=layout, symmetry=symmetry, scalar=scalar)
    with opened(Path(path)) as stream:
        matrix = _stored(stream, layout, symmetry, scalar)
        return matrix if symmetry in (None, "general") else mirrored(stream.place, matrix, str(symmetry))


def _stored(
    stream: ByteStream, layout: str | None, symmetry: str | None, scalar: str | None
) -> sparse.csr_array:
    if not is_stored_table(stream):
        if petsc.recognises(stream):
            return petsc.read(stream, scalar)
        if variables.recognises(stream):
            return variables.read(stream)
        stream = as_plain_text(stream)
        for reader in TEXT_FORMATS:
            if reader.recognises(stream):
                return reader.read(stream)
        if (cause := lookalike(stream.peek(4096), LOOKALIKES)) or is_binary(stream.peek(4096)):
            raise stream.error(cause or f"this is unknown binary data. {CONVERSION}")
    start = "no numbers" if is_stored_table(stream) else shown(stream.peek(4096).lstrip())
    if (matrix := triplets.read(stream, layout, symmetry)) is None:
        raise stream.error(f"it starts with {start}, which is no known format of matrix. {CONVERSION}")
    return matrix
