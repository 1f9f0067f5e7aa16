"""Whether a cell or a setting's value is meant for people or for a program."""

import re

import regex

from zhuyi.translation.protecting.copying import is_only_data

_CODE = re.compile(
    r"(?i:true|false|null|nan|nil)"
    r"|(?=[!-~]*+\Z).*(?:_|[a-z\d][.:@\\][A-Za-z\d]|://).*"  # menu.open, in_stock, an address
    r"|[a-z]+[A-Z][A-Za-z]*"  # camelCase
    r"""|\s*(?:\{\s*["'].*\}|\[\s*["'{\d].*\])""",  # JSON
    re.S,
)
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_LONGEST_NAME = 3  # in words, or in Chinese characters


def is_code(text: str) -> bool:
    """A number, a date, an id, a key, a path or the like."""
    return is_only_data(text) or bool(_CODE.fullmatch(text.strip()))


def is_prose(text: str) -> bool:
    """A phrase or more. One word may be a code, and a few capitalised words are often a name."""
    if is_code(text):
        return False
    words = [word for word in text.split() if _WORD.search(word)]
    if len(words) > _LONGEST_NAME or len(_UNSPACED.findall(text)) > _LONGEST_NAME:
        return True
    is_sentence = text.rstrip().endswith(tuple("!?。！？"))
    return is_sentence or (len(words) > 1 and not all(word[0].isupper() for word in words))
