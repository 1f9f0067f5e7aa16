"""The rows of a TSV, a CSV or a workbook."""

import csv
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from zhuyi.errors import UserError, require
from zhuyi.reading.lines import MAX_LINE_CHARACTERS, read_lines

SAMPLE_ROWS = 1000
MAX_WORKBOOK_BYTES = 500 * 2**20  # unpacked

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

log = logging.getLogger(__name__)
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Row(NamedTuple):
    line: int
    cells: list[str]  # with no blank ones at the end
    text: str = ""  # the line as written, in a file with delimiters


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def make_row(line: int, cells: Iterable[str], text: str = "") -> Row:
    kept = [one_line(cell) for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return Row(line, kept, text)


def has_delimiter_in_prose(row: Row) -> bool:
    """Whether a comma or a semicolon outside quotes looks like that of a sentence or a number."""
    bare = _QUOTED_CELL.sub("x", row.text)
    return "\t" not in bare and bool(re.search(r"[,;] |[^,;\d]\d{1,3},\d{3}\b", bare))


def workbook_rows(path: Path, quiet: bool) -> Iterator[Row]:
    """The first visible sheet that has two columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            require(size <= MAX_WORKBOOK_BYTES, f"{path} unpacks to over the limit of 500 MB.")
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name)
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise UserError(f"Can't read {path} as a workbook: {error}.") from None
    sheets = [sheet for sheet in sheets if sheet.width > 1]
    require(sheets, f"{path} has no sheet with two columns.")
    if len(sheets) > 1 and not quiet:
        others = ", ".join(f"'{sheet.name}'" for sheet in sheets[1:])
        log.warning("%s: reading the sheet '%s', and not %s.", path, sheets[0].name, others)
    for line, values in enumerate(sheets[0].to_python(skip_empty_area=False), 1):
        yield make_row(line, map(cell_text, values))


def cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def delimited_rows(path: Path, encoding: str | None, quiet: bool) -> Iterator[Row]:
    delimiter = _delimiter(path, read_lines(path, encoding, quiet=quiet))
    quoted = delimiter != "\t" or is_quoted_tsv(read_lines(path, encoding, quiet=True))
    written: list[str] = []

    def lines() -> Iterator[str]:
        for line in read_lines(path, encoding, quiet=True):
            written.append(line)
            # The csv module ends a line at a lone CR, so hide those behind a byte that no text has.
            yield line.replace("\r", "\x00") + "\n"

    reader = csv.reader(
        lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield make_row(line, (c.replace("\x00", "\r") for c in cells), "\n".join(written))
            written.clear()
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{path}, line {line}: broken quoting ({error}). Inside a quoted cell, write " as "".'
        ) from None


def _delimiter(path: Path, all_lines: Iterator[str]) -> str:
    lines = list(islice(filter(str.strip, all_lines), SAMPLE_ROWS))
    require(lines, f"{path} is empty.")
    delimiter, regularity = likely_delimiter(lines)
    needed = 0.4 if ".csv" in path.name.lower() or len(lines) < 20 else 0.9
    require(
        regularity > needed,
        f"{path} has no two columns set apart by tabs, commas or semicolons. "
        "Each row needs a source and its translation.",
    )
    return delimiter


def likely_delimiter(lines: list[str]) -> tuple[str, float]:
    """With the share of the lines that bear it out."""
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0], re.I):
        return hint[1], 1.0

    def regularity(delimiter: str) -> float:
        """The share of rows that have the commonest number of cells, if that is 2 or more."""
        try:
            rows = list(csv.reader(lines, delimiter=delimiter))
        except csv.Error:  # a lone CR inside a cell
            rows = [line.split(delimiter) for line in lines]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        return max(widths.values(), default=0) / len(rows)

    if sum("\t" in line for line in lines) > 0.4 * len(lines):
        return "\t", 1.0  # sentences hold commas and semicolons, but hardly ever tabs
    best = max(";|,", key=regularity)
    return best, regularity(best)


def is_quoted_tsv(lines: Iterator[str]) -> bool:
    """Spreadsheets quote cells in a TSV. Other writers don't, and their quotes are text."""
    needed, all_quoted = False, True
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
