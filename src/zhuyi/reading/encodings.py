"""Bytes to text, in the encoding that chardet names."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator

from zhuyi.errors import Message, UserError, require

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_LONG_ASCII_START = re.compile(rb"[\x01-\x7f]{4096,}\n")
_LEAST_CONFIDENCE = 0.01
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"%PDF-": "a PDF",
}

Notify = Callable[[Message], object]


def _known(encoding: str) -> str:
    try:
        b"\x00\x00\x00\x00".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(
            f"Unknown encoding '{encoding}'. Try utf-8, gb18030 or cp1252.", code="encoding"
        ) from None
    return codecs.lookup(encoding).name


def decode(
    chunks: Iterable[bytes], name: str, encoding: str | None, notify: Notify | None
) -> Iterator[str]:
    """ASCII passes through until a chunk holds something else, however late that comes."""
    encoding, decoder = encoding and _known(encoding), None
    for index, chunk in enumerate(chunks):
        for magic, kind in _NOT_TEXT.items():
            if index == 0 and chunk.startswith(magic):
                raise UserError(
                    f"{name} is {kind}. Save or extract it as plain text.", code="encoding"
                )
        if index == 0 and chunk.startswith(_BYTE_ORDER_MARKS):
            encoding = None  # --encoding may be meant for another of the command's files
        if not encoding and (not chunk.isascii() or b"\x00" in chunk):
            encoding = _detect(chunk, name, notify)
        if encoding:
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(chunk) if decoder else chunk.decode("ascii")
    if decoder:
        yield decoder.decode(b"", final=True)


def _detect(chunk: bytes, name: str, notify: Notify | None) -> str:
    import chardet

    skipped = _LONG_ASCII_START.match(chunk)  # it would outweigh the first accent
    sample = chunk[skipped.end() :] if skipped else chunk
    found = chardet.detect(sample, max_bytes=len(sample), prefer_superset=True)
    encoding = found["encoding"] or ""
    require(
        encoding,
        f"{name} is not plain text.",
        "If it is, name its encoding with {encoding}.",
        code="encoding",
    )
    if found["confidence"] < _LEAST_CONFIDENCE:
        return "utf-8"  # it fits no encoding, and decoding will name the damaged line
    if notify and not encoding.lower().startswith("utf"):
        advice = "If that is wrong, use {encoding}."
        notify(Message(f"Reading {name} as {encoding}.", advice, code="encoding"))
    return encoding
