"""What Word, PowerPoint and Excel files share: related parts, text, alt text and charts."""

import posixpath
import re
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from zhuyi.documents.archives import Archive, described
from zhuyi.documents.base import Inline, Patches, Span
from zhuyi.documents.office.paragraphs import add_paragraphs
from zhuyi.documents.xml.tree import (
    Element,
    attribute_spans,
    escape,
    escape_attribute,
    parse_xml,
    xml_patches,
)

_ALT_TEXT = {
    **dict.fromkeys(("docPr", "cNvPr"), ("title", "descr")),
    **dict.fromkeys(("tblCaption", "tblDescription"), ("val",)),
    "shape": ("alt",),
}
_CHART_TEXTS = ("strCache", "multiLvlStrCache", "strLit", "strDim", "tx", "txData")

# For a cell's text, what gives its translation once that is settled; None if no cell has it.
CellLookup = Callable[[str], Callable[[], str] | None]


class Package(Archive):
    def related(self, name: str) -> dict[str, str]:
        """The members that a part refers to, by their ids."""
        folder, file = posixpath.split(name)
        if (listing := f"{folder}/_rels/{file}.rels") not in self.names:
            return {}
        found = {}
        for each in parse_xml(self.source(listing)).walk("Relationship"):
            path = posixpath.join("/", folder, unquote(each.attributes.get("Target", "")))
            found[each.attributes.get("Id", "")] = posixpath.normpath(path).lstrip("/")
        return found

    def listed(self, name: str, element: str) -> list[tuple[Element, str]]:
        """The sheets or the slides in their order, each with its member."""
        if name not in self.names:
            return []
        members, found = self.related(name), []
        for each in parse_xml(self.source(name)).walk(element):
            ids = (value for key, value in each.attributes.items() if key.endswith(":id"))
            if (member := members.get(next(ids, ""), "")) in self.names:
                found.append((each, member))
        return found

    def open_part(self, name: str) -> tuple[Patches, Element]:
        part = self.source(name)
        self.parts[name] = xml_patches(part)
        return self.parts[name], parse_xml(part)

    def add_part(self, name: str, place: str, cells: CellLookup | None = None) -> None:
        patches, root = self.open_part(name)
        add_paragraphs(patches, root, place)
        for element in root.walk(*_ALT_TEXT):
            spans = attribute_spans(patches.source.text, element)
            for key, value in element.attributes.items():
                if key.rpartition(":")[2] in _ALT_TEXT[element.name]:
                    _add_text(patches, spans[key], value, f"{place}, alt text", escape_attribute)
        if "/charts/" in name:
            add_chart_labels(patches, root, place, cells)


def add_chart_labels(patches: Patches, root: Element, place: str, cells: CellLookup | None) -> None:
    """A chart's series and categories are copies of cells, and must stay the same as those."""
    for holder in root.walk(*_CHART_TEXTS):
        is_direct = holder.name in ("tx", "txData")
        for label in holder.elements("v") if is_direct else holder.walk("v", "pt"):
            if label.elements():
                continue
            if cells and (translation := cells(label.text)):
                patches.edit(*label.inside, partial(_copy, translation))
            else:
                _add_text(patches, label.inside, label.text, place, escape)


def is_chart(name: str) -> bool:
    return bool(re.fullmatch(r"\w+/(?:drawings/)?charts/chart(?:Ex)?\w*\.xml", name))


def _copy(translation: Callable[[], str], _: object) -> str:
    return escape(translation())


def _add_text(
    patches: Patches, span: Span, text: str, place: str, escape: Callable[[str], str]
) -> None:
    inline = Inline(text)
    patches.add_escaped(span, inline, escape, described(place, inline.runs))
