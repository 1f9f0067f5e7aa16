"""Which scripts put spaces between words."""

import re

UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"  # scripts without spaces
_UNSPACED = re.compile(f"[{UNSPACED}]")


def needs_space(before: str, after: str) -> bool:
    """Whether two translations that had nothing between their sources need a space."""
    if not before or not after or before[-1].isspace() or after[0].isspace():
        return False
    return not (_UNSPACED.match(before[-1]) or _UNSPACED.match(after[0]))
