"""Places in a text and its translation: what each warning concerns, and which words go together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from zhuyi.errors import UserError
from zhuyi.server.catalogue import Route
from zhuyi.server.refusals import for_clients
from zhuyi.server.replies import Link, Span, TextWarning
from zhuyi.translation.aligning.alignment import WORD, Links, Pair
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.jobs import Result
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.runs import as_text
from zhuyi.translation.scheduling.cancellation import check_cancelled

_Place = Span | None  # None if it is not known
_SENTENCES_AT_ONCE = 32  # each holds every head's attention while it is aligned


class _Sentence(NamedTuple):
    """One side of a translated sentence. `start` is None if it can't be found in the whole text."""

    text: str
    start: int | None

    def find(self, words: str) -> _Place:
        if self.start is None or not words:
            return None
        spans = whole_words(words, self.text) or whole_words(words.lower(), self.text.lower())
        return (self.start + spans[0][0], self.start + spans[0][1]) if spans else None

    def words(self) -> list[Span]:
        start = self.start or 0
        return [(start + word.start(), start + word.end()) for word in WORD.finditer(self.text)]


def warning(concern: Concern, source: _Place = None, target: _Place = None) -> TextWarning:
    found = TextWarning(kind=concern.kind, message=for_clients(concern.message), text=concern.text)
    if source:
        found["source"] = source
    if target:
        found["target"] = target
    return found


def placed_warnings(text: str, result: Result, rank: int) -> list[TextWarning]:
    """A warning with no words of its own concerns its whole sentence."""
    if not result.concerns_of(rank):
        return []
    whole = _Sentence(text, 0), _Sentence(as_text(result.runs(rank)), 0)
    general = [*(result.earlier.concerns if result.earlier else ()), *result.layout.concerns]
    warnings = [warning(concern, *_places(concern, *whole)) for concern in dict.fromkeys(general)]
    sentences = _sentences(text, result, rank)
    for answer, (source, target) in zip(result.answers(rank), sentences, strict=True):
        for concern in dict.fromkeys(answer.concerns):
            if not any(places := _places(concern, source, target)):
                places = source.find(source.text), target.find(target.text)
            warnings.append(warning(concern, *places))
    return warnings


def _places(concern: Concern, source: _Sentence, target: _Sentence) -> tuple[_Place, _Place]:
    """A loop is only in the translation. A number was either lost or added."""
    in_source = None if concern.kind == "loop" else source.find(concern.text)
    return in_source, None if concern.kind == "number" and in_source else target.find(concern.text)


def alignment(text: str, result: Result, route: Route) -> list[Link]:
    sentences = [(s, t) for s, t in _sentences(text, result) if None not in (s.start, t.start)]
    found: list[Link] = []
    for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
        check_cancelled()
        batch = sentences[first : first + _SENTENCES_AT_ONCE]
        pairs = [(source.text, target.text) for source, target in batch]
        for (source, target), links in zip(batch, _links(pairs, route), strict=True):
            sources, targets = source.words(), target.words()
            found += [Link(source=sources[s], target=targets[t]) for s, t in links]
    return found


def _links(pairs: Sequence[Pair], route: Route) -> list[Links]:
    """With its addresses written out, a sentence may be too long to align. It gets no links."""
    with suppress(UserError):
        parts = [[pair] for pair in pairs]
        return route.translator.align_parts(pairs, parts, Options(**route.languages))
    return [_links([pair], route)[0] for pair in pairs] if len(pairs) > 1 else [[]]


def _sentences(text: str, result: Result, rank: int = 0) -> Iterator[tuple[_Sentence, _Sentence]]:
    pairs = result.sentences(rank)
    sources = _located([source for source, _ in pairs], text)
    targets = _located([target for _, target in pairs], as_text(result.runs(rank)))
    return zip(sources, targets, strict=True)


def _located(sentences: Sequence[str], text: str) -> Iterator[_Sentence]:
    done = 0
    for sentence in map(str.strip, sentences):
        start = text.find(sentence, done)
        yield _Sentence(sentence, start if start >= 0 else None)
        done = start + len(sentence) if start >= 0 else done
