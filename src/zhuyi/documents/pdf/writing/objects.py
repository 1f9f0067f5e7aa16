"""Add objects to the file that is being written, from PDF's own syntax."""

from io import BytesIO
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject, read_object

from zhuyi.documents.pdf.opening import entry, syntax


class Objects:
    def __init__(self, reader: PdfReader) -> None:
        self._reader, self.writer = reader, PdfWriter(clone_from=reader, keep_initial_header=True)

    def parsed(self, written: bytes) -> Any:
        """Its references are to the new file's objects."""
        return read_object(BytesIO(written + b" "), self.writer)  # type: ignore[arg-type]

    def copied(self, written: bytes) -> Any:
        """Its references are to the original's objects, and now lead to their copies."""
        return read_object(BytesIO(written + b" "), self._reader).clone(self.writer)

    def reference(self, value: Any) -> Any:
        return self.writer._add_object(value)  # pypdf has no public name for this

    def add(self, written: bytes) -> bytes:
        return syntax(self.reference(self.parsed(written)))

    def add_stream(self, data: bytes, entries: bytes = b"") -> bytes:
        return syntax(self.stream(data, self.parsed(b"<< %s >>" % entries)))

    def stream(self, data: bytes, entries: dict[Any, Any]) -> Any:
        stream = StreamObject()
        stream.set_data(data)
        stream.update({k: v for k, v in entries.items() if k not in ("/Filter", "/DecodeParms")})
        return self.reference(stream.flate_encode())


class Resources:
    """A copy of a page's or a form's resources, to which more can be added."""

    def __init__(self, original: Any) -> None:
        self.dictionary = DictionaryObject(original or {})
        self._copied: set[str] = set()

    def category(self, category: str) -> DictionaryObject:
        if category not in self._copied:  # other pages may share the original
            self._copied.add(category)
            names = DictionaryObject(entry(self.dictionary, category, {}))
            self.dictionary[NameObject(category)] = names
        found: DictionaryObject = entry(self.dictionary, category)
        return found

    def add(self, category: str, value: Any) -> bytes:
        """Returns its name."""
        names = self.category(category)
        number = len(names)
        while (name := f"/Zhuyi{number}") in names:
            number += 1
        names[NameObject(name)] = value
        return name.encode()
