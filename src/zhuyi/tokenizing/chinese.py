"""Simplified and Traditional Chinese characters."""

from functools import cache
from typing import Any


@cache
def _converter(configuration: str) -> Any:
    from opencc import OpenCC

    return OpenCC(configuration)


def to_traditional(text: str, taiwan: bool = True) -> str:
    return str(_converter("s2tw" if taiwan else "s2t").convert(text))
