"""Word, PowerPoint and Excel. All three keep text as paragraphs of formatted runs."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.documents.archives import Archive
from zhuyi.documents.base import Inline, Patches, Rendering, Source, Span
from zhuyi.documents.xml_tree import Element, escape, parse_xml, xml_patches
from zhuyi.errors import require
from zhuyi.translation.runs import Run, Runs

_PARTS = re.compile(
    r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml"
    r"|ppt/(slides|notesSlides|comments)/[^/]+\.xml|xl/(sharedStrings|comments(/comment)?\d*)\.xml"
    r"|\w+/(charts/chart|diagrams/data|diagrams/drawing|drawings/drawing)\d*\.xml"
)
_PARAGRAPHS = ("p", "si", "is", "text")
_PROPERTIES = ("pPr", "endParaRPr", "rPh", "phoneticPr", "sdtPr", "sdtEndPr", "smartTagPr")
_CONTAINERS = (
    "hyperlink",
    "ins",
    "moveTo",
    "smartTag",
    "sdt",
    "sdtContent",
    "customXml",
    "dir",
    "bdo",
)
_FORMULA = re.compile(rb"<(?:\w+:)?(?:f|formula\d?)\b[^<>]*>([^<]+)")
_HINTS = ("proofErr", "lastRenderedPageBreak")  # which the program works out again
# What sets runs apart without showing: the proofing language and its marks.
_INVISIBLE_FORMAT = re.compile(
    r'<\w+:(?:lang|noProof)\b[^>]*/>| (?:lang|altLang|dirty|err|smtClean|noProof|\w+:hint)="[^"]*"'
)
_EMPTY_FORMAT = re.compile(r"<\w+:rFonts\s*/>|<((?:\w+:)?rPr)\s*(?:/>|></\1>)")


class _Format(NamedTuple):
    """Markup that starts a stretch in this format, or with None, ends one."""

    properties: str | None


class _InRun(NamedTuple):
    """A picture, a tab or the like, which needs a run of its own."""

    properties: str
    span: Span


def read(source: Source) -> Archive:
    archive = Archive(source, "Office file")
    names = sorted(filter(_PARTS.fullmatch, archive.names), key=lambda name: (len(name), name))
    sheets = [name for name in archive.names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
    require(names or sheets, f"{source.name} is not a Word, PowerPoint or Excel file.")
    names += [name for name in sheets if b"inlineStr" in archive.content(name)]
    needed, kept = _needed_by_formulas(archive, sheets), set()
    for name in names:
        part = archive.source(name)
        patches = archive.parts[name] = xml_patches(part)
        for number, paragraph in enumerate(parse_xml(part).walk(*_PARAGRAPHS), 1):
            if paragraph.name in ("si", "is") and paragraph.text.casefold() in needed:
                kept.add(paragraph.text)
            else:
                _Paragraph(patches, paragraph).add(f"paragraph {number}")
    if kept:
        source.notify(
            f"{len(kept)} text(s) are left as they are, because formulas or tables refer to them: "
            + ", ".join(sorted(kept)[:5])
        )
    return archive


def _needed_by_formulas(archive: Archive, sheets: list[str]) -> set[str]:
    """A formula that compares a cell with "Yes" would break, and so would a table's header."""
    found = []
    for name in sheets:
        for formula in _FORMULA.findall(archive.content(name)):
            literals = re.findall(r'"([^"]+)"', html.unescape(formula.decode("utf-8", "replace")))
            found += [*literals, *(item.strip() for each in literals for item in each.split(","))]
    for name in archive.names:
        if re.fullmatch(r"xl/tables/[^/]+\.xml", name):
            columns = parse_xml(archive.source(name)).walk("tableColumn")
            found += [column.attributes.get("name", "") for column in columns]
    return {text.casefold() for text in found}


