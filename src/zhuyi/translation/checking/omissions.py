"""The signs of an omission: a short translation, and source words that nothing attends to."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Floats
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import spell_piece
from zhuyi.translation.checking.lengths import length

# Of `Omission.evidence`. About 3% of human translations pass the first, and 1.5% the second.
SUSPECT, LIKELY = 0.55, 0.65

_ATTENDED = 0.2  # the coverage at which a word counts neither for nor against
_GAP_WEIGHT = 2.5
_LEAST_GAP = 2.0  # letters; a particle or an article often has no translation
_SLACK = 10  # letters


class Omission(NamedTuple):
    evidence: float = 0.0
    words: str = ""  # the stretch of the source that is least attended to


class _Token(NamedTuple):
    spelling: bytes
    letters: float
    joins_the_last: bool
    joins_the_next: bool


def coverage_of(attention: Floats) -> Floats:
    """(layers, H, T, S) -> (S,): what the native search gives as `Hypothesis.coverage`."""
    coverage: Floats = attention[len(attention) // 2 :].mean((0, 1)).max(0)
    return coverage


class OmissionFinder:
    def __init__(self, model: StoredModel) -> None:
        self._model = model
        self._token: Callable[[int], _Token] = cache(self._read_token)
        self._prefix_tokens = cache(lambda direction: len(model.encode("", direction)) - 1)

    def find(
        self, source: Sequence[int], coverage: Floats, shortfall: float, direction: Direction
    ) -> Omission:
        """The evidence is the shortfall, plus the unattended share of the source. It needs both."""
        if shortfall <= 0:
            return Omission()
        skipped = self._prefix_tokens(direction)
        tokens = [*map(self._token, source[skipped:-1])]
        attention = coverage[skipped:-1].tolist()
        # The words in a row whose letters lack the most attention, by Kadane's algorithm.
        worst, stretch, lack, first = 0.0, (0, 0), 0.0, 0
        total = letters = most = 0.0
        for end, (token, attended) in enumerate(zip(tokens, attention, strict=True), 1):
            letters += token.letters
            most = max(most, attended)
            if token.joins_the_next and end < len(tokens) and tokens[end].joins_the_last:
                continue
            lack += letters * (1 - most / _ATTENDED)
            if lack > worst:
                worst, stretch = lack, (first, end)
            elif lack <= 0:
                lack, first = 0.0, end
            total, letters, most = total + letters, 0.0, 0.0
        if worst < _LEAST_GAP:
            return Omission()
        words = b"".join([token.spelling for token in tokens[slice(*stretch)]])
        evidence = shortfall + _GAP_WEIGHT * worst / (total + _SLACK)
        return Omission(evidence, words.decode("utf-8", "ignore").strip())

    def _read_token(self, id_: int) -> _Token:
        tokenizer = self._model.tokenizer
        is_bytes = tokenizer.is_byte_level
        spelling = tokenizer.spell(id_) if is_bytes else spell_piece(tokenizer.source_pieces[id_])
        try:
            text = spelling.decode() or " "
        except UnicodeDecodeError:  # a part of a character
            return _Token(spelling, len(spelling), True, True)
        joins = (end.isalnum() and needs_space(end, end) for end in (text[0], text[-1]))
        return _Token(spelling, length("".join(filter(str.isalnum, text))), *joins)
