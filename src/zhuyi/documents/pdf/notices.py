"""Name pages in a notice."""

from collections.abc import Iterable
from itertools import groupby


def page_list(pages: Iterable[int]) -> str:
    """ "page 2", or "pages 1–3, 7", for pages that are counted from 0."""
    numbers = sorted({page + 1 for page in pages})
    ranges = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in group)
        ranges.append(f"{first}–{rest[-1]}" if rest else str(first))
    return f"{'pages' if numbers[1:] else 'page'} {', '.join(ranges)}"
