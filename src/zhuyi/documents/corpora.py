"""The pairs of a corpus or a memory, from one file, two aligned files or two folders."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from zhuyi.documents.formats import known_format, read_source
from zhuyi.reading.lines import extension
from zhuyi.reading.pairs import read_pairs
from zhuyi.reading.parallel import read_parallel
from zhuyi.reading.rows import one_line
from zhuyi.reading.tables import NumberedPair, Pairs, Selection
from zhuyi.translation.review_sheet import in_language, reviewed_rows


def read_corpus(
    files: Sequence[Path], selection: Selection, encoding: str | None, *, quiet: bool = False
) -> Pairs:
    """Each side is one line."""
    if are_documents(files):
        return _numbered(document_pairs(files, selection.target_lang, encoding, quiet=quiet))
    if len(files) == 2:
        pairs = read_parallel(files[0], files[1], encoding, quiet=quiet)
        return Pairs(NumberedPair(line, *pair) for line, pair in enumerate(pairs, 1))
    if not selection.columns and (rows := reviewed_rows(files[0])) is not None:
        rows = in_language([row for row in rows if row.source], selection.target_lang, files[0])
        language = next((row.language for row in rows if row.language), None)
        return _numbered((row.source, row.text) for row in rows)._replace(target_lang=language)
    if extension(files[0]) not in (".po", ".xlf", ".xliff"):
        return read_pairs(files[0], selection, encoding, quiet=quiet)

    from zhuyi.documents.catalogues import po, xliff

    source = read_source(files[0], encoding)
    entries = list((po if extension(files[0]) == ".po" else xliff).pairs(source))
    for notice in () if quiet else source.notices:
        logging.getLogger(__name__).warning(notice)
    return _numbered(entries)


def are_documents(files: Sequence[Path]) -> bool:
    """Whether these are a source and its translation that pair by passages, and not by lines."""
    by_lines = (None, "text", "csv", "tsv")
    return len(files) == 2 and (files[0].is_dir() or known_format(files[0]) not in by_lines)


def document_pairs(
    files: Sequence[Path], language: str | None, encoding: str | None, *, quiet: bool = False
) -> Iterable[tuple[str, str]]:
    from zhuyi.documents.projects.folders import Reading
    from zhuyi.documents.projects.pairing import translated_pairs

    return translated_pairs(files[0], files[1], Reading(encoding, target_lang=language), quiet)


def _numbered(pairs: Iterable[tuple[str, str]]) -> Pairs:
    return Pairs(NumberedPair(n, *map(one_line, pair)) for n, pair in enumerate(pairs, 1))
