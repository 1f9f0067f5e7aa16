"""Which of a workbook's texts can be translated with no change in what its formulas work out.

A text is translated alike wherever it stands, so two cells that were equal stay so.
"""

import fnmatch
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from zhuyi.documents.base import Source
from zhuyi.documents.office.formulas import Reading, Reference, Use, columns_in, read_formula

LAST_ROW, LAST_COLUMN = 2**20 - 1, 2**14 - 1

_CORNER = re.compile(r"(\$?)([A-Za-z]{0,3})(\$?)(\d{0,7})")
# A text that arithmetic reads as a truth value, a date or a time.
_VALUE = re.compile(
    r"\s*(?:true|false|(?=.*\d)(?:[\d\s,.:/年月日时分秒-]|[ap]m\b"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b){1,40}+)\s*",
    re.I,
)
_MOST_WILDCARDS = 100  # with more, every text that is compared is kept

Cell = tuple[str, int, int]  # its sheet's name, and its row and column, counted from 0


class Area(NamedTuple):
    sheet: str
    top: int
    left: int
    bottom: int
    right: int


class Formula(NamedTuple):
    text: str
    area: Area  # the cells that share it. It is written for the first


class NamedTable(NamedTuple):
    name: str
    area: Area  # with its header
    columns: Sequence[str]
    header_rows: int = 1


def parse_area(text: str, sheet: str, down: int = 0, across: int = 0) -> Area | None:
    """Its relative edges are stretched, for a formula that is shared `down` and `across`."""
    rows, columns = [], []
    for corner in text.split(":")[:2]:
        if not (found := _CORNER.fullmatch(corner)) or not (all(found.group(2, 4)) or ":" in text):
            return None
        if found[2]:
            column = sum((ord(c) - 64) * 26**n for n, c in enumerate(found[2].upper()[::-1])) - 1
            columns += [column, column if found[1] else column + across]
        if found[4]:
            rows += [row := int(found[4]) - 1, row if found[3] else row + down]
    rows, columns = rows or [0, LAST_ROW], columns or [0, LAST_COLUMN]
    return Area(sheet, min(rows), min(columns), max(rows), max(columns))


class Dependencies:
    """`rules` are the formulas of validations and conditional formats, which are no cell's."""

    def __init__(
        self,
        texts: Mapping[Cell, str],
        formulas: Mapping[Cell, Formula],
        rules: Iterable[Formula] = (),
        names: Mapping[str, str] | None = None,
        tables: Sequence[NamedTable] = (),
        literals: Iterable[str] = (),
    ) -> None:
        self._tables, self._sheets = tables, {s.lower(): s for s, _, _ in (*texts, *formulas)}
        defined = {name.lower(): text for name, text in (names or {}).items()}
        readings = {each: read_formula(each.text, defined) for each in {*formulas.values(), *rules}}
        compared, examined = self._used(readings, formulas)
        headers = [t.area._replace(bottom=t.area.top) for t in tables if t.header_rows]
        self.compared = {texts[cell].lower() for cell in _Cells(texts).take([*compared, *headers])}
        self._kept = {texts[cell].lower() for cell in _Cells(texts).take(examined)}
        if values := [cell for cell, text in texts.items() if _VALUE.fullmatch(text)]:
            used = (a for each in readings for a in self._areas_of(each, readings[each], *Use))
            self._kept |= {texts[cell].lower() for cell in _Cells(values).take(used)}
        quoted = {*literals, *(text for each in readings.values() for text in each.literals)}
        self._literals = {spelt.lower() for text in quoted for spelt in _spellings(text)}
        patterns = {text for text in self._literals if "*" in text or "?" in text}
        patterns |= _criteria(self.compared)
        if len(patterns) > _MOST_WILDCARDS:
            self._kept, patterns = self._kept | self.compared, set()
        self._wildcards = [(_wildcard(each), any(map(str.isalnum, each))) for each in patterns]

    def keep(self, text: str) -> None:
        self._kept.add(text.lower())

    def keeps(self, text: str) -> bool:
        """Whether some formula depends on its very words."""
        if (text := text.lower()) in self._kept or text in self._literals:
            return True
        wildcards = self._wildcards if text in self.compared else ()
        return any(has_words and pattern.match(text) for pattern, has_words in wildcards)

    def refused(self, translations: Iterable[tuple[str, str]]) -> set[str]:
        """The texts, in lower case, whose translations would not compare as they do."""
        targets: dict[str, set[str]] = defaultdict(set)
        for source, target in translations:
            if source.lower() in self.compared:
                targets[source.lower()].add(target.lower())
        refused, taken = set(), self.compared | self._literals
        for source, (target, *others) in targets.items():
            if target == source and not others:
                continue
            is_alike = all(
                bool(p.match(source)) == bool(p.match(target)) for p, _ in self._wildcards
            )
            is_text = any(map(str.isalpha, target)) and not re.search(r"^[<>=]|\*", target)
            if others or target in taken or not (is_alike and is_text):
                refused.add(source)
            taken.add(target)
        return refused

    def _used(
        self, readings: Mapping[Formula, Reading], formulas: Mapping[Cell, Formula]
    ) -> tuple[set[Area], set[Area]]:
        """The areas that are compared, and those that are examined."""

        def areas(formula: Formula, use: Use) -> set[Area]:
            return self._areas_of(formula, readings[formula], use)

        def gives_text(reading: Reading) -> bool:
            return reading.shows_new_text or any(r.use == Use.SHOWN for r in reading.references)

        computed = _Cells(cell for cell, each in formulas.items() if gives_text(readings[each]))
        compared, examined, has_computed = set[Area](), set[Area](), cache(computed.has_any)
        for formula, reading in readings.items():
            own = areas(formula, Use.COMPARED)
            # What is worked out from a translation need not equal the translation of what it was.
            is_inexact = reading.compares_new_text or any(map(has_computed, own))
            (examined if is_inexact else compared).update(own)
            examined |= areas(formula, Use.EXAMINED)
        waiting = set(examined)
        while waiting:  # to examine a result is to examine the texts that it shows
            passing = {formulas[cell] for cell in computed.take(waiting)}
            waiting = {area for formula in passing for area in areas(formula, Use.SHOWN)}
            examined |= waiting
        return compared, examined

    def _areas_of(self, formula: Formula, reading: Reading, *uses: Use) -> set[Area]:
        references = (each for each in reading.references if each.use in uses)
        return {area for each in references for area in self._areas(each, formula.area)}

    def _areas(self, reference: Reference, own: Area) -> Iterator[Area]:
        sheet, _, cells = reference.text.partition("[")[0].rpartition("!")
        sheet = sheet.removeprefix("'").removesuffix("'").replace("''", "'")
        sheet = self._sheets.get(sheet.lower(), "") if sheet else own.sheet
        down, across = own.bottom - own.top, own.right - own.left
        area = parse_area("A:XFD" if cells == "*" else cells, sheet, down, across)
        for each in [area] if area else self._in_tables(cells, columns_in(reference.text)):
            bottom = each.top if reference.edge == "H" else each.bottom
            yield each._replace(
                bottom=bottom, right=each.left if reference.edge == "V" else each.right
            )

    def _in_tables(self, name: str, specifiers: list[str]) -> Iterator[Area]:
        wanted = {each.lower() for each in specifiers}
        for table in self._tables:
            places = [n for n, column in enumerate(table.columns) if column.lower() in wanted]
            if table.name.lower() == name.lower() or (places and not name):
                area, places = table.area, places or [0, len(table.columns) - 1]
                top = area.top if wanted & {"#all", "#headers"} else area.top + table.header_rows
                yield area._replace(
                    top=top, left=area.left + places[0], right=area.left + places[-1]
                )


