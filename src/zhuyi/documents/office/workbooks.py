"""Excel. Text is translated where no formula depends on its words, and what names it follows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from zhuyi.documents.base import Patches, Source
from zhuyi.documents.office import sheets
from zhuyi.documents.office.dependencies import (
    Cell,
    Dependencies,
    Formula,
    NamedTable,
    notify_of_kept,
    parse_area,
)
from zhuyi.documents.office.formulas import with_columns_renamed
from zhuyi.documents.office.package import Package, add_chart_labels, is_chart
from zhuyi.documents.office.paragraphs import Paragraph
from zhuyi.documents.office.sheet_labels import end_of_cells, read_labels
from zhuyi.documents.tables.columns import Table, column_letters, is_data, named_columns
from zhuyi.documents.xml.tree import Element, attribute_spans, escape_attribute, parse_xml
from zhuyi.translation.runs import Runs, as_text

_BOOK, _STRINGS = "xl/workbook.xml", "xl/sharedStrings.xml"
_LABELS = "#labels"  # after a sheet's member, it names the part that follows its cells
_OTHER_TEXT = {
    "comment": r"xl/(?:comments(?:/comment)?|threadedComments/threadedComment)\d*\.xml",
    "drawing": r"xl/(?:diagrams/data|diagrams/drawing|drawings/drawing)\d*\.xml",
}
_NAMES_CELLS = re.compile(r"xl/(?:tables|queryTables|slicerCaches)/[^/]+|.*/pivotCacheDefinition.*")


class Workbook(Package):
    def __init__(self, source: Source, prefix: str = "") -> None:
        """`prefix` starts each place, as for a chart's data within another document."""
        super().__init__(source, "Office file")
        self._prefix = prefix
        self._texts: dict[Cell, str] = {}
        self._formulas: dict[Cell, Formula] = {}
        self._rules: list[Formula] = []
        self._literals: list[str] = []
        self._shared: list[Element] = []
        self._users: dict[int, list[Cell]] = defaultdict(list)  # of each shared string
        self._inline: list[tuple[str, Element, Cell]] = []  # each with its member
        self._samples: dict[str, Table] = {}
        self._moved: dict[Cell, int] = {}  # to the copy of a shared string that stays as it was
        self._passages: list[tuple[str, int, str]] = []  # a member, a number in it, and its text
        self._final: dict[str, str] = {}

    def read(self) -> "Workbook":
        listed = self.listed(_BOOK, "sheet")
        self._sheets = {member: sheet.attributes.get("name", "") for sheet, member in listed}
        if _STRINGS in self.names:
            self._shared = self.open_part(_STRINGS)[1].elements("si")
        for member, sheet in self._sheets.items():
            self._read_sheet(member, sheet)
        self._all_texts = set(self._texts.values())
        self._dependencies = self._find_dependencies()
        self._add_cells()
        for name in self.names:
            places = [
                place for place, pattern in _OTHER_TEXT.items() if re.fullmatch(pattern, name)
            ]
            if self._source.columns and is_chart(name):
                add_chart_labels(
                    *self.open_part(name), "chart", lambda text: partial(self._get, text)
                )
            elif not self._source.columns and (places or is_chart(name)):
                self.add_part(name, self._prefix + (places or ["chart"])[0], self.translation_of)
        return self

    def translation_of(self, text: str) -> Callable[[], str] | None:
        return partial(self._get, text) if text in self._all_texts else None

    def _get(self, text: str) -> str:
        return self._final.get(text, text)

    def _read_sheet(self, member: str, sheet: str) -> None:
        content, shared_formulas, values = self.content(member), dict[str, Formula](), []
        cells = self.open_part(member)[1].walk("c") if b"inlineStr" in content else ()
        inline = (each.elements("is") for each in cells if each.attributes.get("t") == "inlineStr")
        items = (item for found in inline for item in found[:1])
        for written in sheets.written_cells(content):
            cell, text = (sheet, written.row, written.column), written.text
            if formula := sheets.formula_of(written, sheet, shared_formulas):
                self._formulas[cell] = formula
            elif written.type == "s" and text.isdecimal() and int(text[:9]) < len(self._shared):
                self._users[int(text[:9])].append(cell)
                self._texts[cell] = text = _text_of(self._shared[int(text[:9])])
            elif written.type == "inlineStr" and (item := next(items, None)):
                self._inline.append((member, item, cell))
                self._texts[cell] = text = _text_of(item)
            if self._source.columns:
                values.append((written.row, written.column, text))
        self._samples[sheet] = Table(values)
        self._rules += sheets.rules(content, sheet)
        self._literals += sheets.filtered_values(content)
        if not self._source.columns:
            rest = self._source.part(self._source.name, content[end_of_cells(content) :], "utf-8")
            if (labels := read_labels(rest, self._prefix + sheet)).passages:
                self.parts[member + _LABELS] = labels

    def _find_dependencies(self) -> Dependencies:
        names: dict[str, str] = defaultdict(str)  # sheets may each have their own of one name
        for each in parse_xml(self.source(_BOOK)).walk("definedName"):
            names[each.attributes.get("name", "")] += f"{each.text},"
        for name in filter(_NAMES_CELLS.fullmatch, self.names):
            self._literals += sheets.filtered_values(self.content(name))
        tables = [*self._tables()]
        found = Dependencies(
            self._texts, self._formulas, self._rules, names, tables, self._literals
        )
        for table in tables:
            for column, name in enumerate(
                table.columns if table.header_rows else (), table.area.left
            ):
                if (
                    header := self._texts.get((table.area.sheet, table.area.top, column), name)
                ) != name:
                    found.keep(header)  # as with a line break, so the column can't follow it
        return found

    def _tables(self) -> Iterator[NamedTable]:
        for member, sheet in self._sheets.items():
            for name in self.related(member).values():
                if not name.startswith("xl/tables/") or name not in self.names:
                    continue
                patches, root = self.open_part(name)
                columns = [*root.walk("tableColumn")]
                for column in columns:
                    self._follow_cells(patches, column, "name", "totalsRowLabel")
                if area := parse_area(root.attributes.get("ref", ""), sheet):
                    names = [column.attributes.get("name", "") for column in columns]
                    header_rows = int(root.attributes.get("headerRowCount") != "0")
                    yield NamedTable(
                        root.attributes.get("displayName", ""), area, names, header_rows
                    )

    def _follow_cells(self, patches: Patches, element: Element, *keys: str) -> None:
        def write(text: str, _: object) -> str | None:
            return escape_attribute(self._final[text]) if text in self._final else None

        for key, span in attribute_spans(patches.source.text, element).items():
            if key in keys:
                patches.edit(*span, partial(write, element.attributes[key]))

    def _add_cells(self) -> None:
        dependencies, kept, copies = self._dependencies, set(), list[Element]()
        unwanted = self._unwanted_cells()
        for cell in unwanted:
            if self._texts[cell].lower() in dependencies.compared:
                dependencies.keep(self._texts[cell])
        items = [(_STRINGS, self._shared[number], cells) for number, cells in self._users.items()]
        for member, item, cells in [*items, *((m, item, [c]) for m, item, c in self._inline)]:
            if not (wanted := [cell for cell in cells if cell not in unwanted]):
                continue
            (sheet, row, column), patches = wanted[0], self.parts[member]
            if dependencies.keeps(text := self._texts[wanted[0]]):
                kept.update([text] if any(map(str.isalpha, text)) else [])
                continue
            number = len(patches.passages)
            Paragraph(patches, item).add(f"{self._prefix}{sheet}!{column_letters(column)}{row + 1}")
            if len(patches.passages) > number:
                self._passages.append((member, number, text))
                if others := unwanted.intersection(cells):
                    self._moved |= dict.fromkeys(others, len(self._shared) + len(copies))
                    copies.append(item)
        if copies:
            self._add_copies(copies)
        notify_of_kept(self._source, kept)

    def _unwanted_cells(self) -> set[Cell]:
        if not self._source.columns:
            return set()
        wanted = named_columns(self._source, self._samples)
        return {
            c for c, text in self._texts.items() if not wanted[c[0]].has(*c[1:]) or is_data(text)
        }

    def _add_copies(self, items: Sequence[Element]) -> None:
        patches, end = self.parts[_STRINGS], self._shared[-1].end
        text = patches.source.text
        patches.replace((end, end), "".join(text[slice(*item.span)] for item in items))
        if count := re.search(r'uniqueCount="(\d+)"', text[: self._shared[0].start]):
            patches.replace(count.span(1), str(len(self._shared) + len(items)))

    def rendered(self, translations: Sequence[Runs], language: str | None) -> dict[str, bytes]:
        members = super().rendered(self._settled(translations), language)
        for name in self._sheets:
            if labels := members.pop(name + _LABELS, None):
                content = members.get(name) or self.content(name)
                members[name] = content[: end_of_cells(content)] + labels
        if not self._final:
            return members
        headers = self._dependencies.compared
        renamed = {old.lower(): new for old, new in self._final.items() if old.lower() in headers}
        tables = [name for name in self.parts if name.startswith("xl/tables/")]
        for name in [*self._sheets, _BOOK, *tables]:
            content = members.get(name) or self.content(name)
            if tables:
                change = partial(with_columns_renamed, renamed=renamed)
                content = sheets.with_formulas_changed(content, change)
            if name in self._sheets and (self._moved or b'"str"' in content):
                content = sheets.with_values_changed(
                    content, partial(self._value, self._sheets[name])
                )
            members[name] = content
        if self._formulas:  # a result that is made up of texts is worked out again on opening
            pattern = rb"<(?:\w+:)?calcPr\b(?![^<>]*fullCalcOnLoad)"
            members[_BOOK] = re.sub(pattern, rb'\g<0> fullCalcOnLoad="1"', members[_BOOK])
        return members

    def _settled(self, translations: Sequence[Runs]) -> list[Runs]:
        """With the source in place of each translation that would change a comparison."""
        firsts, done = {}, 0
        for name, part in self.parts.items():
            firsts[name], done = done, done + len(part.passages)
        settled = list(translations)
        texts = [(text, as_text(settled[firsts[m] + number])) for m, number, text in self._passages]
        refused = self._dependencies.refused(texts)
        for member, number, text in self._passages:
            if text.lower() in refused:
                settled[firsts[member] + number] = self.parts[member].passages[number].runs
        self._final = {old: new for old, new in texts if old.lower() not in refused and new != old}
        notify_of_kept(self._source, {old for old, _ in texts if old.lower() in refused})
        return settled

    def _value(self, sheet: str, cell: sheets.WrittenCell) -> str | None:
        if (moved := self._moved.get((sheet, cell.row, cell.column))) is not None:
            return str(moved)
        is_result = cell.type == "str" and not self._source.columns
        return self._final.get(cell.text) if is_result else None


def _text_of(item: Element) -> str:
    """Without its phonetic guide."""
    holders = [item, *item.elements("r")]
    return "".join(text.text for holder in holders for text in holder.elements("t"))
