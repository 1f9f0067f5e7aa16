"""A spreadsheet's formulas and rules, put into the notation that `office.dependencies` reads."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from zhuyi.documents.office.dependencies import (
    LAST_ROW,
    Area,
    Cell,
    Dependencies,
    Formula,
    parse_area,
)
from zhuyi.documents.xml.tree import Element

_QUOTED = "'(?:[^']|'')*+'"
_TOKEN = re.compile(
    rf"""^\w+:|(?P<literal>"[^"]*+")|\[(?P<range>(?:{_QUOTED}|[^]['])*+)\]|(?P<label>{_QUOTED})"""
)
_RANGE = re.compile(rf"(?:{_QUOTED}|[^\s'])++")
_CORNER = re.compile(rf"\$?({_QUOTED}|[^.:']*+)\.([$\w]*)")
_EQUALITY = re.compile(r"!?=|duplicate|unique")
# The attribute of each element that names a text.
_NAMING = {
    "filter-condition": "table:value",
    "filter-set-item": "table:value",
    "data-pilot-field": "table:source-field-name",
    "data-pilot-member": "table:name",
}


def in_a1_form(formula: str) -> str:
    """`SUM([$Sheet1.A1:.A4])` becomes `SUM(Sheet1!A1:A4)`. A column's label is a literal."""

    def converted(token: re.Match[str]) -> str:
        if token["range"]:
            return _range(token["range"])
        return token["literal"] or (f'"{token["label"][1:-1]}"' if token["label"] else "")

    return _TOKEN.sub(converted, formula).removeprefix("=")


def _range(address: str) -> str:
    corners = _CORNER.findall(address) or [("", "")]
    sheet = corners[0][0]
    return (f"{sheet}!" if sheet else "") + ":".join(cell for _, cell in corners)


def find_dependencies(
    spreadsheet: Element, texts: Mapping[Cell, str], formulas: Mapping[Cell, Formula]
) -> Dependencies:
    names: dict[str, str] = defaultdict(str)  # sheets may each have their own of one name
    for each in spreadsheet.walk("named-range", "named-expression"):
        address, expression = map(
            each.attributes.get, ("table:cell-range-address", "table:expression")
        )
        meaning = _range(address) if address else in_a1_form(expression or "")
        names[each.attributes.get("table:name", "")] += f"{meaning},"
    naming = [
        (each, each.attributes.get(_NAMING[each.name], "")) for each in spreadsheet.walk(*_NAMING)
    ]
    literals = [text for _, text in naming]
    found = Dependencies(texts, formulas, _rules(spreadsheet), names, literals=literals)
    parts = {
        text.lower() for each, text in naming if each.attributes.get("table:operator", "=") != "="
    }
    for text in {*texts.values()} if parts else ():
        if any(part in text.lower() for part in parts if part):
            found.keep(text)
    if not _compares_whole_cells(spreadsheet):
        for text in found.compared:
            found.keep(text)
    return found


def _compares_whole_cells(spreadsheet: Element) -> bool:
    """Otherwise a criterion is a regular expression, or matches a part of a cell."""
    found = spreadsheet.elements("calculation-settings")
    settings = found[0].attributes if found else {}
    return (
        settings.get("table:use-regular-expressions") == "false"
        and settings.get("table:search-criteria-must-apply-to-whole-cell") != "false"
    )


def _rules(spreadsheet: Element) -> Iterator[Formula]:
    """Those of validations and conditional formats."""
    for each in spreadsheet.walk("content-validation"):
        base = _area(each.attributes.get("table:base-cell-address", ""))
        rule = in_a1_form(each.attributes.get("table:condition", ""))
        yield Formula(rule, base._replace(bottom=LAST_ROW))
    for format in spreadsheet.walk("conditional-format"):
        for address in _RANGE.findall(format.attributes.get("calcext:target-range-address", "")):
            for condition in format.elements("condition"):
                rule = condition.attributes.get("calcext:value", "")
                yield Formula(_as_formula(rule, _range(address)), _area(address))


def _as_formula(condition: str, cells: str) -> str:
    if condition.startswith("formula-is"):
        return in_a1_form(condition.removeprefix("formula-is"))
    if equality := _EQUALITY.match(condition):
        return f"COUNTIF({cells};{in_a1_form(condition[equality.end() :])})"
    return f"SEARCH({in_a1_form(condition)};{cells})" if '"' in condition else ""


def _area(address: str) -> Area:
    sheet, _, cells = _range(address).rpartition("!")
    sheet = sheet.removeprefix("'").removesuffix("'").replace("''", "'")
    return parse_area(cells, sheet) or Area(sheet, 0, 0, 0, 0)
