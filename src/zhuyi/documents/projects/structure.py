"""An editor or a spreadsheet may lay an output out anew, and a merge must not then damage it."""

import csv
import re
from collections import Counter
from contextlib import suppress
from io import StringIO

from zhuyi.documents.base import Source
from zhuyi.documents.formats import Format, parse
from zhuyi.errors import UserError
from zhuyi.reading.rows import SAMPLE_ROWS, likely_delimiter


def is_sound(merged: str, output: Source, source: Source, format: Format) -> bool:
    """Whether a merge of the two is as well formed as they are."""
    if format in ("text", "markdown"):
        return True
    if format == "html":
        return _unpaired_tags(merged) <= _unpaired_tags(output.text) | _unpaired_tags(source.text)
    with suppress(UserError, csv.Error):
        parse(output.unheard().with_text(merged), format)
        if format in ("csv", "tsv") and (delimiter := delimiter_of(source.text)):
            ours, *theirs = (
                {len(row) for row in _rows(text, delimiter)}
                for text in (merged, output.text, source.text)
            )
            return ours <= set[int]().union(*theirs)
        return True
    return False


def has_moved_columns(table: str, source: str) -> bool:
    """Going by the headers that both have."""
    if not (delimiter := delimiter_of(source)):
        return False
    ours, theirs = (_rows(text.partition("\n")[0], delimiter) or [[]] for text in (table, source))
    shared = {*ours[0]} & {*theirs[0]} - {""}
    return any(ours[0].index(name) != theirs[0].index(name) for name in shared)


def _unpaired_tags(page: str) -> set[str]:
    tags = Counter(re.findall(r"<(/?)([a-z][\w-]*)", page.lower()))
    return {name for _, name in tags if tags["", name] != tags["/", name]}


def delimiter_of(table: str) -> str:
    """Empty for a table of one column."""
    lines = [line for line in table.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()] or [""]
    delimiter = likely_delimiter(lines)[0]
    return delimiter if delimiter in lines[0] else ""


def redelimited(table: str, old: str, new: str) -> str:
    if not (old and new) or old == new:
        return table
    csv.writer(text := StringIO(), delimiter=new, lineterminator="\n").writerows(_rows(table, old))
    return text.getvalue()


def _rows(table: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(table)))
    return list(csv.reader(StringIO(table, newline=""), delimiter=delimiter))
