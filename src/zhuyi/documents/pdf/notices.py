"""Name pages and passages in a notice."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from zhuyi.documents.pdf.layout import Frame

_MAX_QUOTED, _QUOTED_LENGTH = 5, 30


def page_list(pages: Iterable[int]) -> str:
    """ "page 2", or "pages 1–3, 7", for pages that are counted from 0."""
    numbers = sorted({page + 1 for page in pages})
    ranges = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in group)
        ranges.append(f"{first}–{rest[-1]}" if rest else str(first))
    return f"{'pages' if numbers[1:] else 'page'} {', '.join(ranges)}"


def quoted(frames: Sequence[Frame]) -> str:
    """The first words and the page of each. Past a few, only their pages."""
    parts = []
    for frame in frames[:_MAX_QUOTED]:
        text = frame.text
        start = text[:_QUOTED_LENGTH].rstrip() + ("…" if text[_QUOTED_LENGTH:] else "")
        parts.append(f"“{start}” (page {frame.page + 1})")
    if rest := frames[_MAX_QUOTED:]:
        parts.append(f"and {len(rest)} more on {page_list(frame.page for frame in rest)}")
    return ", ".join(parts)
