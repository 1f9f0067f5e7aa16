"""Which cells of a table are translated: those of the named columns, or of the ones with prose."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from zhuyi.documents.base import Source
from zhuyi.documents.catalogues.values import is_code, is_prose
from zhuyi.errors import Message, require
from zhuyi.reading.headings import parse_heading
from zhuyi.translation.protecting.copying import is_only_data

MAX_COLUMNS = 16_384

_TOP_ROWS = 20  # among which the header is, perhaps below a title
_SAMPLE_CELLS = 500  # of each column
_LEAST_PROSE = 0.2  # of a column's cells
_HEADER_WORDS, _HEADER_CHARACTERS = 5, 100  # at most
# The last word of a header says most: "Product ID" is no text, and "Error code text" is.
_HEADS_TEXT = re.compile(
    r"(?:\b(?:title|description|text|label|message|comment|note|summary|product|item|question"
    r"|answer|subject|caption|feedback|review|(?:product|item) name)s?"
    r"|标题|描述|说明|备注|内容|评论|问题|答案|产品|商品|[产商]品名称)$"
)
_HEADS_DATA = re.compile(
    r"(?:\b(?:id|uuid|key|sku|code|ref|url|link|path|file|e ?mail|phone|date|time|address|street"
    r"|author|user|(?:first|last|full|user|file|customer) ?name)s?"
    r"|编号|序号|代码|编码|姓名|作者|地址|邮箱|电话|日期|时间)$"
)

_ABBREVIATION = re.compile(r"[A-Z]{2,3}|#?N/A")  # such as a country's or a currency's

Cell = tuple[int, int, str]  # its row and column, counted from 0, and its text


class Wanted(NamedTuple):
    columns: frozenset[int]
    first_row: int

    def has(self, row: int, column: int) -> bool:
        return row >= self.first_row and column in self.columns


def is_data(cell: str) -> bool:
    """Such a cell is never translated, whatever its column."""
    return is_code(cell) or bool(_ABBREVIATION.fullmatch(cell.strip()))


def column_letters(column: int) -> str:
    """A for 0, and AA for 26."""
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


class Table:
    """What a table's first rows and a sample of each column show. Cells come row by row."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._top: dict[int, dict[int, str]] = defaultdict(dict)
        self._samples: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for row, column, text in cells:
            if not (text := text.strip()):
                continue
            if row in self._top or len(self._top) < _TOP_ROWS:
                self._top[row][column] = text
            if len(self._samples[column]) < _SAMPLE_CELLS:
                self._samples[column].append((row, text))
        self._header_row, self._is_header_a_guess = -1, False
        self._find_header()

    @property
    def header(self) -> dict[int, str]:
        return self._top.get(self._header_row, {})

    def wanted(self, source: Source, columns: Collection[int]) -> Wanted:
        if columns and self._is_header_a_guess:
            source.notify(
                f"The row {self.names(columns)} is taken for the header, and stays as it is. "
                "If it is none, add a header above it."
            )
        return Wanted(frozenset(columns), self._header_row + 1)

    def _find_header(self) -> None:
        """The first full row, if it has known names, words above data, or only short cells."""
        widths = Counter(map(len, self._top.values()))
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        for row, cells in self._top.items():
            if len(cells) + (0 not in cells) <= usual / 2:  # a column of row numbers has no name
                continue
            names = [text for text in cells.values() if _may_be_a_name(text)]
            is_known = any(map(_is_a_known_name, names)) and len(names) >= len(cells) / 2
            if is_known or (len(names) >= len(cells) / 4 and self._heads_numbers(row)):
                self._header_row = row
            elif len(names) == len(cells) and usual > 1:
                self._header_row, self._is_header_a_guess = row, True
            return

    def _heads_numbers(self, row: int) -> bool:
        """Whether a word of this row stands above a column that has none."""
        for column, name in self._top[row].items():
            below = [text for other, text in self._samples[column] if other > row]
            if below and not is_only_data(name) and all(map(is_only_data, below)):
                return True
        return False

    def find(self, name: str) -> list[int]:
        """The columns with this header, or else the one with this number or these letters."""
        is_position = re.fullmatch(r"\d+|[A-Z]{1,2}", name)
        for row in (self._header_row, *(() if is_position else self._top)):
            cells = self._top.get(row, {})
            if found := [column for column in cells if _plain(cells[column]) == _plain(name)]:
                self._header_row, self._is_header_a_guess = row, False
                return found
        columns = range(max(self._samples, default=-1) + 1)
        return [each for each in columns if name.upper() in (str(each + 1), column_letters(each))]

    def text_columns(self) -> dict[int, bool]:
        """Each column that has words, and whether they are prose."""
        found = {}
        for column, sample in sorted(self._samples.items()):
            texts = [text for row, text in sample if row > self._header_row]
            if all(map(is_data, texts)):
                continue
            name = _plain(self.header.get(column, ""))
            has_prose = sum(map(is_prose, texts)) >= _LEAST_PROSE * len(texts)
            found[column] = not _HEADS_DATA.search(name) and (
                has_prose or _heads_text(name) or len(self._samples) == 1
            )
        return found

    def names(self, columns: Iterable[int] | None = None) -> str:
        columns = sorted(self._samples if columns is None else columns)
        return ", ".join(f"'{self.header[c]}'" if c in self.header else str(c + 1) for c in columns)


