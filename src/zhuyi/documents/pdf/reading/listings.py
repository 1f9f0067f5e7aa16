"""Find code that is set in a proportional font, as LaTeX's `listings` does by default.

It spreads each word evenly over as many columns as the word has letters. So the gaps between
letters differ from word to word, while the width of a column doesn't.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from zhuyi.documents.pdf.content import Glyph

_TOLERANCE = 0.008  # ems


class _Word(NamedTuple):
    gap: float  # between its letters, in ems
    column: float


def mark_listings(rows: Sequence[list[Glyph]]) -> None:
    """Their glyphs then count as monospaced."""
    words = [list(_words(row)) for row in rows]
    columns = {round(found[0].column, 3) for found in words if _shows_columns(found)}
    for row, found in zip(rows, words, strict=True) if columns else ():
        fitting = [w for w in found if any(abs(w.column - c) < _TOLERANCE for c in columns)]
        if len(fitting) > 0.6 * len(found) and any(abs(w.gap) > _TOLERANCE for w in fitting):
            for glyph in row:
                glyph.font = glyph.font._replace(is_monospaced=True, is_math=False)


def _shows_columns(words: list[_Word]) -> bool:
    if len(words) < 3:
        return False
    gaps, columns = zip(*words, strict=True)
    return bool(max(columns) - min(columns) < _TOLERANCE and max(gaps) - min(gaps) > 0.03)


def _words(row: Sequence[Glyph]) -> Iterator[_Word]:
    """Stretches of at least three letters that are evenly spaced."""
    stretches: list[tuple[float, list[Glyph]]] = []
    for before, glyph in pairwise(row):
        if (pair := before.text + glyph.text).isalnum() and pair.isascii():
            gap = (glyph.x - before.right) / glyph.size
            if (
                not stretches
                or stretches[-1][1][-1] is not before
                or abs(stretches[-1][0] - gap) > _TOLERANCE
            ):
                stretches.append((gap, [before]))
            stretches[-1][1].append(glyph)
    for gap, letters in stretches:
        if len(letters) > 2:
            width = (letters[-1].right - letters[0].x) / letters[0].size
            yield _Word(gap, (width + 2 * gap) / len(letters))
