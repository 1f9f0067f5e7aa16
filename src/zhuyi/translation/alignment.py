"""Read cross-attention as links between the words of a source and its translation."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zhuyi.tokenizing.spacing import UNSPACED

WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")  # in unspaced scripts, each character

Pair = tuple[str, str]
Links = list[tuple[int, int]]  # source word, target word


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


@dataclass(frozen=True)
class Attention:
    """Cross-attention between one source and one target, addressed by character."""

    weights: NDArray[np.float64]  # (T, S): no prefix, no end tokens; rows sum to 1
    tokens_before: Callable[[int], int]  # how many source tokens stand before a character
    target_ends: Sequence[int]

    @classmethod
    def from_layers(
        cls,
        layers: NDArray[np.float32],  # (layers, T + 1, prefix + S + 1)
        tokens_before: Callable[[int], int],  # the prefix included
        target_ends: Sequence[int],
    ) -> "Attention":
        skipped = tokens_before(0)
        # A decoder's first layers look about widely; the later half aligns.
        weights = layers[len(layers) // 2 :, :-1, skipped:-1].mean(0, dtype=np.float64) + 1e-12
        weights /= weights.sum(1, keepdims=True)
        return cls(weights, lambda place: tokens_before(place) - skipped, target_ends)

    def share(self, source: tuple[int, int], targets: Sequence[tuple[int, int]]) -> list[float]:
        """For each stretch of the target, how much of its attention goes to a stretch of source."""
        first, last = (self.tokens_before(place) for place in source)
        first = min(first, last - 1)  # the stretch may be only a part of one token
        by_token = self.weights[:, max(first, 0) : last].sum(1)
        shares = []
        for start, end in targets:
            low, high = self.target_tokens(start, end)
            shares.append(float(by_token[low:high].mean()) if low < len(by_token) else 0.0)
        return shares

    def target_tokens(self, start: int, end: int) -> tuple[int, int]:
        """The range of tokens that spell a stretch of the target."""
        return bisect_right(self.target_ends, start), bisect_left(self.target_ends, end) + 1

    def word_links(self, source: str, target: str) -> Links:
        """Each target word, linked to the source word that it attends to most."""
        targets = [word.span() for word in WORD.finditer(target)]
        shares = [self.share(word.span(), targets) for word in WORD.finditer(source)]
        if not shares or not targets:
            return []
        return sorted((int(best), index) for index, best in enumerate(np.argmax(shares, axis=0)))
