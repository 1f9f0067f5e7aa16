"""How long a translation is for its source, whatever their scripts."""

import math
import re
from functools import cache

from zhuyi import languages
from zhuyi.models.directions import Direction

_LETTERS_PER_CHARACTER = (
    (re.compile("[\u3400-\u9fff]+"), 3.4),
    (re.compile("[\uac00-\ud7af]+"), 2.3),
    (re.compile("[\u3040-\u30ff]+"), 1.5),
)
_EAST_ASIAN = re.compile("[\u3040-\ud7af]")
_GLOSS = re.compile(r"（[A-ZÀ-Þ][ -~À-ÿ]{3,60}）")  # a name once more, in its own spelling
# Beside English, where that is far from 1: the median over the long messages of Django's
# catalogues, and for German over prose.
_LENGTHS = {0.8: "he", 0.9: "ar ja ne", 1.1: "ca es it nl pt ro ru tr", 1.17: "de el", 1.2: "fr"}


@cache
def _wordiness(language: str | None) -> float:
    code = languages.base_code(language or "en")
    return next((ratio for ratio, codes in _LENGTHS.items() if code in codes.split()), 1.0)


def length(text: str, language: str | None = None) -> float:
    """In letters of English, or about as many as would say the same."""
    if text.isascii() or not _EAST_ASIAN.search(text):
        return len(text) / _wordiness(language)
    letters = float(len(_GLOSS.sub("", text) if "（" in text else text))
    for script, worth in _LETTERS_PER_CHARACTER:
        letters += (worth - 1) * len("".join(script.findall(text)))
    return letters / _wordiness(language)


def shortfall(source: str, output: str, direction: Direction, slack: int = 5) -> float:
    """The log of how many times longer the source is. `slack` letters are added to both sides."""
    expected, found = length(source, direction.source), length(output, direction.target)
    return math.log((expected + slack) / (found + slack))
