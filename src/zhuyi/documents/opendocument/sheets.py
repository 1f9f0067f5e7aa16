"""Which cells of an OpenDocument spreadsheet are translated."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, product
from typing import NamedTuple

from zhuyi.documents.base import Patches, Rendering, Source
from zhuyi.documents.office.dependencies import Area, Cell, Formula, notify_of_kept
from zhuyi.documents.opendocument.formulas import find_dependencies, in_a1_form
from zhuyi.documents.opendocument.paragraphs import shown_text
from zhuyi.documents.tables.columns import (
    MAX_COLUMNS,
    Table,
    column_letters,
    is_data,
    named_columns,
)
from zhuyi.documents.xml.tree import Element, escape, with_attributes
from zhuyi.errors import require_within
from zhuyi.translation.runs import Runs, as_text

MAX_CELLS = 2_000_000

_FORMULA, _STRING = "table:formula", "office:string-value"
_REPEATS = "table:number-columns-repeated"


class _Cell(NamedTuple):
    """One element stands for a block of equal cells."""

    sheet: str
    rows: range
    columns: range
    element: Element

    @property
    def area(self) -> Area:
        return Area(self.sheet, self.rows[0], self.columns[0], self.rows[-1], self.columns[-1])

    @property
    def text(self) -> str:
        return "\n".join(map(shown_text, self.element.elements("p")))


def holds_text(cell: Element) -> bool:
    """The paragraph of a number, a date or a formula only shows its value."""
    kind = cell.attributes.get("office:value-type", "string")
    return kind == "string" and _FORMULA not in cell.attributes


class Workbook:
    def __init__(self, patches: Patches, spreadsheet: Element, source: Source) -> None:
        self._patches, self._source = patches, source
        self._sheets = {
            (name := table.attributes.get("table:name", "")): list(_cells(name, table))
            for table in spreadsheet.elements("table")
        }
        self._cells = [cell for cells in self._sheets.values() for cell in cells]
        count = sum(len(cell.rows) * len(cell.columns) for cell in self._cells)
        require_within(source.name, count, MAX_CELLS, "cells")
        texts, formulas = dict[Cell, str](), dict[Cell, Formula]()
        for cell in self._cells:
            places = product([cell.sheet], cell.rows, cell.columns)
            if formula := cell.element.attributes.get(_FORMULA):
                formulas |= dict.fromkeys(places, Formula(in_a1_form(formula), cell.area))
            elif holds_text(cell.element):
                texts |= dict.fromkeys(places, cell.text)
        self._dependencies = find_dependencies(spreadsheet, texts, formulas)
        self._translated: list[_Cell] = []
        self._final: dict[str, str] = {}

    def cells(self) -> Iterator[tuple[Element, str, bool]]:
        """Each cell that isn't empty, its place, and whether its text is to be translated."""
        dependencies, wanted, kept = self._dependencies, self._wanted(), set()
        for cell, taken in zip(self._cells, wanted, strict=True):
            if (
                holds_text(cell.element)
                and not all(taken)
                and cell.text.lower() in dependencies.compared
            ):
                dependencies.keep(cell.text)
        for cell, taken in zip(self._cells, wanted, strict=True):
            column = column_letters(cell.columns[taken.index(any(taken))])
            is_translated = any(taken) and not dependencies.keeps(cell.text)
            if is_translated:
                self._translated.append(cell)
                self._patches.edit(*cell.element.span, partial(self._written, cell.element, taken))
            elif any(taken) and any(map(str.isalpha, cell.text)):
                kept.add(cell.text)
            elif _FORMULA in cell.element.attributes and not self._source.columns:
                self._patches.edit(*cell.element.span, partial(self._written_result, cell))
            yield cell.element, f"{cell.sheet}!{column}{cell.rows[0] + 1}", is_translated
        notify_of_kept(self._source, kept)

    def settled(self, translations: Sequence[Runs]) -> list[Runs]:
        """With the source in place of each translation that would change a comparison."""
        numbers = {e.start: e.passage for e in self._patches.edits if e.passage is not None}
        settled, texts = list(translations), []
        for cell in self._translated:
            lines = (
                as_text(settled[numbers[p.inner_start]])
                if p.inner_start in numbers
                else shown_text(p)
                for p in cell.element.elements("p")
            )
            texts.append((cell.text, "\n".join(lines)))
        refused = self._dependencies.refused(texts)
        for cell in self._translated:
            for paragraph in cell.element.elements("p") if cell.text.lower() in refused else ():
                if (number := numbers.get(paragraph.inner_start)) is not None:
                    settled[number] = self._patches.passages[number].runs
        self._final = {old: new for old, new in texts if old.lower() not in refused and new != old}
        notify_of_kept(self._source, {old for old, _ in texts if old.lower() in refused})
        return settled

    def _wanted(self) -> list[list[bool]]:
        """For each cell, whether its text is asked for in each column that it stands for."""
        if not self._source.columns:
            return [[holds_text(cell.element)] for cell in self._cells]
        named, wanted = named_columns(self._source, self._tables()), []
        for cell in self._cells:
            is_text = holds_text(cell.element) and not is_data(cell.text)
            wanted.append(
                [is_text and named[cell.sheet].has(cell.rows[-1], c) for c in cell.columns]
            )
        return wanted

    def _tables(self) -> dict[str, Table]:
        return {
            name: Table((c.rows[0], column, c.text) for c in cells for column in c.columns)
            for name, cells in self._sheets.items()
        }

    def _written(self, cell: Element, taken: list[bool], rendering: Rendering) -> str:
        """A repeated cell is split if only some of its columns are translated."""
        text, parts = self._patches.source.text, []
        for is_taken, columns in groupby(taken):
            tag = text[cell.start : cell.inner_start]
            if not all(taken):
                tag = with_attributes(tag, **{_REPEATS: str(len(list(columns)))})
            if is_taken:  # that attribute would be shown in place of the paragraphs
                tag = with_attributes(tag, **{_STRING: None})
            inside = rendering.stretch(*cell.inside) if is_taken else text[slice(*cell.inside)]
            parts.append(tag + inside + text[cell.inner_end : cell.end])
        return "".join(parts)

    def _written_result(self, cell: _Cell, rendering: Rendering) -> str | None:
        """A formula that showed a translated text shows its translation, with no recalculation."""
        element, paragraphs = cell.element, cell.element.elements("p")
        if cell.text not in self._final or element.attributes.get("office:value-type") != "string":
            return None
        tag = with_attributes(
            self._patches.source.text[element.start : element.inner_start], **{_STRING: None}
        )
        name = paragraphs[0].qualified_name
        lines = (f"<{name}>{escape(line)}</{name}>" for line in self._final[cell.text].split("\n"))
        before = rendering.stretch(element.inner_start, paragraphs[0].start)
        return tag + before + "".join(lines) + rendering.stretch(paragraphs[-1].end, element.end)


def _cells(sheet: str, table: Element) -> Iterator[_Cell]:
    rows = range(0)
    for row in table.walk("table-row"):
        rows, columns = _following(rows, row, "table:number-rows-repeated"), range(0)
        for cell in row.elements("table-cell", "covered-table-cell"):
            columns = _following(columns, cell, _REPEATS)
            if (cell.children or _FORMULA in cell.attributes) and columns[0] < MAX_COLUMNS:
                yield _Cell(sheet, rows, columns[:MAX_COLUMNS], cell)


def _following(before: range, element: Element, attribute: str) -> range:
    count = element.attributes.get(attribute, "")
    return range(
        before.stop, before.stop + int(count if re.fullmatch(r"[1-9]\d{0,8}", count) else 1)
    )
