"""Cut a sentence that is too long for the model."""

import re
from collections.abc import Callable

from zhuyi.translation.runs import Runs, cut, outline

_BREAKS = (  # in order of preference; each match ends where a part may start
    re.compile(r"[.!?][\"'”’)]{0,3}\s+|[。！？]+[”’」』）]*\s*"),
    re.compile(r"[,;:–—]\s+|[，；：、]\s*"),
    re.compile(r"\s+"),
)


def cut_to_fit(runs: Runs, fits: Callable[[Runs], bool]) -> list[Runs]:
    """Parts that each fit, and that join to give `runs`."""
    text = outline(runs)
    if len(text) <= 1 or fits(runs):
        return [runs]
    middle, margin = len(text) // 2, len(text) // 20
    place = middle
    for pattern in _BREAKS:
        ends = [m.end() for m in pattern.finditer(text) if margin < m.end() < len(text) - margin]
        if ends:
            place = min(ends, key=lambda end: abs(end - middle))
            break
    first, second = cut(runs, [place])
    return cut_to_fit(first, fits) + cut_to_fit(second, fits)
