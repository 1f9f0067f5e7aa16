"""CSV and TSV. The delimiter, the quoting, the header and all other cells stay as they are."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from zhuyi.documents.base import Inline, Patches, Source, Span
from zhuyi.documents.tables.columns import (
    MAX_COLUMNS,
    Table,
    column_letters,
    is_data,
    named_columns,
    prose_columns,
)
from zhuyi.errors import require_within
from zhuyi.reading.rows import SAMPLE_ROWS, is_quoted_tsv, likely_delimiter
from zhuyi.translation.runs import Runs, as_text

_FORMULA = re.compile(r"\s*(?:=|[-+@][\w.]+\()")
_STARTS_A_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]")
_LEAST_REGULARITY = 0.4


class _Dialect(NamedTuple):
    delimiter: str  # empty in a file of one column, whose commas are text
    has_quoting: bool  # in many a TSV, a quote is only text


class _Cell(NamedTuple):
    row: int
    column: int
    text: str
    span: Span
    is_quoted: bool


def read_csv(source: Source) -> Patches:
    return _read(source, ",")


def read_tsv(source: Source) -> Patches:
    return _read(source, "\t")


def _read(source: Source, usual_delimiter: str) -> Patches:
    patches, dialect = Patches(source), _dialect(source, usual_delimiter)
    table = Table(cell[:3] for cell in _cells(source, dialect))
    wanted = (
        named_columns(source, {"": table})[""] if source.columns else prose_columns(source, table)
    )
    for cell in _cells(source, dialect):
        if wanted.has(cell.row, cell.column) and not (
            is_data(cell.text) or _FORMULA.match(cell.text)
        ):
            place = f"{column_letters(cell.column)}{cell.row + 1}"
            write = partial(_written, cell, dialect, usual_delimiter)
            patches.add(cell.span, Inline(cell.text), write, place)
    if source.content.decode(errors="ignore").encode() != source.content:
        patches.replace((0, 0), "\ufeff")  # without it, Excel would go on using the old encoding
    return patches


def _dialect(source: Source, usual_delimiter: str) -> _Dialect:
    lines = (line[0] for line in re.finditer(r"[^\r\n]+", source.text))
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    if usual_delimiter == "\t" and any("\t" in line for line in sample[:3]):
        delimiter = "\t"
    else:
        delimiter, regularity = likely_delimiter(sample or [""])
        is_in_prose = not any(re.search(rf"{re.escape(delimiter)}(?! )", line) for line in sample)
        if delimiter not in "".join(sample[:1]) and (
            is_in_prose or regularity <= _LEAST_REGULARITY
        ):
            delimiter = ""
    is_tsv = (delimiter or usual_delimiter) == "\t"
    return _Dialect(delimiter, not is_tsv or is_quoted_tsv(iter(source.text.split("\n"))))


def _cells(source: Source, dialect: _Dialect) -> Iterator[_Cell]:
    """The csv module doesn't tell where a cell stands, nor whether it was quoted."""
    ends = re.escape(dialect.delimiter) + r"\r\n"
    inside = r'(?:[^"]++|"")*+' if dialect.has_quoting else rf'[^"{ends}]*+'
    pattern = re.compile(
        rf' *+(?:(?P<quoted>"{inside}") *+|(?P<bare>[^{ends}]*+))(?P<end>\r\n|[{ends}]|\Z)'
    )
    row = column = 0
    for found in pattern.finditer(source.text):
        if found["quoted"]:
            text = found["quoted"][1:-1].replace('""', '"')
            yield _Cell(row, column, text, found.span("quoted"), is_quoted=True)
        elif dialect.has_quoting and found["bare"].startswith('"') and found["bare"].count('"') % 2:
            problem = 'broken quoting. Inside a quoted cell, write " as "".'
            raise source.defect(source.line_at(found.start()), problem)
        elif found["bare"]:
            yield _Cell(row, column, found["bare"], found.span("bare"), is_quoted=False)
        row, column = (row, column + 1) if found["end"] == dialect.delimiter else (row + 1, 0)
        require_within(source.name, column, MAX_COLUMNS, "columns")


def _written(cell: _Cell, dialect: _Dialect, usual_delimiter: str, runs: Runs, _: object) -> str:
    text, delimiter = as_text(runs), dialect.delimiter or usual_delimiter
    text = f"'{text}" if _STARTS_A_FORMULA.match(text) else text
    if not (dialect.has_quoting or cell.is_quoted):
        return re.sub(r"[\t\r\n]+", " ", text)
    if cell.is_quoted or any(each in text for each in f'{delimiter}"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
