"""A document that comes as bytes or from a file object, and never touches the disk."""

from io import BufferedIOBase, BytesIO, TextIOBase
from pathlib import Path
from typing import cast

from zhuyi.documents.base import Source
from zhuyi.documents.formats import MAX_BINARY_BYTES, Format, choose_format, format_of, source_from
from zhuyi.errors import require, require_within
from zhuyi.reading.lines import chunks, decompressed


def source_in_memory(
    document: object, name: str | None, format: Format | None, encoding: str | None
) -> tuple[Source, Format]:
    """Without `format`, the name and the content tell it, as they do for a file."""
    own_name = getattr(document, "name", None)
    name = name or (own_name if isinstance(own_name, str) else None)
    require(name or format, "The document's format is unknown.", "Give its {name} or its {format}.")
    name = name or "The document"
    content = _content(document, name)
    if not format:
        head = next(chunks(decompressed(BytesIO(content), content), name), b"")
        format = format_of(Path(name), head)
    choose_format(None, None, format)  # refuses an unknown one
    return source_from(decompressed(BytesIO(content), content), name, encoding, format), format


def _content(document: object, name: str) -> bytes:
    if isinstance(document, bytes | bytearray | memoryview):
        return bytes(document)
    require(
        hasattr(document, "read") and not isinstance(document, TextIOBase),
        f"The document must be bytes or a binary file object, not {type(document).__name__}. "
        "`translate_file` takes paths.",
    )
    content = bytearray()
    while chunk := cast(BufferedIOBase, document).read(2**20):
        require(not isinstance(chunk, str), f"{name} must be opened in binary mode.")
        content += chunk
        require_within(name, len(content) / 2**20, MAX_BINARY_BYTES // 2**20, "MB")
    return bytes(content)
