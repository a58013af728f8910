"""Numbers as Fortran writes them."""

import re

D_AS_E = bytes.maketrans(b"Dd", b"Ee")
# An exponent of three digits pushes out its letter: 0.15-100.
BARE_EXPONENT = re.compile(rb"(?<=[\d.])(?=[+-]\d{3}(?!\S))")


def with_plain_exponents(text: bytes) -> bytes:
    return BARE_EXPONENT.sub(b"E", text.translate(D_AS_E))


def to_float(token: bytes) -> float | None:
    """The value of one number, or None if it is none."""
    try:
        return None if b"_" in token else float(with_plain_exponents(token))
    except ValueError:
        return None
