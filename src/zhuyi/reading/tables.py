"""Read pairs from TSV and CSV files as spreadsheets and people write them."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from zhuyi import languages
from zhuyi.errors import UserError, require
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, read_lines

_SAMPLE_ROWS = 1000
_MAX_TITLE_ROWS = 10
_SOURCE_HEADING = re.compile(r"(source|src|input|original)([ _-]?\w+)?|原文|源文本|源语言", re.I)
_TARGET_HEADING = re.compile(
    r"(target|tgt|trg|output|translation|reference)([ _-]?\w+)?|译文|翻译|目标语言", re.I
)
_OTHER_HEADING = re.compile(r"(term|word|text|sentence|phoneme|pronunciation)s?\d?|术语", re.I)
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

log = logging.getLogger(__name__)
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class Table:
    """A file of pairs. `columns` count from 1; without them a header or the order decides."""

    path: Path
    encoding: str | None = None
    columns: tuple[int, ...] = ()
    source_lang: str | None = None
    target_lang: str | None = None

    def pairs(self, *, quiet: bool = False) -> Iterator[tuple[str, str]]:
        """Every data row's two cells. A missing cell is empty."""
        delimiter = self._delimiter(quiet)
        rows = self._rows(delimiter, quoted=delimiter != "\t" or self._is_quoted_tsv())
        sample = list(islice(rows, _SAMPLE_ROWS))
        header, body = _split_header(sample)
        require(body, f"{self.path} holds no pairs.")
        source, target = self._choose_columns(header, body)
        width = max(len(header), _usual_width(body), source + 1, target + 1)
        if not quiet and (skipped := len(sample) - len(body)):
            log.info("%s: skipped %d title or header row(s).", self.path, skipped)
        for line, cells in chain(body, rows):
            if len(cells) > width and not self.columns:
                raise UserError(
                    f"{self.path}, line {line}: {len(cells)} cells where other rows have {width}. "
                    f"Put double quotes around a cell that holds {delimiter!r}, or, if the extra "
                    f"cells are notes, add --columns {source + 1} {target + 1}."
                )
            cells += [""] * (width - len(cells))
            yield cells[source], cells[target]

    def _lines(self, quiet: bool = True) -> Iterator[str]:
        return read_lines(self.path, self.encoding, quiet=quiet)

    def _delimiter(self, quiet: bool) -> str:
        lines = list(islice(filter(str.strip, self._lines(quiet)), _SAMPLE_ROWS))
        require(lines, f"{self.path} is empty.")
        if hint := re.fullmatch(r'"?sep=(.)"?', lines[0], re.I):
            return hint[1]

        def regularity(delimiter: str) -> float:
            """The share of rows that have the commonest number of cells, if that is 2 or more."""
            try:
                rows = list(csv.reader(lines, delimiter=delimiter))
            except csv.Error:  # a lone CR inside a cell
                rows = [line.split(delimiter) for line in lines]
            widths = Counter(len(cells) for cells in rows if len(cells) > 1)
            return max(widths.values(), default=0) / len(rows)

        if sum("\t" in line for line in lines) > 0.4 * len(lines):
            return "\t"  # sentences hold commas and semicolons, but hardly ever tabs
        best = max(";|,", key=regularity)
        needed = 0.4 if ".csv" in self.path.name.lower() or len(lines) < 20 else 0.9
        require(
            regularity(best) > needed,
            f"{self.path} has no two columns set apart by tabs, commas or semicolons. "
            "If each side has a file of its own, use --source and --target.",
        )
        return best

    def _is_quoted_tsv(self) -> bool:
        """Spreadsheets quote cells in a TSV. Other writers don't, and their quotes are text."""
        needed, all_quoted = False, True
        lines = self._lines()
        for line in lines:
            if '"' not in line:
                all_quoted = all_quoted and not line.strip()
                continue
            for _ in range(20):  # a quoted cell may hold line breaks
                if line.count('"') % 2:
                    line += "\n" + next(lines, "")
            bare = _QUOTED_CELL.sub("\x00", line).split("\t")
            if any('"' in cell or ("\x00" in cell and cell != "\x00") for cell in bare):
                return False
            all_quoted = all_quoted and all(cell in ("\x00", "") for cell in bare)
            cells = _QUOTED_CELL.findall(line)
            # An opening and a closing quote on two lines of whole pairs are speech, not a cell.
            if any("\n" in cell and "\t" in cell for cell in cells):
                return False
            needed = needed or any(re.search(r'["\t\n]', cell[1:-1]) for cell in cells)
        return needed or all_quoted

    def _rows(self, delimiter: str, quoted: bool) -> Iterator[Row]:
        # The csv module ends a line at a lone CR, so hide those behind a byte that no text has.
        reader = csv.reader(
            (line.replace("\r", "\x00") + "\n" for line in self._lines()),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for raw in reader:
                cells = [cell.replace("\x00", "\r").replace("\n", " ").strip() for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{self.path}, line {line}: broken quoting ({error}). "
                'Inside a quoted cell, write " as "".'
            ) from None

    def _choose_columns(self, header: list[str], body: list[Row]) -> tuple[int, int]:
        width = max(_usual_width(body), len(header))
        if self.columns:
            widest = max(len(cells) for _, cells in body)
            require(max(self.columns) <= widest, f"{self.path} has only {widest} column(s).")
            return self.columns[0] - 1, self.columns[1] - 1
        source = _column_of(header, self.source_lang, _SOURCE_HEADING)
        target = _column_of(header, self.target_lang, _TARGET_HEADING)
        if source is not None and target is not None and source != target:
            return source, target
        candidates = list(range(width))
        if width > 2:  # pass over row numbers, ids and empty columns
            candidates = [index for index in candidates if _holds_text(body, index)]
        named = [index for index, cell in enumerate(header) if _is_heading(cell)]
        candidates = named if len(named) >= 2 else candidates
        require(
            len(candidates) >= 2,
            f"{self.path}: can't tell which two columns hold the text. Name them: --columns 1 2",
        )
        first, second = candidates[:2]
        return (second, first) if source == second or target == first else (first, second)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _holds_text(rows: list[Row], column: int) -> bool:
    cells = [cells[column] for _, cells in rows if column < len(cells)]
    return any(not re.fullmatch(r"[\d.,_-]*", cell) for cell in cells)


def _is_heading(cell: str) -> bool:
    patterns = (_SOURCE_HEADING, _TARGET_HEADING, _OTHER_HEADING)
    return languages.is_known(cell) or any(pattern.fullmatch(cell) for pattern in patterns)


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, if there is one, and the rows below it and below any title."""
    width = _usual_width(rows)
    for index, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        headings = [cell for cell in cells if _is_heading(cell)]
        meanings = set(map(languages.canonical, headings))  # "English, Englisch" is a pair
        if len(meanings) >= 2:
            return cells, rows[index + 1 :]
        is_title = len(cells) < width or cells[0].startswith("#") or cells[0].endswith(":")
        if not is_title and (index > 0 or len(rows) < 3):
            break
    start = next((index for index, (_, cells) in enumerate(rows) if len(cells) > 1), 0)
    return [], rows[start:]


def _column_of(header: list[str], language: str | None, heading: re.Pattern[str]) -> int | None:
    for index, cell in enumerate(header):
        if language and languages.canonical(cell) == languages.canonical(language):
            return index
    return next((index for index, cell in enumerate(header) if heading.fullmatch(cell)), None)
