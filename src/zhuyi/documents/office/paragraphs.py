"""Word, PowerPoint and Excel all keep text as paragraphs of formatted runs."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.documents.archives import described
from zhuyi.documents.base import Inline, Patches, Rendering, Span
from zhuyi.documents.xml.tree import Element, escape
from zhuyi.translation.runs import Run, Runs, text_run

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
_HINTS = ("proofErr", "lastRenderedPageBreak")  # which the program works out again
# What sets runs apart without showing: the proofing language and its marks.
_INVISIBLE_FORMAT = re.compile(
    r'<\w+:(?:lang|noProof)\b[^>]*/>| (?:lang|altLang|dirty|err|smtClean|noProof|\w+:hint)="[^"]*"'
)
_EMPTY_FORMAT = re.compile(r"<\w+:rFonts\s*/>|<((?:\w+:)?rPr)\s*(?:/>|></\1>)")
_FONT = re.compile(
    r"<(?:\w+:)?(?:rFonts?|latin|ea|cs|family|charset|scheme|sz|szCs|position|spacing)\b[^>]*/>"
    r'| sz="\d+"'
)
_SCRIPT = re.compile(r'(?P<sup>"superscript"|baseline="[1-9])|(?P<sub>"subscript"|baseline="-)')
_CROSS_REFERENCE = re.compile(r"\s*(?:REF|STYLEREF|HYPERLINK)\s")


class _Format(NamedTuple):
    """Markup that starts a stretch in this format, or with None, ends one."""

    properties: str | None


class _InRun(NamedTuple):
    """A picture, a tab or the like, which needs a run of its own."""

    properties: str
    span: Span


def add_paragraphs(patches: Patches, root: Element, place: str) -> None:
    drop_cap: list[Element] = []
    for element in root.walk("p", "text"):
        frames = (frame for each in element.elements("pPr") for frame in each.elements("framePr"))
        if any(_attribute(frame, "dropCap") in ("drop", "margin") for frame in frames):
            drop_cap = [*element.walk("t")]  # Word gives it a paragraph of its own
        else:
            Paragraph(patches, element).add(place, drop_cap)
            drop_cap = []


class Paragraph:
    def __init__(
        self, patches: Patches, element: Element, children: list[Element] | None = None
    ) -> None:
        self._patches, self._element, self._inline = patches, element, Inline()
        self._prefix = element.qualified_name.removesuffix(element.name)
        self._open_format: str | None = None
        self._children = _content(element) if children is None else children
        self._place = self._usual = self._initial = self._unwritten = ""

    def add(self, place: str, drop_cap: list[Element] | None = None) -> None:
        """`drop_cap` holds the first letter, if that stands outside the paragraph."""
        self._place = place
        if not self._children:
            if self._element.name == "text" and not self._element.elements():  # a plain comment
                inline = Inline(self._element.text)
                span = self._element.inside
                self._patches.add_escaped(span, inline, escape, described(place, inline.runs))
            return
        lengths: Counter[str] = Counter()
        for run in self._children:
            if run.name == "r" and not _SCRIPT.search(properties := self._format(run)):
                lengths[properties] += len(run.text)
        self._usual = max(lengths, key=lengths.__getitem__, default="")
        self._initial = self._unwritten = "".join(each.text for each in drop_cap or ())
        self._add_children(self._children)
        span, number = (
            (self._children[0].start, self._children[-1].end),
            len(self._patches.passages),
        )
        self._patches.add(span, self._inline, self._write, described(place, self._inline.runs))
        if drop_cap and len(self._patches.passages) > number:
            for other in drop_cap[1:]:
                self._patches.replace(other.inside, "")
            self._patches.edit(
                *drop_cap[0].inside,
                lambda rendering: escape(self._split_initial(rendering.translations[number])[0]),
                number,
            )

    def _split_initial(self, runs: Runs) -> tuple[str, Runs]:
        for index, run in enumerate(runs if self._initial else ()):
            if run.kind == "text":
                first = re.match(rf"{re.escape(self._initial)}|\W*\w?", run.text)[0]  # type: ignore[index]
                return first, [*runs[:index], text_run(run.text[len(first) :]), *runs[index + 1 :]]
        return "", runs

    def _name_of(self, properties: str) -> str:
        """As `translation/protecting/formatting.py` knows formats."""
        if script := _SCRIPT.search(properties):
            return script.lastgroup or ""
        own, usual = (_EMPTY_FORMAT.sub("", _FONT.sub("", p)) for p in (properties, self._usual))
        return "span" if own == usual else "format"

    def _format(self, run: Element) -> str:
        written = "".join(
            self._patches.source.text[slice(*each.span)] for each in run.elements("rPr")
        )
        return _EMPTY_FORMAT.sub("", _EMPTY_FORMAT.sub("", _INVISIBLE_FORMAT.sub("", written)))

    def _switch_to(self, properties: str | None) -> None:
        properties = None if properties == self._usual else properties
        if properties != self._open_format:
            if self._open_format is not None:
                self._inline.add_markup("close", _Format(None), self._name_of(self._open_format))
            if properties is not None:
                self._inline.add_markup("open", _Format(properties), self._name_of(properties))
            self._open_format = properties

    def _add_children(self, children: list[Element]) -> None:
        inline = self._inline
        for first, last, code, result in _with_fields_whole(children):
            if first is last and first.name == "r" and not _field_marks(first):
                self._add_run(first)
                continue
            if first.name == "t":
                self._add_text(first.text)
            if first.name in _HINTS or first.name == "t":
                continue
            self._switch_to(None)
            inner = result if "HYPERLINK" in code and first is not last else []
            if inner or (first.name in _CONTAINERS and (inner := _content(first))):
                inline.add_markup("open", (first.start, inner[0].start), first.name)
                self._add_children(inner)
                inline.add_markup("close", (inner[-1].end, last.end), first.name)
            elif first.name in ("fld", "fldSimple", "oMath") or first is not last:
                inline.add_markup("word", (first.start, last.end))
                if result and _CROSS_REFERENCE.match(code):  # apart, so as to match its heading
                    Paragraph(self._patches, self._element, result).add(self._place)
            elif re.search("Start$|End$", first.name) or _field_marks(first):  # each has a partner
                inline.add_fixed(first.span)
            else:
                inline.add_markup("point", first.span)
        self._switch_to(None)

    def _add_run(self, run: Element) -> None:
        properties = self._format(run)
        for child in run.elements():
            if child.name in ("t", "noBreakHyphen"):
                is_space = child.name == "t" and not child.text.strip()  # which shows no format
                if not is_space or _SCRIPT.search(self._open_format or ""):
                    self._switch_to(properties)
                self._add_text(child.text if child.name == "t" else "\u2011")
            elif child.name not in ("rPr", "softHyphen", *_HINTS):
                self._switch_to(None)
                if child.name in ("tab", "br", "cr"):  # the two sides are translated apart
                    self._inline.add(Run("text", "\n"))
                self._inline.add_markup("point", _InRun(properties, child.span))

    def _add_text(self, text: str) -> None:
        self._inline.add_text(self._unwritten + text.replace("_x000D_", ""))
        self._unwritten = ""

    def _write(self, translation: Runs, rendering: Rendering) -> str:
        prefix, is_cell = self._prefix, self._element.name != "p"
        is_word = "wordprocessingml" in self._patches.source.text[:8000] and prefix != "a:"
        space = ' xml:space="preserve"' if is_cell or is_word else ""
        is_plain = all(child.name == "t" for child in self._children)

        def in_run(properties: str, content: str) -> str:
            return f"<{prefix}r>{properties}{content}</{prefix}r>"

        formats, parts = [self._usual], []
        for is_text, piece in self._inline.pieces(self._split_initial(translation)[1]):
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
    return [_attribute(mark, "fldCharType") or "code" for mark in marks]


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attributes.items() if key.endswith(name)), "")


def _with_fields_whole(
    children: list[Element],
) -> Iterator[tuple[Element, Element, str, list[Element]]]:
    """Each child twice, or a field's first and last run; then a field's code, and what it shows."""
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
        if (child := children[index]).name == "fldSimple":
            yield child, child, _attribute(child, "instr"), _content(child)
        else:
            code = "".join(each.text for each in children[index:result])
            yield child, children[end], code, children[result:end]
        index = end + 1
