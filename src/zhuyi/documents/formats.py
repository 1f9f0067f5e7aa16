"""Which module reads which file."""

import importlib
from io import BufferedIOBase
from pathlib import Path
from typing import Literal

from zhuyi.documents.base import Document, Source
from zhuyi.errors import UserError
from zhuyi.reading.lines import extension, open_binary, read_text

MAX_DOCUMENT_BYTES = 50 * 2**20

Format = Literal["text", "markdown", "html", "srt", "vtt", "po", "xliff"]

_EXTENSIONS: dict[str, Format] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".srt": "srt",
    ".vtt": "vtt",
    ".po": "po",
    ".pot": "po",
    ".xlf": "xliff",
    ".xliff": "xliff",
}
_READERS = {
    "markdown": "markdown.read",
    "html": "html.read",
    "srt": "subtitles.read_srt",
    "vtt": "subtitles.read_vtt",
    "po": "po.Catalogue",
    "xliff": "xliff.Xliff",
}


def format_of(path: Path) -> Format:
    if extension(path) == ".tmx":
        raise UserError(f"{path} is a translation memory. Train on it with `zhuyi train --corpus`.")
    return _EXTENSIONS.get(extension(path), "text")


def parse(source: Source, format: Format) -> Document:
    module, reader = _READERS[format].split(".")
    document: Document = getattr(importlib.import_module(f"zhuyi.documents.{module}"), reader)(
        source
    )
    return document


def read_source(path: Path, encoding: str | None, target_lang: str | None) -> tuple[Source, str]:
    """A document's text, and its line end."""
    with open_binary(path) as stream:
        return source_from(stream, str(path), encoding, target_lang)


def source_from(
    stream: BufferedIOBase, name: str, encoding: str | None, target_lang: str | None
) -> tuple[Source, str]:
    text = read_text(stream, name, MAX_DOCUMENT_BYTES, encoding)
    line_end = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    return Source(name, text.replace(line_end, "\n"), target_lang), line_end
