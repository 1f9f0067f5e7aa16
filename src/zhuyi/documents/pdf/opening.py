"""Open a PDF with pypdf, or say why that can't be done."""

import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from pypdf import PasswordType, PdfReader
from pypdf.errors import PdfReadError
from pypdf.generic import DictionaryObject, StreamObject, TextStringObject

from zhuyi.errors import require, require_within

MAX_PAGES = 2000


def open_pdf(name: str, content: bytes) -> PdfReader:
    require(b"%PDF-" in content[:1024], f"{name} is not a PDF.")
    reader = PdfReader(BytesIO(content))
    require(
        not reader.is_encrypted or reader.decrypt("") != PasswordType.NOT_DECRYPTED,
        f"{name} is protected by a password. Save a copy without one, for example with "
        "`qpdf --decrypt --password=PASSWORD in.pdf out.pdf`.",
        code="password",
    )
    declared = entry(entry(reader.root_object, "/Pages"), "/Count", 0)
    require_within(name, declared, MAX_PAGES, "pages")
    require_within(name, len(reader.pages), MAX_PAGES, "pages")
    if len(reader.pages) < max(declared, 1):
        raise PdfReadError("pages are missing")
    return reader


def entry(dictionary: Any, key: str, default: Any = None) -> Any:
    """With references followed. A null, or anything but a dictionary, gives the default."""
    if not isinstance(dictionary, dict) or key not in dictionary:
        return default
    value = dictionary[key]
    return default if value is None or type(value).__name__ == "NullObject" else value


def syntax(value: Any) -> bytes:
    """How the file writes a value, or refers to it."""
    written = BytesIO()
    (getattr(value, "indirect_reference", None) or value).write_to_stream(written)
    return written.getvalue()


def page_content(page: DictionaryObject) -> bytes:
    return b"\n".join(stream.get_data() for stream in _content_streams(page))


def is_damaged(page: DictionaryObject) -> bool:
    """pypdf unpacks what it can of a damaged stream, as viewers do, and says nothing."""
    try:
        for stream in _content_streams(page):
            if entry(stream, "/Filter") in ("/FlateDecode", ["/FlateDecode"]):
                zlib.decompressobj().decompress(stream._data)
    except zlib.error:
        return True
    return False


def _content_streams(page: DictionaryObject) -> list[Any]:
    if "/Contents" not in page:
        return []
    contents = entry(page, "/Contents")
    streams = [each.get_object() for each in contents] if isinstance(contents, list) else [contents]
    if not all(isinstance(stream, StreamObject) for stream in streams):
        raise PdfReadError("the content of a page is missing")
    return streams


def outline_items(root: DictionaryObject) -> Iterator[DictionaryObject]:
    """Those with a title, from the first to the last."""
    waiting, seen = [entry(entry(root, "/Outlines"), "/First")], set()
    while waiting:
        item = waiting.pop()
        if item is not None and id(item) not in seen:
            seen.add(id(item))
            waiting += [entry(item, "/Next"), entry(item, "/First")]
            if isinstance(entry(item, "/Title"), TextStringObject):
                yield item
