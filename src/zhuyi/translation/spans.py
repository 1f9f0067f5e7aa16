"""Stretches of text that must come through a translation byte for byte."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

# A `word` is part of the sentence's grammar, so the model sees a stand-in for it. The other kinds
# are taken out, and put back where the model's attention says that they belong. A `loose`
# one, such as an emoji, stands between words.
Kind = Literal["word", "open", "close", "point", "loose", "term"]

_EMOJI = (
    "[\U0001f000-\U0001faff\u2600-\u27bf\u2b05-\u2b55\u231a\u231b\u23e9-\u23fa]"
    "|[0-9#*]\ufe0f?\u20e3|[\u00a9\u00ae\u203c-\u3299]\ufe0f"
)
_CJK = "\u2e80-\u9fff\uff00-\uffef"
_URL_CHARACTER = (
    r"[^\s<>\"`()\[\]\u2018-\u201f\u2026\u3000-\u303f\uff00-\uffef\ufdd0\U0001f000-\U0010ffff]"
)
_URL_BRACKETS = rf"\({_URL_CHARACTER}{{0,200}}\)|\[{_URL_CHARACTER}{{0,200}}\]"
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"]{0,2000}"|'[^']{0,2000}'){0,500})?"""
_PATTERNS: dict[Kind, list[str]] = {
    "close": [r"\ufdd0c\d+\ufdd1", r"</[A-Za-z0-9][\w:.-]{0,50}\s*>"],
    "point": [
        r"\ufdd0p\d+\ufdd1",
        rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}/|(?:br|img|hr|wbr){_ATTRIBUTES})>",
        r"<!--.{0,2000}?-->",
    ],
    "open": [r"\ufdd0o\d+\ufdd1", rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}|\d{{1,2}})>"],
    "word": [
        r"\ufdd0w\d+\ufdd1",
        r"(?::[a-z:]{1,20}:)?(?:``.{1,2000}?``|`[^`]{1,2000}`_{0,2})",  # code, and Sphinx's roles
        # Chinese runs on after a URL with no space, so it belongs to one only after / = # _ or -.
        rf"(?<![A-Za-z0-9])(?:(?i:https?|ftps?|file|wss?)://|mailto:|www\.)"
        rf"(?:(?<=[/=#_-])[\u3040-\u9fff]+|(?![{_CJK}]){_URL_CHARACTER}|{_URL_BRACKETS})+(?<![.,;:!?'])",
        rf"(?<![A-Za-z0-9._+-])(?:(?![{_CJK}])[\w.+-]){{1,64}}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
        r"[$%#]?\{\{.{0,200}?\}\}\}?|\{%.{0,200}?%\}",
        r"[$%#]?\{[\w.\[\]$-]{0,80}(?:![rsa])?(?:[:,][^{}]{0,80})?\}",
        r"%[A-Za-z_]\w{1,50}%(?![a-z(])",
        r"%(?:\([\w.]{1,80}\)|\d{1,2}\$)?[-+#0]*\d{0,3}(?:\.\d{1,3})?(?:hh?|ll?|z)?[sdifeEgGxXoucr@]",
        r"%%|(?<![0-9])%\d{1,2}(?![0-9A-F])|\$[A-Z_][A-Z_0-9]+|&(?:[a-zA-Z]{2,20}|#x?[0-9a-fA-F]{1,6});",
        "[\U000f0000-\U0010ffff]",  # private characters, which the layout uses for itself
    ],
    "loose": [f"(?:{_EMOJI})(?:{_EMOJI}|[\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d.)*"],
}
_ANY = re.compile("|".join(f"(?P<{kind}>{'|'.join(each)})" for kind, each in _PATTERNS.items()))
_MIGHT_HOLD_ONE = re.compile(r"[<`@{%$&:\u203c-\u2bff\ufdd0\ufe0f\U0001f000-\U0010ffff]|www\.")


class Span(NamedTuple):
    kind: Kind
    text: str  # what the translation must hold
    source: str = ""  # for a glossary term: what the source says


def find_spans(text: str) -> Iterator[tuple[int, int, Span]]:
    if _MIGHT_HOLD_ONE.search(text):  # most lines hold none, and this test is much quicker
        for match in _ANY.finditer(text):
            yield match.start(), match.end(), Span(match.lastgroup, match[0])  # type: ignore[arg-type]


def mark(kind: Kind, number: int) -> str:
    """A span that a document format makes for its own markup, out of Unicode's noncharacters."""
    return f"\ufdd0{kind[0]}{number}\ufdd1"


MARK = re.compile(r"\ufdd0[wocp](\d+)\ufdd1")
