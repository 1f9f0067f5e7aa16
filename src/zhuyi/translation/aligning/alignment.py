"""Read cross-attention as links between the words of a source and its translation."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from zhuyi.search.engine import Forced
from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.translation.segmenting.segments import Presenter

WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")  # in unspaced scripts, each character

Pair = tuple[str, str]
Links = list[tuple[int, int]]  # source word, target word
Span = tuple[int, int]


def aligning_weights(attention: NDArray[np.float32]) -> NDArray[np.float64]:
    """(layers, H, T + 1, S) -> (T, S): the heads' mean, in which those that align count most.

    Some heads look at a word's source as they write the word, and others one step later, as they
    read it. Each reading of each head is weighted by how well it agrees with the rest on this very
    sentence, starting from the later layers. So no model needs a list of its good heads.
    """
    layers, heads, rows, columns = attention.shape
    each = attention.reshape(layers * heads, rows, columns).astype(np.float64) + 1e-9
    readings = np.concatenate([each[:, :-1], each[:, 1:]])
    # Attention that every target token pays to one source token says nothing about any of them.
    specific = readings * readings / (readings.sum(1, keepdims=True) + 0.5)
    trust = np.zeros(len(readings))
    trust[layers // 2 * heads : layers * heads] = 1
    for _ in range(2):
        agreement = np.tensordot(specific, np.tensordot(trust, specific, 1))
        trust = (agreement / agreement.max()) ** 2
    mean = np.tensordot(trust / trust.sum(), readings, 1)
    weights: NDArray[np.float64] = mean / np.sqrt(mean.sum(0) + 0.1)
    return weights


@dataclass(frozen=True)
class Attention:
    """Cross-attention between one source and one target, addressed by character."""

    weights: NDArray[np.float64]  # (T, S): no prefix, no end tokens
    tokens_before: Callable[[int], int]  # how many source tokens stand before a character
    target_ends: Sequence[int]

    @classmethod
    def of(
        cls, forced: Forced, presenter: Presenter, source: str, target: Sequence[int]
    ) -> "Attention":
        assert forced.attention is not None

        @cache
        def tokens_before(place: int) -> int:  # the prefix included
            return len(presenter.model.encode(source[:place].rstrip(), presenter.direction)) - 1

        skipped = tokens_before(0)
        inner = forced.attention[..., skipped:-1]
        mean = aligning_weights(inner) if inner.size and target else np.zeros(inner.shape[2:])
        ends = presenter.spelling.ends(target)
        return cls(mean, lambda place: tokens_before(place) - skipped, ends)

    def share(self, source: Span, targets: Sequence[Span]) -> list[float]:
        """For each stretch of the target, how much of its attention goes to a stretch of source."""
        first, last = (self.tokens_before(place) for place in source)
        first = min(first, last - 1)  # the stretch may be only a part of one token
        inside, everywhere = self.weights[:, max(first, 0) : last].sum(1), self.weights.sum(1)
        stretches = (slice(*self.target_tokens(*target)) for target in targets)
        return [float(inside[rows].sum() / (everywhere[rows].sum() + 1e-9)) for rows in stretches]

    def best_stretch(self, source: Span, units: Sequence[Span]) -> Span:
        """The units in a row that translate a stretch of the source."""
        shares = self.share(source, units)
        first = last = shares.index(max(shares))
        while first and shares[first - 1] > 0.6:
            first -= 1
        while last + 1 < len(units) and shares[last + 1] > 0.6:
            last += 1
        return units[first][0], units[last][1]

    def target_tokens(self, start: int, end: int) -> Span:
        """The range of tokens that spell a stretch of the target."""
        return bisect_right(self.target_ends, start), bisect_left(self.target_ends, end) + 1

    def word_links(self, source: str, target: str) -> Links:
        """Each target word, linked to the source word that it attends to most."""
        targets = [word.span() for word in WORD.finditer(target)]
        shares = [self.share(word.span(), targets) for word in WORD.finditer(source)]
        if not shares or not targets:
            return []
        return sorted((int(best), index) for index, best in enumerate(np.argmax(shares, axis=0)))


def join_links(pair: Pair, parts: Sequence[Pair], links: Sequence[Links]) -> Links:
    """The links of a whole pair, from those of its parts."""

    def word_numbers(side: int) -> Iterator[list[int]]:
        """For each word of each part, which word of the whole text it lies in."""
        starts, done = [word.start() for word in WORD.finditer(pair[side])], 0
        for part in parts:
            text = part[side].strip()
            start = max(pair[side].find(text, done), done)
            yield [bisect_right(starts, start + word.start()) - 1 for word in WORD.finditer(text)]
            done = start + len(text)

    joined = zip(word_numbers(0), word_numbers(1), links, strict=True)
    return sorted({(source[s], target[t]) for source, target, each in joined for s, t in each})
