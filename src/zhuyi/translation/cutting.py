"""Cut a sentence that is too long for the model, and join translated parts again."""

import re
from collections.abc import Callable

_BREAKS = (  # in order of preference; each match ends where a part may start
    re.compile(r"[.!?]+[\"'”’)]*\s+|[。！？]+[”’」』）]*\s*"),
    re.compile(r"[,;:–—]\s+|[，；：、]\s*"),
    re.compile(r"\s+"),
)


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Parts that each fit, and that join to give `text`."""
    if len(text) <= 1 or fits(text):
        return [text]
    middle, margin = len(text) // 2, len(text) // 20
    cut = middle
    for pattern in _BREAKS:
        ends = [m.end() for m in pattern.finditer(text) if margin < m.end() < len(text) - margin]
        if ends:
            cut = min(ends, key=lambda end: abs(end - middle))
            break
    return cut_to_fit(text[:cut], fits) + cut_to_fit(text[cut:], fits)


def edges(text: str) -> tuple[str, str, str]:
    """Leading whitespace, the rest, trailing whitespace."""
    core = text.strip()
    start = len(text) - len(text.lstrip())
    return text[:start], core, text[start + len(core) :]
