"""A worksheet's cells and formulas. It may hold millions of numbers, so it is only scanned."""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from zhuyi.documents.office.dependencies import Area, Formula, parse_area
from zhuyi.documents.xml.tree import escape

_ROW_OR_CELL = re.compile(
    rb"<(?:\w+:)?(?:row\b(?P<row>[^<>]*+)>"
    rb"|c(?P<cell>\s[^<>]*+)?>(?:(?<=/>)|(?P<inside>(?:[^<]++|<(?!/?(?:\w+:)?c[\s>/]))*+)))"
)
_VALUE = re.compile(rb"<(?:\w+:)?v\b[^<>]*>([^<]*)")
_FORMULA = re.compile(
    rb"(<(?:\w+:)?(?:f|formula\d?|\w+Formula|definedName)(?:\s[^<>]*+)?/?>)((?<!/>)[^<]*+)?"
)
_RULE = re.compile(rb"<(?:\w+:)?(?:conditionalFormatting|dataValidation)[\s>]")
_ATTRIBUTE = re.compile(rb"""([\w:]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")


class WrittenCell(NamedTuple):
    row: int
    column: int
    type: str  # "s" for a shared string, whose value is its number; "str" for a formula's text
    value: re.Match[bytes] | None
    formula: re.Match[bytes] | None

    @property
    def text(self) -> str:
        return _text(self.value[1]) if self.value else ""


def written_cells(content: bytes) -> Iterator[WrittenCell]:
    """A row or a cell that doesn't say where it is follows the last."""
    row = column = -1
    for found in _ROW_OR_CELL.finditer(content):
        attributes = _attributes(found["row"] or found["cell"] or b"")
        place = attributes.get("r", "")
        if found["row"] is not None:
            row, column = int(place[:9]) - 1 if place.isdecimal() else row + 1, -1
            continue
        area = parse_area(place, "")
        row, column = (area.top, area.left) if area else (row, column + 1)
        if found["inside"]:
            value, formula = (p.search(content, *found.span("inside")) for p in (_VALUE, _FORMULA))
            yield WrittenCell(row, column, attributes.get("t", "n"), value, formula)


def formula_of(cell: WrittenCell, sheet: str, shared: dict[str, Formula]) -> Formula | None:
    """`shared` gathers the sheet's shared formulas, which only their first cell spells out."""
    if not cell.formula:
        return None
    attributes, text = _attributes(cell.formula[1]), _text(cell.formula[2] or b"")
    own = Area(sheet, cell.row, cell.column, cell.row, cell.column)
    if attributes.get("t") != "shared":
        return Formula(text, own)
    formula = Formula(text, parse_area(attributes.get("ref", ""), sheet) or own)
    return shared.setdefault(attributes.get("si", ""), formula)


def rules(content: bytes, sheet: str) -> Iterator[Formula]:
    """Those of its validations and conditional formats."""
    for rule in _RULE.split(content)[1:]:
        if not (cells := re.search(rb"""sqref(?:=["']|>)([^"'<]+)""", rule)):
            continue
        if not (areas := [a for each in _text(cells[1]).split() if (a := parse_area(each, sheet))]):
            continue
        _, tops, lefts, bottoms, rights = zip(*areas, strict=True)
        area = Area(sheet, min(tops), min(lefts), max(bottoms), max(rights))
        # These kinds compare the cell with what the formula gives.
        compares = re.search(rb"""type=["'](?:list|cellIs)""", rule)
        own = re.sub(r"[A-Z]+|\d+", r"$\g<0>", _text(cells[1]).replace(" ", ","))
        for found in _FORMULA.finditer(rule):
            if text := _text(found[2] or b""):
                yield Formula(f"({own})=({text})" if compares else text, area)


def filtered_values(content: bytes) -> Iterator[str]:
    """The texts that filters, pivot tables, slicers and queries know cells or columns by."""
    tags = rb"<(?:\w+:)?(?:filter|customFilter|cacheField|queryTableField|slicerCacheDefinition)\s"
    for found in re.finditer(tags + rb"([^<>]*)>", content):
        attributes = _attributes(found[1])
        yield attributes.get("sourceName") or attributes.get("val") or attributes.get("name", "")


def with_formulas_changed(content: bytes, change: Callable[[str], str]) -> bytes:
    def changed(found: re.Match[bytes]) -> bytes:
        new = change(old := _text(found[2] or b""))
        return found[0] if new == old else found[1] + escape(new).encode()

    return _FORMULA.sub(changed, content)


def with_values_changed(content: bytes, change: Callable[[WrittenCell], str | None]) -> bytes:
    parts, done = [], 0
    for cell in written_cells(content):
        if cell.value and (new := change(cell)) is not None:
            parts += [content[done : cell.value.start(1)], escape(new).encode()]
            done = cell.value.end(1)
    return b"".join([*parts, content[done:]])


def _attributes(tag: bytes) -> dict[str, str]:
    return {key.decode(): _text(a or b) for key, a, b in _ATTRIBUTE.findall(tag)}


def _text(written: bytes) -> str:
    return html.unescape(written.decode("utf-8", "replace"))
