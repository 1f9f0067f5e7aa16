"""Simplified and Traditional Chinese characters."""

import re
from functools import cache
from typing import Any


@cache
def _converter(configuration: str) -> Any:
    from opencc import OpenCC

    return OpenCC(configuration)


def to_traditional(text: str, taiwan: bool = True) -> str:
    return str(_converter("s2tw" if taiwan else "s2t").convert(text))


def to_simplified(text: str) -> str:
    """GB 2312 has no Traditional characters, so most Simplified text needs no converter."""
    others = text.encode("gb2312", "backslashreplace")
    if not re.search(rb"\\u[3-9]", others):
        return text
    simplified = str(_converter("t2s").convert(text))
    # Taiwan's 著 is 着, but only in a text that is Traditional at all.
    return text if simplified == text else str(_converter("tw2s").convert(text))
