"""Jupyter notebooks: the Markdown cells. Code, outputs and metadata are not touched."""

import json
import re
from functools import partial

from zhuyi.documents import markdown
from zhuyi.documents.base import Entry, Patches, Rendering, Source, Span, Writer
from zhuyi.documents.catalogues import json_strings
from zhuyi.errors import require

# One character of a JSON string. CRLF counts as one, and so do the two halves of an emoji.
_CHARACTER = re.compile(r"\\r\\n|\\u[dD][89abAB]..\\u....|\\u....|\\.|.")


def read(source: Source) -> Patches:
    cells = (json_strings.entries(source).children or {}).get("cells")
    require(cells and cells.text == "[", f"{source.name} is not a notebook of format 4.")
    assert cells
    found, patches = [], Patches(source)
    for number, entry in enumerate((cells.children or {}).values(), 1):
        fields = entry.children or {}
        if {"cell_type", "source"} <= fields.keys() and fields["cell_type"].text == '"markdown':
            found.append(_Cell(source, fields["source"], f"cell {number}"))
        else:
            patches.edit(*entry.span, lambda _: None)  # so that an update takes it whole
    links = (link for cell in found for link in markdown.links_to_anchors(cell.part.text))
    anchors = {*source.linked_anchors, *(anchor for file, anchor in links if not file)}
    for cell in found:
        cell.part.linked_anchors = anchors
        cell.add_to(patches)
    return patches


class _Cell:
    """Its source is one string, or a list of lines."""

    def __init__(self, notebook: Source, source: Entry, place: str) -> None:
        lines = [entry for _, entry in source.leaves()]
        if not all(re.fullmatch('"[^\ud800-\udfff]*', line.text) for line in lines):
            raise notebook.defect(notebook.line_at(source.span[0]), "this cell is not text.")
        text = "".join(line.text[1:].replace("\r\n", "\n") for line in lines)
        self.part = notebook.part(f"{notebook.name}, {place}", text.encode(), "utf-8")
        self._place, self._lines = place, lines
        before = notebook.text[source.value[0] : lines[0].span[0]] if lines else ""
        self._line_break = f'",{before}"' if source.children else ""

    def add_to(self, patches: Patches) -> None:
        """The edits of the cell's Markdown, moved to their places in the JSON."""
        cell, first = markdown.read(self.part), len(patches.passages)
        for passage in cell.passages:
            patches.passage(passage.runs, 0, self._place)
        spans: list[Span] = [
            found.span()
            for line in self._lines
            for found in _CHARACTER.finditer(
                patches.source.text, line.value[0] + 1, line.value[1] - 1
            )
        ][-len(self.part.text) :]  # a byte-order mark is no part of the text
        for start, end, write, index in cell.edits:
            last = spans[end - 1][1] if end else spans[0][0]
            written = partial(self._written, cell, first, write)
            number = None if index is None else first + index
            patches.edit(spans[start][0] if start < end else last, last, written, number)

    def _written(self, cell: Patches, first: int, write: Writer, whole: Rendering) -> str | None:
        translations = whole.translations[first : first + len(cell.passages)]
        if (text := write(Rendering(cell, translations, whole.language))) is None:
            return None
        lines = re.findall(r".*\n|.+", text)
        return self._line_break.join(json.dumps(line, ensure_ascii=False)[1:-1] for line in lines)
