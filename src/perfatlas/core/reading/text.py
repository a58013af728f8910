"""Text as editors and spreadsheets save it: any common encoding and line end, and numbers of any locale."""

import codecs
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perfatlas.core.errors import InputError
from perfatlas.core.reading.streams import open_stream

MAX_TEXT_BYTES = 512 * 2**20
# UTF-32's marks come first, because one begins with UTF-16's.
BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JAPANESE = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{2}")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "\\n"})


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '’_]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


NUMBER_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def decode(data: bytes, path: Path) -> str:
    """The text in `data`, with Unix line ends. `path` names it in messages."""
    if data.startswith(WORKBOOK_MARKS):
        raise InputError(f"{path}: this is a workbook or an archive, not text. Save it as CSV.")
    encoding = next((name for marks, name in BYTE_ORDER_MARKS if data.startswith(marks)), "utf-8")
    head = data[:200]
    if encoding == "utf-8" and head.count(0) > len(head) // 3:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise InputError(f"{path}: byte {error.start} is not valid {encoding.upper()}.") from None
        text = _decode_legacy(data)
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file (it holds NUL bytes).")
    return text.replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _decode_legacy(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if JAPANESE.search(text := data.decode("cp932")):
            return text
    with suppress(UnicodeDecodeError):
        return data.decode("cp1252")
    return data.decode("latin-1")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a file or pipe of at most `limit` bytes."""
    return open_stream(path).whole(limit)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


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
