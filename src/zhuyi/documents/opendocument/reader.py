"""Which parts and paragraphs of an OpenDocument file are translated, and where each one is."""

import re
from collections.abc import Sequence

from zhuyi.documents.archives import Archive, described
from zhuyi.documents.base import Inline, Source
from zhuyi.documents.opendocument.paragraphs import Paragraph, looks_of_styles
from zhuyi.documents.opendocument.sheets import Workbook, holds_text
from zhuyi.documents.xml.tree import Element, escape, parse_xml, xml_patches
from zhuyi.errors import require
from zhuyi.translation.runs import Runs

_MANIFEST = "META-INF/manifest.xml"
_PARTS = re.compile(r"(?:.*/)?content\.xml|styles\.xml")  # a chart has a folder of its own
_MARGINS = {part + side: part for part in ("header", "footer") for side in ("", "-left", "-first")}
_PLACES = {
    "note": "footnote",
    "annotation": "comment",
    "notes": "notes",
    "chart": "chart",
}
_PLAIN_TEXTS = ("index-title-template", "header-decl", "footer-decl")
_QUOTING_FORMATS = ("text", "caption", "category-and-value")  # of a cross-reference
_DESCRIPTIONS = ("svg:title", "svg:desc")


def read(source: Source) -> Archive:
    return _OpenDocument(source)


class _OpenDocument(Archive):
    def __init__(self, source: Source) -> None:
        super().__init__(source, "OpenDocument file")
        require(
            _MANIFEST not in self.names or b"encryption-data" not in self.content(_MANIFEST),
            f"{source.name} has a password. Save it without one.",
        )
        require("content.xml" in self.names, f"{source.name} is not an OpenDocument file.")
        self._workbooks: dict[str, Workbook] = {}
        for name in sorted(
            filter(_PARTS.fullmatch, self.names), key=lambda name: ("/" in name, name)
        ):
            if source.columns and "content.xml" in self._workbooks:
                break
            part = _Part(self.source(name), source)
            self.parts[name] = part.patches
            if part.workbook:
                self._workbooks[name] = part.workbook

    def rendered(self, translations: Sequence[Runs], language: str | None) -> dict[str, bytes]:
        settled: list[Runs] = []
        for name, part in self.parts.items():
            own = translations[len(settled) : len(settled) + len(part.passages)]
            settled += self._workbooks[name].settled(own) if name in self._workbooks else own
        return super().rendered(settled, language)


class _Part:
    def __init__(self, source: Source, whole: Source) -> None:
        root, self._whole, self.patches = parse_xml(source), whole, xml_patches(source)
        self._looks = looks_of_styles(root)
        self.workbook: Workbook | None = None
        for body in root.elements("body"):
            self._add(body, "body")
        for page in root.walk("master-page"):  # a master slide's own text only prompts the author
            for margin in page.elements(*_MARGINS):
                self._add(margin, _MARGINS[margin.name])

    def _add(self, element: Element, place: str, has_text: bool = True) -> None:
        """Without `has_text`, only the comments and the drawings inside it count."""
        if element.name == "spreadsheet":
            self._add_workbook(element)
            return
        slides = 0
        for child in element.elements():
            name, inner = child.name, place
            if name == "tracked-changes":
                continue
            if name in ("p", "h") and has_text:
                self._add_paragraph(child, place)
            elif (
                name in _PLAIN_TEXTS
                or child.qualified_name in _DESCRIPTIONS
                or child.attributes.get("text:reference-format") in _QUOTING_FORMATS
            ):
                self._add_plain(child, place)
            elif name == "page":
                inner = f"slide {(slides := slides + 1)}"
            elif name in _PLACES:
                inner = _PLACES[name] if place == "body" else f"{place}, {_PLACES[name]}"
            if name == "table-cell":
                self._add(child, inner, holds_text(child))
            else:
                self._add(child, inner, has_text or name not in ("p", "h"))

    def _add_paragraph(self, element: Element, place: str) -> None:
        paragraph = Paragraph(self.patches, element, self._looks)
        place = described(place, paragraph.inline.runs)
        self.patches.add(element.inside, paragraph.inline, paragraph.write, place)

    def _add_plain(self, element: Element, place: str) -> None:
        is_a_range = place.endswith("chart") and element.name == "desc"  # of a series' cells
        if not (is_a_range or element.elements()):
            inline = Inline(element.text)
            self.patches.add_escaped(element.inside, inline, escape, described(place, inline.runs))

    def _add_workbook(self, spreadsheet: Element) -> None:
        self.workbook = Workbook(self.patches, spreadsheet, self._whole)
        for cell, place, is_translated in self.workbook.cells():
            if not self._whole.columns:
                self._add(cell, place, is_translated)
            elif is_translated:
                for paragraph in cell.elements("p"):
                    self._add_paragraph(paragraph, place)
        for other in (
            () if self._whole.columns else spreadsheet.walk("shapes", "content-validations")
        ):
            self._add(other, "sheet")
