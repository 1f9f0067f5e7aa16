"""Choose how an output is updated."""

from pathlib import Path

from zhuyi.documents.base import Source
from zhuyi.documents.formats import BINARY, CATALOGUES, Format
from zhuyi.documents.projects.blocks import has_blocks
from zhuyi.documents.projects.catalogues import CatalogueUpdate
from zhuyi.documents.projects.lock import FileRecord
from zhuyi.documents.projects.texts import TextUpdate
from zhuyi.documents.projects.update import Update
from zhuyi.documents.projects.whole_files import WholeUpdate
from zhuyi.files import naming_failures


def content_of(output: Path) -> bytes | None:
    with naming_failures(output):
        return output.read_bytes() if output.exists() else None


def open_update(
    source: Source, format: Format, target: Path, content: bytes | None, record: FileRecord
) -> Update:
    """A blank output counts as none."""
    is_blank = not (content or b"").removeprefix(b"\xef\xbb\xbf").strip()
    output = None if content is None or is_blank else source.part(str(target), content)
    if format in CATALOGUES:
        return CatalogueUpdate(source, format, output, record)
    if format not in BINARY:
        update = TextUpdate(source, format, output, record)
        if record.blocks or has_blocks(update.document):
            return update
    return WholeUpdate(source, format, output, record)
