"""Stretches of text that must come through a translation byte for byte."""

import re
from collections.abc import Iterator

from zhuyi.translation.runs import Kind, Run

_EMOJI = (
    "[\U0001f000-\U0001faff\u2600-\u27bf\u2b05-\u2b55\u231a\u231b\u23e9-\u23fa]"
    "|[0-9#*]\ufe0f?\u20e3|[\u00a9\u00ae\u203c-\u3299]\ufe0f"
)
_CJK = "\u2e80-\u9fff\uff00-\uffef"
_URL_CHARACTER = (
    r"[^\s<>\"`()\[\]\u2018-\u201f\u2026\u3000-\u303f\uff00-\uffef\U0001f000-\U0010ffff]"
)
_URL_BRACKETS = rf"\({_URL_CHARACTER}{{0,200}}\)|\[{_URL_CHARACTER}{{0,200}}\]"
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"]{0,2000}"|'[^']{0,2000}'){0,500})?"""
_NAME = r"[A-Za-z0-9_.*][A-Za-z0-9À-ɏ_.+*~@-]{0,80}"
_EXTENSIONS = (
    "(?:txt|md|rst|pdf|docx?|xlsx?|pptx?|odt|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|xml|html?|css|jsx?|tsx?"
    "|py|ipynb|rs|cpp|hpp|java|rb|php|sh|bat|ps1|exe|dll|dmg|apk|iso|zip|tar|gz|xz|log|sql|db|png|jpe?g|gif"
    "|svg|webp|mp[34]|wav|srt|bak|tmp|lock|com|org|net|gov|edu|PDF|TXT|EXE|JPG|PNG)"
)
_PATTERNS: dict[Kind, list[str]] = {
    "close": [r"</[A-Za-z0-9][\w:.-]{0,50}\s*>"],
    "point": [
        rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}/|(?:br|img|hr|wbr){_ATTRIBUTES})>",
        r"<!--.{0,2000}?-->",
    ],
    "open": [rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}|\d{{1,2}})>"],
    "word": [
        r"(?::[a-z:]{1,20}:)?(?:``.{1,2000}?``|`[^`]{1,2000}`_{0,2})",  # code, and Sphinx's roles
        # Chinese runs on after a URL with no space, so it belongs to one only after / = # _ or -.
        rf"(?<![A-Za-z0-9])(?:(?i:https?|ftps?|file|wss?)://|mailto:|www\.)"
        rf"(?:(?<=[/=#_-])[\u3040-\u9fff]+|(?![{_CJK}]){_URL_CHARACTER}|{_URL_BRACKETS})+(?<![.,;:!?'])",
        rf"(?<![A-Za-z0-9._+-])(?:(?![{_CJK}])[\w.+-]){{1,64}}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
        r"[$%#]?\{\{.{0,200}?\}\}\}?|\{%.{0,200}?%\}",
        r"[$%#]?\{[\w.\[\]$-]{0,80}(?:![rsa])?(?:[:,][^{}]{0,80})?\}",
        r"%[A-Za-z_]\w{1,50}%(?![a-z(])",
        r"%(?:\([\w.]{1,80}\)|\d{1,2}\$)?[-+#0]*(?:\d{0,3}|\*)(?:\.(?:\d{1,3}|\*))?(?:<PRI\w+>|(?<=#)@\w+@|(?:hh?|ll?|z)?[sdifeEgGxXoucrpn@])",
        r"%%|(?<![0-9])%L?\d{1,2}(?![0-9A-F])|\$[A-Z_][A-Z_0-9]+|&(?:[a-zA-Z]{2,20}|#x?[0-9a-fA-F]{1,6});",
        "[\U000f0000-\U0010ffff]",  # private characters
        # Paths, file names and command flags. A folder's name may hold spaces if another follows.
        rf"(?<![A-Za-z0-9])(?:[A-Za-z]:|\\|\.\.?|%\w+%)(?:\\{_NAME}(?: {_NAME}){{1,3}}(?=\\)|\\{_NAME})+\\?(?<!\.)",
        rf"(?<![A-Za-z0-9/<)\]%])(?:~|\.\.?|\$\w+)?(?:/(?!\d+\b(?!/)){_NAME})+/?(?<!\.)(?<!\s/[a-z])",
        rf"(?<![A-Za-z0-9_.@/\\-])(?:{_NAME}[/\\]){{0,20}}(?:{_NAME})?\.(?:{_EXTENSIONS})(?![A-Za-z0-9])",
        r"(?<![^\s(\[“\"'\u3000-\u9fff\uff00-\uffef])(?:--[a-z][a-z0-9-]*(?:=[!-~]*[A-Za-z0-9/])?|-[A-Za-z]{1,2}(?![A-Za-z0-9-]))",
        r"(?<![A-Za-z0-9_])(?:[A-Za-z][A-Za-z0-9]{0,40}(?:_[A-Za-z0-9]{1,40})+|\.(?:env|gitignore|bashrc|htaccess)\b)",
    ],
    "loose": [f"(?:{_EMOJI})(?:{_EMOJI}|[\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d.)*"],
}
# Compiled at its first use, since that is slow.
_ANY = "|".join(f"(?P<{kind}>{'|'.join(each)})" for kind, each in _PATTERNS.items())
_MIGHT_HOLD_ONE = re.compile(
    r"[<`@{%$&:/\\_\u203c-\u2bff\ufe0f\U0001f000-\U0010ffff]|\.[A-Za-z]|(?<![a-z])-[A-Za-z]"
)
_TAG_NAME = re.compile(r"</?([^\s>]+)")
_COUNT = re.compile(r"%.*[diuf]")


def find_spans(text: str) -> Iterator[tuple[int, int, Run]]:
    if _MIGHT_HOLD_ONE.search(text):  # most lines hold none, and this test is much quicker
        for match in re.finditer(_ANY, text):
            kind: Kind = match.lastgroup  # type: ignore[assignment]
            tag = _TAG_NAME.match(match[0]) if kind in ("open", "close") else None
            kind = "count" if _COUNT.fullmatch(match[0]) else kind
            yield *match.span(), Run(kind, match[0], name=tag[1].lower() if tag else "")
