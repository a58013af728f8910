"""Text as editors and spreadsheets save it: any common encoding and line end, and numbers of any locale."""

import codecs
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable
from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.core.folders import ENCODING_VARIABLE
from perfatlas.core.reading.streams import ByteStream, open_stream, place_of

MAX_TEXT_BYTES = 512 * 2**20
WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# A table's few accented words are too little to choose among more.
LEGACY_ENCODINGS = ("cp1252", "cp932")
SAMPLE_BYTES = 2**16
SHOWN_CHARACTERS = 80
CONTROL_BYTES = re.compile(rb"[\0-\x06\x0e-\x19]")
MISSING = frozenset(
    {
        "",
        "na",
        "n/a",
        "#n/a",
        "nan",
        "null",
        "none",
        "-",
        "--",
        "–",
        "—",
        "\\n",
        "unavailable",
        "unknown",
        "undefined",
        "missing",
    }
)


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '’_]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


NUMBER_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_binary(head: bytes) -> bool:
    """Whether these bytes are no text in an encoding that holds ASCII."""
    return CONTROL_BYTES.search(head) is not None


def shown(line: bytes | str) -> str:
    """The start of a line in quotes, fit for a terminal."""
    start = line[: 4 * SHOWN_CHARACTERS]
    text = (
        (start if isinstance(start, str) else start.decode(errors="replace")).partition("\n")[0].rstrip("\r")
    )
    return repr(text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS))


def _guess(sample: bytes, encodings: tuple[str, ...]) -> str | None:
    import chardet  # needed only for what is not UTF-8

    return chardet.detect(sample, include_encodings=encodings, no_match_encoding=encodings[0])["encoding"]


def wide_encoding(head: bytes) -> str | None:
    """The kind of UTF-16 or UTF-32 that text with NUL bytes is in, if any."""
    head = head[:4096]
    found = _guess(head, WIDE_ENCODINGS) if b"\0" in head else None
    return found if found and not is_binary(head.decode(found, "ignore").encode()) else None


def _legacy_text(data: bytes, start: int, place: str) -> str:
    if chosen := os.environ.get(ENCODING_VARIABLE):
        try:
            return data.decode(chosen)
        except LookupError:
            raise InputError(
                f"'{chosen}' is no encoding. Name one such as cp1252, cp932 or gb18030."
            ) from None
        except UnicodeError as error:
            raise InputError(f"{place}: it is neither UTF-8 nor {chosen} ({error}).") from None
    # Digits and headers say nothing of the encoding, and would drown the words that do.
    words = re.findall(rb"[@-\xff]+", data[max(start - 100, 0) : start + SAMPLE_BYTES])
    guessed = _guess(b" ".join(word for word in words if not word.isascii()), LEGACY_ENCODINGS) or "cp1252"
    text = data.decode(guessed, "replace")
    example = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text[max(start - 20, 0) : start + 100])
    warnings.warn(
        f"{place}: not UTF-8, so read as {guessed}{f', as in {example[0]!r}' if example else ''}. To set "
        "another encoding, use `perfatlas --encoding NAME`, the config key `encoding` or "
        f"{ENCODING_VARIABLE}.",
        stacklevel=2,
    )
    return text


def decode(data: bytes, place: str) -> str:
    """The text in `data`, with Unix line ends. `place` names it in messages."""
    encoding = wide_encoding(data)
    if not encoding and (b"\0" in data or len(CONTROL_BYTES.findall(data, 0, 1000)) > 20):
        raise InputError(f"{place}: this is not a text file, but unknown binary data. Save it as text.")
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise InputError(f"{place}: byte {error.start} is not valid {encoding.upper()}.") from None
        text = _legacy_text(data, error.start, place)
    return (
        text.replace("\ufeff", "").replace("\0", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    )


def as_plain_text(stream: ByteStream) -> ByteStream:
    """Text with one byte for each ASCII character, whose lines end with line feeds."""
    head, blocks = stream.peek(SAMPLE_BYTES), stream.blocks
    if head.startswith(codecs.BOM_UTF8):
        blocks = stream.skip(len(codecs.BOM_UTF8)).blocks
    elif encoding := wide_encoding(head):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
    if b"\r" in head and b"\n" not in head:
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    return ByteStream(blocks, stream.place, stream.name)


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content, of at most `limit` bytes, of a file, a pipe or, for `-`, standard input."""
    return open_stream(path).whole(limit)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), place_of(path))


def _bare(cell: str) -> str:
    """A cell without what spreadsheets and input methods put around and into a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return cell.strip().removeprefix("=").strip('"').removeprefix("'")


def is_missing(cell: str) -> bool:
    return _bare(cell).lower() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number: "1,234" has two, "1,5" one."""
    bare = _bare(cell)
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", bare).replace(mark, "."))
        for mark, pattern in NUMBER_PATTERNS.items()
        if pattern.fullmatch(bare)
    }


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks without which some of `cells` would be no number."""
    return {next(iter(found)) for cell in set(cells) if len(found := readings(cell)) == 1}
