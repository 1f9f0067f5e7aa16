"""Terms that must be translated one way."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from zhuyi.errors import UserError, require
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.runs import Run

MAX_TERMS = 200_000
MAX_TERM_CHARACTERS = 200

Table = Mapping[str, str] | Iterable[Iterable[str]]  # sources and their translations


def _folded(text: str) -> str:
    """Lower case and plain spaces, with every character staying in its place."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = "".join(character.lower()[0] for character in text)
    return re.sub(r"\s", " ", lower)


def _inside_a_word(text: str, index: int) -> bool:
    pair = text[index - 1 : index + 1] if 0 < index < len(text) else ""
    return pair.isalnum() and needs_space(pair[0], pair[1])


def whole_words(phrase: str, text: str) -> list[tuple[int, int]]:
    """Where the phrase stands in the text, other than inside a word."""
    found = (match.span() for match in re.finditer(re.escape(phrase), text))
    return [(a, b) for a, b in found if not _inside_a_word(text, a) and not _inside_a_word(text, b)]


def table_entries(table: Table, name: str) -> Iterator[tuple[str, ...]]:
    for entry in table.items() if isinstance(table, Mapping) else table:
        pair = tuple(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else ()
        if len(pair) != 2 or not all(isinstance(side, str) for side in pair):
            raise UserError(f"{name}: each entry must be two texts, a source and its translation.")
        yield pair


class Glossary:
    """A source term in lower case matches in any case; one with capitals, only as written."""

    def __init__(self, terms: Table, name: str = "The glossary") -> None:
        self.targets: dict[str, str] = {}
        for pair in table_entries(terms, name):
            source, target = (" ".join(side.split()) for side in pair)
            require(source and target, f"{name}: the term '{source or target}' has a blank side.")
            require(
                max(len(source), len(target)) <= MAX_TERM_CHARACTERS,
                f"{name}: '{source[:30]}…' is over the limit of {MAX_TERM_CHARACTERS} characters.",
            )
            if re.search("[\ud800-\udfff]", source + target):
                raise UserError(f"{name}: a term holds characters that are not valid text.")
            for spelling in {unicodedata.normalize(form, source) for form in ("NFC", "NFD")}:
                if (earlier := self.targets.setdefault(spelling, target)) != target:
                    raise UserError(f"{name} gives '{source}' as both '{earlier}' and '{target}'.")
            if len(self.targets) > MAX_TERMS:
                raise UserError(f"{name} is over the limit of {MAX_TERMS:,} terms.")
        self._lengths: dict[str, set[int]] = {}  # of the terms that start with each character
        for source in self.targets:
            self._lengths.setdefault(_folded(source[0]), set()).add(len(source))

    def find(self, text: str) -> Iterator[tuple[int, int, Run]]:
        """Whole-word matches, left to right. Where two overlap, the longer wins."""
        folded, matches = _folded(text), []
        for start, character in enumerate(folded):
            if character not in self._lengths or _inside_a_word(text, start):
                continue
            for end in (start + length for length in self._lengths[character]):
                written = re.sub(r"\s", " ", text[start:end])
                key = written if written in self.targets else folded[start:end]
                if end <= len(text) and key in self.targets and not _inside_a_word(text, end):
                    matches.append((start, end, key))
        taken, chosen = bytearray(len(text)), []
        for start, end, key in sorted(matches, key=lambda match: match[0] - match[1]):
            if not any(taken[start:end]):
                taken[start:end] = b"\x01" * (end - start)
                target = self.targets[key]
                is_kept = target == key  # mapped to itself: don't translate
                run = Run("word", target) if is_kept else Run("term", target, None, text[start:end])
                chosen.append((start, end, run))
        return iter(sorted(chosen))