class _Paragraph:
    def __init__(self, patches: Patches, element: Element) -> None:
        self._patches, self._element, self._inline = patches, element, Inline()
        self._prefix = element.qualified_name.removesuffix(element.name)
        self._open_format: str | None = None
        self._children = _content(element)

    def add(self, place: str) -> None:
        if not self._children:
            if self._element.name == "text" and not self._element.elements():  # an old comment
                inline = Inline(self._element.text)
                self._patches.add_escaped(self._element.inside, inline, escape, place)
            return
        lengths: Counter[str] = Counter()
        for run in self._element.elements("r"):
            lengths[self._format(run)] += len(run.text)
        self._usual = max(lengths, key=lengths.__getitem__, default="")
        self._add_children(self._children)
        span = self._children[0].start, self._children[-1].end
        self._patches.add(span, self._inline, self._write, place)

    def _format(self, run: Element) -> str:
        written = "".join(
            self._patches.source.text[slice(*each.span)] for each in run.elements("rPr")
        )
        return _EMPTY_FORMAT.sub("", _EMPTY_FORMAT.sub("", _INVISIBLE_FORMAT.sub("", written)))

    def _switch_to(self, properties: str | None) -> None:
        properties = None if properties == self._usual else properties
        if properties != self._open_format:
            if self._open_format is not None:
                self._inline.add_markup("close", _Format(None), "format")
            if properties is not None:
                self._inline.add_markup("open", _Format(properties), "format")
            self._open_format = properties

    def _add_children(self, children: list[Element]) -> None:
        inline = self._inline
        for first, last, inner in _with_fields_whole(children):
            if first is last and first.name == "r" and not _field_marks(first):
                self._add_run(first)
                continue
            if first.name in _HINTS or first.name == "t":
                self._add_text(first.text)
                continue
            self._switch_to(None)
            if inner or (first.name in _CONTAINERS and (inner := _content(first))):
                inline.add_markup("open", (first.start, inner[0].start), first.name)
                self._add_children(inner)
                inline.add_markup("close", (inner[-1].end, last.end), first.name)
            elif first.name in ("fld", "fldSimple", "oMath") or first is not last:
                inline.add_markup("word", (first.start, last.end))
            elif re.search("Start$|End$", first.name) or _field_marks(first):  # each has a partner
                inline.add_fixed(first.span)
            else:
                inline.add_markup("point", first.span)
        self._switch_to(None)

    def _add_run(self, run: Element) -> None:
        properties = self._format(run)
        for child in run.elements():
            if child.name in ("t", "noBreakHyphen"):
                if child.text.strip() or child.name != "t":  # a space alone shows no format
                    self._switch_to(properties)
                self._add_text(child.text if child.name == "t" else "\u2011")
            elif child.name not in ("rPr", "softHyphen", *_HINTS):
                self._switch_to(None)
                if child.name in ("tab", "br", "cr"):  # the two sides are translated apart
                    self._inline.add(Run("text", "\n"))
                self._inline.add_markup("point", _InRun(properties, child.span))

    def _add_text(self, text: str) -> None:
        self._inline.add_text(text.replace("_x000D_", ""))

    def _write(self, translation: Runs, rendering: Rendering) -> str:
        prefix, is_cell = self._prefix, self._element.name != "p"
        is_word = "wordprocessingml" in self._patches.source.text[:8000] and prefix != "a:"
        space = ' xml:space="preserve"' if is_cell or is_word else ""
        is_plain = all(child.name == "t" for child in self._children)

        def in_run(properties: str, content: str) -> str:
            return f"<{prefix}r>{properties}{content}</{prefix}r>"

        formats, parts = [self._usual], []
        for is_text, piece in self._inline.pieces(translation):
            if is_text and (text := escape(piece if is_cell else piece.replace("\n", ""))):
                element = f"<{prefix}t{space}>{text}</{prefix}t>"
                parts.append(element if is_plain else in_run(formats[-1], element))
            elif isinstance(piece, _Format) and piece.properties is not None:
                formats.append(piece.properties)
            elif isinstance(piece, _Format):
                formats = formats[:-1] or [self._usual]
            elif isinstance(piece, _InRun):
                parts.append(in_run(piece.properties, rendering.markup(piece.span)))
            elif not is_text:
                parts.append(rendering.markup(piece))
        return "".join(parts)


def _content(element: Element) -> list[Element]:
    return [child for child in element.elements() if child.name not in _PROPERTIES]


def _field_marks(run: Element) -> list[str]:
    marks = run.elements("fldChar", "instrText") if run.name == "r" else []
    return [
        next((v for k, v in mark.attributes.items() if k.endswith("fldCharType")), "code")
        for mark in marks
    ]


def _with_fields_whole(children: list[Element]) -> Iterator[tuple[Element, Element, list[Element]]]:
    """Each child twice, or a field's first and last run, with what a link's field shows."""
    ends, results, unclosed = {}, {}, []
    for index, child in enumerate(children):
        for mark in _field_marks(child):
            if mark == "begin":
                unclosed.append(index)
            elif mark == "separate" and unclosed:
                results[unclosed[-1]] = index + 1
            elif mark == "end" and unclosed:
                ends[unclosed.pop()] = index
    index = 0
    while index < len(children):
        end = ends.get(index, index)
        result = results.get(index, end)
        is_link = "HYPERLINK" in "".join(child.text for child in children[index:result])
        yield children[index], children[end], children[result:end] if is_link else []
        index = end + 1
