"""Cut a sentence that is too long for the model, and join translated parts again."""

import re
from collections.abc import Callable

_BREAKS = (  # in order of preference; each match ends where a part may start
    re.compile(r"[.!?]+[\"'”’)]*\s+|[。！？]+[”’」』）]*\s*"),
    re.compile(r"[,;:–—]\s+|[，；：、]\s*"),
    re.compile(r"\s+"),
)
UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"  # scripts without spaces
_UNSPACED = re.compile(f"[{UNSPACED}]")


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


def needs_space(before: str, after: str) -> bool:
    """Whether two translations that had nothing between their sources need a space."""
    if not before or not after or before[-1].isspace() or after[0].isspace():
        return False
    return not (_UNSPACED.match(before[-1]) or _UNSPACED.match(after[0]))


def edges(text: str) -> tuple[str, str, str]:
    """Leading whitespace, the rest, trailing whitespace."""
    core = text.strip()
    start = len(text) - len(text.lstrip())
    return text[:start], core, text[start + len(core) :]
