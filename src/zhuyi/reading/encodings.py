"""Bytes to text. A file is UTF-8 unless its first line outside ASCII says otherwise."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator

from zhuyi.errors import UserError

_FIRST_LINE_OUTSIDE_ASCII = re.compile(rb"[^\x01-\x7f][^\n]*\n?")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

log = logging.getLogger(__name__)


def check_name(encoding: str) -> str:
    try:
        b"\x00\x00\x00\x00".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(f"Unknown --encoding '{encoding}'. Try utf-8, gb18030 or cp1252.") from None
    return codecs.lookup(encoding).name


def is_utf8(chunk: bytes) -> bool:
    """Only one line decides, so that later damage is an error and never another encoding."""
    line = _FIRST_LINE_OUTSIDE_ASCII.search(chunk)
    try:
        return not line or "\x00" not in codecs.getincrementaldecoder("utf-8")().decode(line[0])
    except UnicodeDecodeError:
        return False


def decode(chunks: Iterable[bytes], name: str, encoding: str | None, quiet: bool) -> Iterator[str]:
    """ASCII passes through until a chunk holds something else, however late that comes."""
    encoding, decoder = encoding and check_name(encoding), None
    for index, chunk in enumerate(chunks):
        if index == 0 and chunk.startswith(_BYTE_ORDER_MARKS):
            encoding = None  # --encoding may be meant for another of the command's files
        if not encoding and (not chunk.isascii() or b"\x00" in chunk):
            encoding = "utf-8" if is_utf8(chunk) else _detect(chunk, name, quiet)
        if encoding:
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(chunk) if decoder else chunk.decode("ascii")
    if decoder:
        yield decoder.decode(b"", final=True)


def _detect(chunk: bytes, name: str, quiet: bool) -> str:
    import chardet

    # Thousands of ASCII lines before the first accent would outweigh it.
    start = re.search(rb"[^\x01-\x7f]|$", chunk).start()  # type: ignore[union-attr]
    sample = chunk[chunk.rfind(b"\n", 0, start) + 1 :] if start > 4096 else chunk
    encoding = chardet.detect(sample, max_bytes=len(sample), prefer_superset=True)["encoding"]
    if not encoding:
        raise UserError(f"{name} is not plain text. If it is, name its encoding with --encoding.")
    if not quiet and not encoding.lower().startswith("utf"):
        log.warning("Reading %s as %s. If that is wrong, use --encoding.", name, encoding)
    return encoding