def named_columns(source: Source, sheets: Mapping[str, Table]) -> dict[str, Wanted]:
    """For each sheet, the cells below the header in the columns that the user has named."""
    columns: dict[str, set[int]] = {sheet: set() for sheet in sheets}
    for name in source.columns:
        found = {sheet: table.find(name) for sheet, table in sheets.items()}
        known = "; ".join(filter(None, (table.names() for table in sheets.values())))
        require(
            any(found.values()),
            f"{source.name} has no column '{name}'. It has {known or 'none'}.",
            "{columns} takes headers, numbers from 1, or letters.",
        )
        for sheet in sheets:
            columns[sheet].update(found[sheet])
    return {sheet: table.wanted(source, columns[sheet]) for sheet, table in sheets.items()}


def prose_columns(source: Source, table: Table) -> Wanted:
    """A notice says which they are."""
    found = table.text_columns()
    taken = [column for column in found if found[column]]
    text = f"Translating the column(s) {table.names(taken)}" if taken else "No column holds prose"
    if left := found.keys() - taken:
        text += f", and not {table.names(left)}" if taken else f", so {table.names(left)} stay"
    notice = Message(f"{text}.", "{columns} names the ones to translate.", code="file")
    source.notices.append(notice.at(source.name))
    return table.wanted(source, taken)


def _plain(name: str) -> str:
    """`Product name`, `product_name` and `productName` are one name."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()


def _may_be_a_name(text: str) -> bool:
    if len(text) > _HEADER_CHARACTERS or len(text.split()) > _HEADER_WORDS:
        return False
    is_sentence = re.search("[，。！？!?]|[一-鿿]{9}|[a-z]{4}[.]$|[a-z] [a-z]+[.]$", text)
    is_value = re.fullmatch(
        r"[\W\d]*\d[\W\d]*|[A-Z]+-?\d{2,}\w*|\S+(?:@|://|[a-z]\.[a-z])\S+", text
    )
    return not (is_sentence or is_value)


def _is_a_known_name(text: str) -> bool:
    name = _plain(text)
    return len(name.split()) <= 2 and bool(_heads_text(name) or _HEADS_DATA.search(name))


def _heads_text(name: str) -> bool:
    if _HEADS_TEXT.search(name):
        return True
    heading = parse_heading(name) if name else None  # such as "English" or "source"
    return bool(heading and not heading.is_metadata and (heading.language or heading.role))
