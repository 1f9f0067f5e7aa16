"""Terms that must be translated one way."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from operator import eq

from zhuyi.errors import UserError, require
from zhuyi.models.directions import Direction
from zhuyi.tokenizing.spacing import UNSPACED, needs_space
from zhuyi.translation.protecting.inflection import WORD, Bases, inflects
from zhuyi.translation.runs import Run

MAX_TERMS = 200_000
MAX_TERM_CHARACTERS = 200
INFLECTED = "inflected"  # the key of a term whose target may take an ending, as its source has one

_ANY = Direction()
_UNIT = re.compile(rf"[^\W_{UNSPACED}]+|\S")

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
    found, start = [], text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        if not _inside_a_word(text, start) and not _inside_a_word(text, end):
            found.append((start, end))
        start = text.find(phrase, max(end, start + 1))
    return found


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
        self._lengths: dict[str, set[int]] = {}  # of the terms that start with each unit
        for source in self.targets:
            self._lengths.setdefault(_UNIT.findall(_folded(source))[0], set()).add(len(source))

    def find(self, text: str, direction: Direction = _ANY) -> Iterator[tuple[int, int, Run]]:
        """Whole-word matches, left to right. The longer wins, and then the one as written."""
        matches = [(*match, False) for match in self._as_written(text)]
        if inflects(direction.source):
            matches += [(*match, True) for match in self._inflected(text, direction.source)]
        taken, chosen = bytearray(len(text)), []
        for start, end, source, is_inflected in sorted(matches, key=lambda m: m[0] - m[1]):
            if not any(taken[start:end]):
                taken[start:end] = b"\x01" * (end - start)
                target, written = self.targets[source], text[start:end]
                keeps_ending = is_inflected and inflects(direction.target)
                if target == source:  # mapped to itself: don't translate
                    run = Run("word", written if keeps_ending else target)
                else:
                    run = Run("term", target, INFLECTED if keeps_ending else None, written)
                chosen.append((start, end, run))
        return iter(sorted(chosen))

    def _as_written(self, text: str) -> Iterator[tuple[int, int, str]]:
        spaced = re.sub(r"\s", " ", text)
        folded = _folded(text)
        for unit in _UNIT.finditer(folded):
            start = unit.start()
            for end in (start + length for length in self._lengths.get(unit[0], ())):
                key = spaced[start:end] if spaced[start:end] in self.targets else folded[start:end]
                if end <= len(text) and key in self.targets and not _inside_a_word(text, end):
                    yield start, end, key

    def _inflected(self, text: str, language: str | None) -> Iterator[tuple[int, int, str]]:
        words = list(WORD.finditer(text))
        bases = [self._bases.of(word[0], language) for word in words]
        for first, word in enumerate(words if any(bases) else ()):
            for base in dict.fromkeys([word[0], word[0].lower(), *bases[first]]):
                for source in self._by_first_word.get(base, ()):
                    wanted = WORD.findall(source)
                    last = first + len(wanted)
                    start, end = word.start(), words[first:last][-1].end()
                    forms = zip(wanted, words[first:last], bases[first:last], strict=False)
                    if _gaps(text[start:end]) == _gaps(source) and all(
                        _is_in_its_case(form[0], each, source)
                        and (each.lower() == form[0].lower() or each in its_bases)
                        for each, form, its_bases in forms
                    ):
                        yield start, end, source

    @cached_property
    def _bases(self) -> Bases:
        return Bases(word for source in self.targets for word in WORD.findall(source))

    @cached_property
    def _by_first_word(self) -> dict[str, list[str]]:
        sources: dict[str, list[str]] = {}
        for source in self.targets:
            if first := WORD.match(source):
                sources.setdefault(first[0], []).append(source)
        return sources


def _gaps(phrase: str) -> list[str]:
    return WORD.split(_folded(phrase))


def _is_in_its_case(form: str, base: str, term: str) -> bool:
    return term.islower() or all(map(eq, map(str.isupper, form), map(str.isupper, base)))
