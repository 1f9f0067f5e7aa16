"""Pairs from any one file that holds both sides: a corpus, a glossary or a test set."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.reading import records
from zhuyi.reading.lines import extension
from zhuyi.reading.rows import delimited_rows, workbook_rows
from zhuyi.reading.tables import NumberedPair, Pairs, Selection, Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

log = logging.getLogger(__name__)


def read_pairs(
    path: Path, selection: Selection, encoding: str | None = None, *, quiet: bool = False
) -> Pairs:
    require(
        path.is_file() or path.is_dir() or not path.exists(),
        f"{path} is a pipe or a device. A file of pairs is read twice, so save it first.",
    )
    kind, keys = extension(path), list[str]()
    if kind in (".tmx", ".tbx"):
        asked = filter(None, (selection.source_lang, selection.target_lang))
        wanted = {languages.canonical(language) for language in asked}
        if not selection.source_lang and not selection.target_lang:
            selection = replace(selection, source_lang=records.xml_source_language(path))
        read = records.tmx_records if kind == ".tmx" else records.tbx_records
        rows, keys = records.as_rows(records.without_regions(read(path), wanted))
    elif kind in (".json", ".jsonl", ".ndjson"):
        read_json = records.json_records if kind == ".json" else records.json_lines_records
        rows, keys = records.as_rows(read_json(path, encoding, quiet))
    elif kind in _WORKBOOKS:
        rows = workbook_rows(path, quiet)
    else:
        rows = delimited_rows(path, encoding, quiet)
    return Table(str(path), rows, selection, keys).pairs(quiet)


def complete_pairs(
    pairs: Iterable[NumberedPair], name: str, *, quiet: bool = False
) -> Iterator[NumberedPair]:
    """Stripped pairs with text on both sides. The others are counted."""
    kept = blank = first_blank = 0
    for line, source, target in pairs:
        source, target = source.strip(), target.strip()
        if source and target:
            kept += 1
            yield NumberedPair(line, source, target)
        else:
            blank, first_blank = blank + 1, first_blank or line
    require(kept, f"{name}: no pair has text on both sides.")
    if blank and not quiet:
        log.warning(
            "%s: dropped %d pair(s) with a blank side. The first is line %d.",
            *(name, blank, first_blank),
        )
