"""The pairs of a corpus: two aligned files, or one file, which may be a bilingual document."""

import logging
from collections.abc import Sequence
from pathlib import Path

from zhuyi.reading.lines import extension
from zhuyi.reading.pairs import read_pairs
from zhuyi.reading.parallel import read_parallel
from zhuyi.reading.rows import one_line
from zhuyi.reading.tables import NumberedPair, Pairs, Selection


def read_corpus(
    files: Sequence[Path], selection: Selection, encoding: str | None, *, quiet: bool = False
) -> Pairs:
    if len(files) == 2:
        pairs = read_parallel(files[0], files[1], encoding, quiet=quiet)
        return Pairs(NumberedPair(line, *pair) for line, pair in enumerate(pairs, 1))
    if extension(files[0]) not in (".po", ".xlf", ".xliff"):
        return read_pairs(files[0], selection, encoding, quiet=quiet)

    from zhuyi.documents import po, xliff
    from zhuyi.documents.formats import read_source

    source = read_source(files[0], encoding)
    entries = list((po if extension(files[0]) == ".po" else xliff).pairs(source))
    for notice in () if quiet else source.notices:
        logging.getLogger(__name__).warning(notice)
    return Pairs(NumberedPair(n, *map(one_line, pair)) for n, pair in enumerate(entries, 1))
