"""Find a table's header and its two columns of text, by the rules in docs/files.md."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

from zhuyi import languages
from zhuyi.errors import UserError, require, require_settings
from zhuyi.reading.headings import Heading, Role, parse_heading
from zhuyi.reading.rows import SAMPLE_ROWS, Row, has_delimiter_in_prose

_MAX_TITLE_ROWS = 10
_NUMBER = re.compile(r"[-+#$€£¥]?\d[\d\s.,:/TZ_+-]*%?|True|False")  # dates and times too
_IDENTIFIER = re.compile(r"(?=.*(\d|\w[._/:]\w))[!-~]+(?<![.!?])")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """What the user has said about which two columns are wanted."""

    source_lang: str | None = None
    target_lang: str | None = None
    columns: tuple[int, ...] = ()  # counted from 1
    setting: str = "columns"  # the one by which the caller's user gives them

    def __post_init__(self) -> None:
        require_settings(
            not self.columns
            or (len({*self.columns}) == len(self.columns) == 2 and min(self.columns) > 0),
            f"{{{self.setting}}} takes two different numbers, counted from 1.",
        )


class NumberedPair(NamedTuple):
    line: int
    source: str  # either side may be blank
    target: str


class Pairs(NamedTuple):
    rows: Iterator[NumberedPair]
    source_lang: str | None = None  # as far as the file names them
    target_lang: str | None = None


class Table:
    """`keys` stand in for the header of a JSON or XML file. Their order says nothing."""

    def __init__(
        self, name: str, rows: Iterable[Row], selection: Selection, keys: Sequence[str] = ()
    ) -> None:
        self._name, self._selection, self._is_ordered = name, selection, not keys
        self._rest = (row for row in rows if row.cells)
        sample = list(islice(self._rest, SAMPLE_ROWS))
        self._header, self._body = (list(keys), sample) if keys else _split_header(sample)
        require(self._body, f"{name} holds no pairs.")
        self._has_top = len(self._body) < len(sample)  # a title or a header
        self._width = max(len(self._header), _usual_width(self._body))
        self._headings = [parse_heading(cell) or Heading() for cell in self._header]
        self._headings += [Heading()] * (self._width - len(self._header))
        for index, key in enumerate(keys):  # a key may name any language, however small
            if self._headings[index] == Heading() and self._is_wanted(key):
                self._headings[index] = Heading(language=languages.canonical(key))

    def pairs(self, quiet: bool) -> Pairs:
        source, target = self._given_columns() or self._choose_columns()
        if not quiet:
            skipped = f"; the pairs start at line {self._body[0].line}" if self._has_top else ""
            log.info(
                "%s: the source is %s and the target is %s%s.",
                *(self._name, self._describe(source), self._describe(target), skipped),
            )
        named = [self._headings[i].language if i < self._width else None for i in (source, target)]
        return Pairs(self._read(source, target, quiet), *named)

    def _read(self, source: int, target: int, quiet: bool) -> Iterator[NumberedPair]:
        noted = []
        for row in chain(self._body, self._rest):
            if len(row.cells) > self._width and not self._selection.columns:
                self._require_notes(row, source, target)
                noted.append(row.line)
            cells = row.cells + [""] * (max(source, target) + 1 - len(row.cells))
            yield NumberedPair(row.line, cells[source], cells[target])
        if noted and not quiet:
            log.warning(
                "%s: %d row(s) have cells past the last column, which are taken for notes. "
                "The first is line %d.",
                *(self._name, len(noted), noted[0]),
            )

    def _require_notes(self, row: Row, source: int, target: int) -> None:
        """Extra cells are notes, unless a delimiter in the text could have made them."""
        in_place = all(
            _is_latin(row.cells[column]) == _is_latin(" ".join(self._cells(column)[:50]))
            for column in (source, target)
        )
        require(
            not row.text or (self._header and in_place and not has_delimiter_in_prose(row)),
            f"{self._name}, line {row.line}: {len(row.cells)} cells where other rows have "
            f"{self._width}. Put double quotes around a cell that holds the delimiter.",
            f"If the extra cells are notes, add {self._setting(source, target)}.",
        )

    def _given_columns(self) -> tuple[int, int] | None:
        if not (columns := self._selection.columns):
            return None
        widest = max(len(row.cells) for row in self._body)
        require(max(columns) <= widest, f"{self._name} has only {widest} column(s).")
        return columns[0] - 1, columns[1] - 1

    def _choose_columns(self) -> tuple[int, int]:
        candidates, wanted = self._text_columns(), self._selection
        source = self._by_language(candidates, wanted.source_lang)
        target = self._by_language([c for c in candidates if c != source], wanted.target_lang)
        free = [column for column in candidates if column not in (source, target)]
        source = self._by_role(free, "source") if source is None else source
        target = self._by_role(free, "target") if target is None else target
        free = [column for column in free if column not in (source, target)]
        missing = (source is None) + (target is None)
        if len(named := [c for c in free if self._headings[c] != Heading()]) >= missing:
            free = named
        if len(free) < missing or (missing and self._header and len(free) > missing):
            raise self._ambiguous("can't tell which two columns hold the text")
        if missing == 2 and not self._is_ordered:
            raise self._ambiguous("can't tell the source from the target")
        source = free.pop(0) if source is None else source
        target = free.pop(0) if target is None else target
        for column, language in ((source, wanted.source_lang), (target, wanted.target_lang)):
            found = self._headings[column].language
            if found and language and languages.base_code(found) != languages.base_code(language):
                hint = " If the first row is a pair, put a header such as source,target above it."
                problem = f"no column is in {languages.english_name(language)}"
                raise self._ambiguous(problem, hint if self._is_ordered else "")
        return source, target

    def _text_columns(self) -> list[int]:
        filled = [column for column in range(self._width) if self._cells(column)]
        if len(filled) == 2 and not self._header:  # a task may have numbers on one side
            return [column for column in filled if not _counts_upward(self._cells(column))]
        named = [c for c in filled if self._headings[c].role and not self._headings[c].is_metadata]
        if len(filled) == len(named) == 2:
            return named
        columns = [c for c in filled if not all(map(_NUMBER.fullmatch, self._cells(c)))]
        # `id` and `no` are languages only if they are asked for, or nothing else is left.
        columns = [c for c in columns if not self._headings[c].is_metadata or self._language(c)]
        for is_text in (self._is_no_code, self._is_no_metadata, self._is_no_identifier):
            if len(kept := list(filter(is_text, columns))) >= 2:
                columns = kept
        return columns

    def _is_no_code(self, column: int) -> bool:
        cells = set(self._cells(column))
        words = self._headings[column].words
        if len(cells) > 10 or self._language(column) or (self._header and not words):
            return True
        return not all(len(cell) < 12 and languages.is_known(cell) for cell in cells)

    def _is_no_metadata(self, column: int) -> bool:
        return not self._headings[column].is_metadata or self._is_wanted(self._header[column])

    def _is_no_identifier(self, column: int) -> bool:
        is_named = self._headings[column].role or self._language(column)
        return bool(is_named) or not all(map(_IDENTIFIER.fullmatch, self._cells(column)))

    def _is_wanted(self, name: str) -> bool:
        wanted = filter(None, (self._selection.source_lang, self._selection.target_lang))
        return languages.base_code(name) in map(languages.base_code, wanted)

    def _by_language(self, columns: list[int], language: str | None) -> int | None:
        for form in (languages.canonical, languages.base_code) if language else ():
            found = [c for c in columns if form(self._language(c) or "") == form(language or "")]
            if len(found) > 1 and not any(self._headings[c].role for c in found):
                raise self._ambiguous(f"several columns are in {language}")
            if len(found) == 1:
                return found[0]
        return None

    def _by_role(self, columns: list[int], role: Role) -> int | None:
        found = [column for column in columns if self._headings[column].role == role]
        found = [c for c in found if self._header[c].lower() == role] or found
        if len(found) > 1 and len(columns) > 2:
            raise self._ambiguous(f"several columns could be the {role}")
        return found[0] if len(found) == 1 else None

    def _language(self, column: int) -> str | None:
        return self._headings[column].language

    def _cells(self, column: int) -> list[str]:
        return [r.cells[column] for r in self._body if column < len(r.cells) and r.cells[column]]

    def _describe(self, column: int) -> str:
        name = self._header[column] if column < len(self._header) else ""
        return f"column {column + 1} ({name})" if name else f"column {column + 1}"

    def _setting(self, source: int, target: int) -> str:
        return f"{{{self._selection.setting}:{source + 1} {target + 1}}}"

    def _ambiguous(self, problem: str, advice: str = "") -> UserError:
        columns = ", ".join(map(self._describe, range(self._width)))
        by_language = sum(bool(heading.language) for heading in self._headings) > 1
        instead = ", or give {source_lang} and {target_lang}" if by_language else ""
        return UserError(
            f"{problem}. It has {columns}; a column of numbers is not text.{advice}",
            f"Name the source and target columns, as in {self._setting(0, 1)}{instead}.",
            place=self._name,
        )


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _is_latin(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(letter < "\u0370" for letter in letters) > len(letters)


def _counts_upward(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    return len(numbers) == len(cells) and all(a < b for a, b in pairwise(numbers))


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    if len(set(filter(None, map(parse_heading, row.cells)))) >= 2:  # "English, Englisch" is a pair
        return True
    for column, cell in enumerate(row.cells):  # a word above a column of numbers
        cells = [other.cells[column] for other in below if column < len(other.cells)]
        if len(cells) > 1 and not _NUMBER.fullmatch(cell) and all(map(_NUMBER.fullmatch, cells)):
            return bool(cell) or column == 0  # pandas leaves its row numbers unnamed
    return False


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, if there is one, and the rows below it and below any title."""

    def is_title(row: Row, header: Row) -> bool:
        return (
            sum(map(bool, row.cells)) < sum(map(bool, header.cells))
            or bool(re.fullmatch(r"#.+|.+[:：]", row.cells[0]))
            or (has_delimiter_in_prose(row) and not has_delimiter_in_prose(header))
        )

    full = [index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1]
    for index in full[:_MAX_TITLE_ROWS]:
        row = rows[index]
        after_a_gap = index > 0 and row.line > rows[index - 1].line + 1 and index < 4
        is_first = after_a_gap or all(is_title(above, row) for above in rows[:index])
        if is_first and _is_header(row, rows[index + 1 :]):
            return row.cells, rows[index + 1 :]
    start = next((index for index, row in enumerate(rows) if len(row.cells) > 1), len(rows))
    return [], rows[start:]
