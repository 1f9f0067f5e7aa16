"""XLIFF 1.2 and 2.0. Units that lack a translation get one, marked for review."""

import copy
import re
from collections.abc import Iterator, Sequence

from lxml import etree

from zhuyi.documents.base import Inline, Source
from zhuyi.errors import require
from zhuyi.reading import xml
from zhuyi.reading.xml import Element, children, tag
from zhuyi.translation.runs import Runs

_UNFINISHED = ("new", "needs-translation")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Markup = tuple[str, Element]  # open, close or whole


class Xliff:
    def __init__(self, source: Source) -> None:
        self._source = source
        try:
            parser = etree.XMLParser(encoding="utf-8", **xml.SAFE)
            self._root = etree.fromstring(source.text.encode(), parser)
        except etree.XMLSyntaxError as error:
            raise xml.malformed(source.name, error) from None
        xml.refuse_entities(self._root, source.name)
        version = self._root.get("version", "")
        if tag(self._root) != "xliff" or version[:2] not in ("1.", "2."):
            raise source.defect(self._root.sourceline, "this is not XLIFF 1.2 or 2.0.")
        self._version_2 = version.startswith("2.")
        self._open = [
            (unit, original, target, _read_inline(original, Inline()))
            for unit, original, target in self._units()
            if not _is_finished(target) and (original.text or len(original))
        ]

    def _units(self) -> Iterator[tuple[Element, Element, Element | None]]:
        for unit in self._root.iter("{*}segment" if self._version_2 else "{*}trans-unit"):
            sources = [*children(unit, "source"), *children(unit, "seg-source")]
            if not sources:
                raise self._source.defect(unit.sourceline, f"this {tag(unit)} has no source.")
            stated = (each.get("translate") for each in (unit, *unit.iterancestors()))
            if next(filter(None, stated), "yes") == "yes":
                yield unit, sources[-1], next(children(unit, "target"), None)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Finished translations, to train on."""
        for _, original, target in self._units():
            if target is not None and _is_finished(target):
                yield xml.plain_text(original), xml.plain_text(target)

    @property
    def texts(self) -> list[Runs]:
        return [inline.runs for *_, inline in self._open]

    def render(self, translations: Sequence[Runs]) -> str:
        for (unit, original, target, inline), text in zip(self._open, translations, strict=True):
            if target is None:
                target = unit.makeelement(original.tag.removesuffix(tag(original)) + "target")
                target.tail, previous = original.tail, original.getprevious()
                original.addnext(target)
                original.tail = unit.text if previous is None else previous.tail
            target.text = None
            target[:] = []
            _write_inline(target, inline.pieces(text, lambda plain: _NOT_XML.sub("", plain)))
            if self._version_2:
                unit.set("state", "translated")
            else:
                target.set("state", "needs-review-translation")
        if self._version_2 and self._open and not self._root.get("trgLang"):
            language = self._source.target_lang
            require(language, f"{self._source.name} has no trgLang. Name it with --target-lang.")
            self._root.set("trgLang", language)
        body: str = etree.tostring(self._root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _is_finished(target: Element | None) -> bool:
    if target is None or target.get("state") in _UNFINISHED:
        return False
    return bool((target.text or "").strip() or len(target))


def _read_inline(element: Element, inline: Inline[Markup]) -> Inline[Markup]:
    inline.add_text(element.text or "")
    for child in element:
        name = tag(child)
        protected = child.get("translate") == "no" or child.get("mtype") == "protected"
        if name in ("g", "mrk", "pc") and not protected:
            inline.add_markup("open", ("open", child), "element")
            _read_inline(child, inline)
            inline.add_markup("close", ("close", child), "element")
        elif name in ("bx", "bpt", "sc", "sm"):
            inline.add_markup("open", ("whole", child))
        elif name in ("ex", "ept", "ec", "em"):
            inline.add_markup("close", ("whole", child))
        else:
            inline.add_markup(
                "word" if name in ("ph", "x") or protected else "point", ("whole", child)
            )
        inline.add_text(child.tail or "")
    return inline


def _write_inline(parent: Element, pieces: Sequence[str | Markup]) -> None:
    for piece in pieces:
        if isinstance(piece, str):
            if len(parent):
                parent[-1].tail = piece
            else:
                parent.text = piece
        elif piece[0] == "open":
            parent = etree.SubElement(parent, piece[1].tag, piece[1].attrib)
        elif piece[0] == "close":
            parent = parent.getparent()
        else:
            parent.append(copy.deepcopy(piece[1]))