def notify_of_kept(source: Source, texts: Collection[str]) -> None:
    if texts:
        source.notify(
            f"{len(texts)} text(s) are left as they are, because formulas depend on their words: "
            + ", ".join(text[:40] for text in sorted(texts)[:5])
        )


class _Cells:
    """Each column's rows in order, so that an area's cells are found without a walk over it."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._rows: dict[str, dict[int, list[int]]] = defaultdict(dict)
        for sheet, row, column in sorted(cells):
            self._rows[sheet].setdefault(column, []).append(row)

    def has_any(self, area: Area) -> bool:
        return any(rows[inside] for _, rows, inside in self._within(area, most=1))

    def take(self, areas: Iterable[Area]) -> Iterator[Cell]:
        """Each cell is given only once, however many areas hold it."""
        for area in areas:
            for column, rows, inside in self._within(area):
                yield from ((area.sheet, row, column) for row in rows[inside])
                del rows[inside]

    def _within(
        self, area: Area, most: int = LAST_ROW + 1
    ) -> Iterator[tuple[int, list[int], slice]]:
        columns, span = self._rows[area.sheet], range(area.left, area.right + 1)
        for column in span if len(span) < len(columns) else columns:
            if column in span and (rows := columns.get(column)):
                first = bisect_left(rows, area.top)
                yield column, rows, slice(first, min(bisect_right(rows, area.bottom), first + most))


def _spellings(literal: str) -> Iterator[str]:
    """The texts that a literal may stand for: as a criterion, a list, or a table's column."""
    yield literal
    yield re.sub("^(?:<>|=)", "", literal)
    yield from (item.strip() for item in literal.split(","))
    yield from columns_in(literal)


def _criteria(texts: Set[str]) -> set[str]:
    """The cells' texts that may be wildcards. A question is one only if it would match a text."""
    stems = {text[:-1] for text in texts if not text.endswith("?")}
    wild = {text for text in texts if re.search(r"\*|\?\S", text)}
    return wild | {text for text in texts if text.endswith("?") and text[:-1] in stems}


def _wildcard(criterion: str) -> re.Pattern[str]:
    escaped = re.sub(r"~([*?~])|(\[)", r"[\1\2]", criterion)
    return re.compile(fnmatch.translate(escaped))
