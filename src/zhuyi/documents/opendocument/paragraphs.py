"""OpenDocument's paragraph, which texts, slides, cells and charts all share."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from zhuyi.documents.base import Inline, Patches, Rendering, Span
from zhuyi.documents.xml.tree import Element, escape
from zhuyi.translation.runs import BREAK, Runs

Look = frozenset[tuple[str, str]]  # the properties of a style that show

# What sets spans apart without showing: the editing session and the proofing language.
_INVISIBLE = re.compile(r"(?:rsid|language|country|script|language-tag)(?:-asian|-complex)?$")
_FONT = re.compile(r":font-(?:name|family|size|pitch|charset)")
_CONTAINERS = ("a", "meta", "ruby", "ruby-base")
_CODE = ("Source_20_Text", "Source_Text", "Teletype")  # LibreOffice's and pandoc's styles
_SCRIPTS = ("sup", "sub")
_POINTS = ("note", "ruby-text", "!--")


class _Format(NamedTuple):
    """The spans round some text. LibreOffice splits them, even inside a word."""

    look: Look = frozenset()
    opening: str = ""
    closing: str = ""

    @property
    def name(self) -> str:
        """As `translation/protecting/formatting.py` knows formats."""
        position = dict(self.look).get("style:text-position", "0")
        if not re.match(r"0\b", position):
            return "sub" if position.startswith(("sub", "-")) else "sup"
        return "span" if all(_FONT.search(key) for key, _ in self.look) else "format"


class _Kept(NamedTuple):
    """A field, a picture or the like, in its format."""

    format: _Format
    span: Span


def looks_of_styles(root: Element) -> dict[str, Look]:
    """Those of a part's automatic styles. Any other style is known by its name."""
    looks = {}
    for style in (
        each for styles in root.elements("automatic-styles") for each in styles.elements()
    ):
        properties = [
            (key, value)
            for each in (style, *style.elements("text-properties"))
            for key, value in each.attributes.items()
            if key not in ("style:name", "style:family") and not _INVISIBLE.search(key)
        ]
        if style.attributes.get("style:family") == "text":
            looks[style.attributes.get("style:name", "")] = frozenset(properties)
    return looks


def shown_text(element: Element) -> str:
    """A paragraph's text, with the white space that its elements stand for."""
    parts = (
        each if isinstance(each, str) else _spaces(each) or shown_text(each)
        for each in element.children
    )
    return "".join(parts)


def _spaces(element: Element) -> str:
    count = element.attributes.get("text:c", "1")
    is_spaces = element.name == "s" and re.fullmatch(r"[0-9]{1,3}", count)
    return " " * int(count) if is_spaces else ""


class Paragraph:
    def __init__(self, patches: Patches, element: Element, looks: dict[str, Look]) -> None:
        self._text, self._looks, self.inline = patches.source.text, looks, Inline()
        self._prefix = element.qualified_name.removesuffix(element.name)
        leaves = list(self._leaves(element, _Format()))
        lengths: Counter[Look] = Counter()
        for format, leaf in leaves:
            if isinstance(leaf, str) and format.name not in _SCRIPTS:
                lengths[format.look] += len(leaf.strip())
        usual = max(lengths, key=lengths.__getitem__, default=None)
        self._usual = next((format for format, _ in leaves if format.look == usual), _Format())
        self._open = self._usual
        self._add(element, _Format())

    def _leaves(self, element: Element, format: _Format) -> Iterator[tuple[_Format, Element | str]]:
        """An element's children, with its spans opened."""
        for child in element.children:
            if isinstance(child, str):
                yield format, re.sub(r"[ \t\r\n]+", " ", child)
            elif child.name == "span" and child.attributes.get("text:style-name") not in _CODE:
                yield from self._leaves(child, self._inside(format, child))
            elif child.name != "soft-page-break":  # which the program works out again
                yield format, _spaces(child) or child

    def _inside(self, outer: _Format, span: Element) -> _Format:
        name = span.attributes.get("text:style-name") or span.attributes.get("text:class-names")
        look = self._looks.get(name, frozenset({("style", name)})) if name else frozenset()
        if not look:
            return outer
        opening = outer.opening + self._text[span.start : span.inner_start]
        closing = self._text[span.inner_end : span.end] + outer.closing
        return _Format(frozenset((dict(outer.look) | dict(look)).items()), opening, closing)

    def _switch_to(self, format: _Format) -> None:
        if format.look != self._open.look:
            if self._open.look != self._usual.look:
                self.inline.add_markup("close", self._usual, self._open.name)
            if format.look != self._usual.look:
                self.inline.add_markup("open", format, format.name)
            self._open = format

    def _add(self, element: Element, outer: _Format) -> None:
        inline = self.inline
        for format, leaf in self._leaves(element, outer):
            if isinstance(leaf, str):
                if leaf.strip() or self._open.name in _SCRIPTS:  # a space shows no other format
                    self._switch_to(format)
                inline.add_text(leaf)
                continue
            self._switch_to(self._usual)
            if leaf.name in _CONTAINERS and leaf.children:
                inline.add_markup("open", (leaf.start, leaf.inner_start), leaf.name)
                self._add(leaf, format)
                inline.add_markup("close", (leaf.inner_end, leaf.end), leaf.name)
            elif leaf.name.endswith(("-start", "-end")):  # each has a partner
                inline.add_fixed(leaf.span)
            elif leaf.name in ("tab", "line-break"):
                inline.add_markup("point", _Kept(format, leaf.span), BREAK)
            else:
                is_field = leaf.qualified_name.startswith(self._prefix) and leaf.text.strip()
                is_word = is_field and leaf.name not in _POINTS
                inline.add_markup("word" if is_word else "point", _Kept(format, leaf.span))
        self._switch_to(self._usual)

    def write(self, translation: Runs, rendering: Rendering) -> str:
        format, parts = self._usual, list[str]()
        for is_text, piece in self.inline.pieces(translation):
            if is_text:
                if text := escape(piece.replace("\n", " ")):
                    # Any other space would be dropped at the start, or after a space.
                    dropped = "(?<= ) " if parts else "^ |(?<= ) "
                    spaced = re.sub(dropped, f"<{self._prefix}s/>", text)
                    parts.append(format.opening + spaced + format.closing)
            elif isinstance(piece, _Format):
                format = piece
            elif isinstance(piece, _Kept):
                parts.append(
                    piece.format.opening + rendering.markup(piece.span) + piece.format.closing
                )
            else:
                parts.append(rendering.markup(piece))
        return "".join(parts)
