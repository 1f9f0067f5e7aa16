"""Whether one word is an inflected form of another, by Snowball's stemmers."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from zhuyi import languages
from zhuyi.tokenizing.spacing import UNSPACED

WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+")  # with its marks

_LONGEST_ENDING = 4
_MOST_REPLACED = 2  # letters at a word's end that an ending may take the place of
_ENGLISH_ENDING = re.compile("(?:s|ed|ing)(?<!ings)$")


@cache
def _stemmer(language: str | None) -> Callable[[str], str] | None:
    import snowballstemmer

    name = languages.english_name(languages.base_code(language or "und")).split()[0].lower()
    if name not in snowballstemmer.algorithms():
        return None
    stemmer, lock = snowballstemmer.stemmer(name), threading.Lock()

    @lru_cache(maxsize=2**16)
    def stem(word: str) -> str:
        with lock:  # a stemmer keeps its word as state
            return str(stemmer.stemWord(word))

    return stem


def inflects(language: str | None) -> bool:
    return _stemmer(language) is not None


def is_form_of(word: str, base: str, language: str | None) -> bool:
    """A stemmer also joins "universe" and "university", so the ending must be an inflection's."""
    if not (stem := _stemmer(language)) or not -1 <= len(word) - len(base) <= _LONGEST_ENDING:
        return False
    if languages.base_code(language or "und") == "en":
        if word == base + ("es" if base.endswith("s") else "s" if base.isupper() else "?"):
            return True  # the stemmer takes the s of "alias" for a plural, and not that of "CPUs"
        ending = word[len(base) - 1 :].lower()
        if len(word) <= len(base) or not _ENGLISH_ENDING.search(ending):
            return False
    return stem(word.lower()) == stem(base.lower())


def count_forms(phrase: str, text: str, language: str | None) -> int:
    """How often the text has the phrase's words in a row, each as it is or inflected."""
    bases, words = WORD.findall(phrase), WORD.findall(text)
    return sum(
        all(
            word == base or is_form_of(word, base, language)
            for word, base in zip(words[start:], bases, strict=False)
        )
        for start in range(len(words) - len(bases) + 1 if bases else 0)
    )


class Bases:
    """Words, found by their inflected forms. Only the few that begin alike are ever stemmed."""

    def __init__(self, words: Iterable[str]) -> None:
        self._by_beginning: dict[str, set[str]] = {}
        for word in words:
            beginning = _plain(word)[: max(len(word) - _MOST_REPLACED, 2)]
            self._by_beginning.setdefault(beginning, set()).add(word)
        self.of = lru_cache(maxsize=2**16)(self._of)

    def _of(self, word: str, language: str | None) -> list[str]:
        plain, shortest = _plain(word), max(len(word) - _LONGEST_ENDING - _MOST_REPLACED, 2)
        beginnings = (plain[:size] for size in range(shortest, len(plain) + 1))
        alike = (base for each in beginnings for base in self._by_beginning.get(each, ()))
        return sorted(base for base in alike if is_form_of(word, base, language))


def _plain(word: str) -> str:
    """In lower case and without accents, which a plural may add."""
    if word.isascii():
        return word.lower()
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in word.lower())
