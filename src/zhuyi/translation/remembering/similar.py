"""Find the most similar of very many texts, through the pairs of words that they share."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from zhuyi.tokenizing.spacing import UNSPACED

MIN_SIMILARITY = 75  # percent of both texts' characters that they have in common, in order

# Long words go in pieces, so that another ending leaves the stem.
_PIECE = re.compile(rf"[^\W{UNSPACED}]{{1,5}}|\w|\n")
_TEXTS_PER_BLOCK = 20_000
_MAX_POSTINGS = 3000  # that one look-up reads, from its rarest pairs on
_CANDIDATES = 50


class SimilarTexts:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        blocks = [np.zeros(0, np.uint64)]
        for first in range(0, len(texts), _TEXTS_PER_BLOCK):
            pairs, numbers = _pairs(texts[first : first + _TEXTS_PER_BLOCK])
            blocks.append(pairs | (numbers + np.uint64(first)))
        self._postings = np.concatenate(blocks)  # a pair's hash above, its text's number below
        self._postings.sort()

    def best(self, text: str) -> tuple[str, float] | None:
        """With its similarity, from 0 to 1."""
        pairs = np.unique(_pairs([text])[0])
        starts, ends = np.searchsorted(self._postings, [pairs, pairs | np.uint64(2**32 - 1)])
        found, room = [], _MAX_POSTINGS
        for start, end in sorted(
            zip(starts, ends, strict=True), key=lambda span: span[1] - span[0]
        ):
            found.append(self._postings[start : min(end, start + room)])
            if not (room := room - len(found[-1])):
                break
        numbers, counts = np.unique(np.concatenate(found).astype(np.uint32), return_counts=True)
        candidates = [self._texts[n] for n in numbers[np.argsort(-counts)[:_CANDIDATES]].tolist()]
        best = process.extractOne(
            text, candidates, scorer=fuzz.ratio, processor=str.lower, score_cutoff=MIN_SIMILARITY
        )
        return best and (best[0], best[1] / 100)


def _pairs(texts: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """A hash in the upper 32 bits for each pair of neighbouring pieces, and its text's number."""
    pieces = _PIECE.findall("\n".join(["", *texts, ""]).lower())
    hashes = np.fromiter(map(hash, pieces), np.int64, len(pieces))
    numbers = np.cumsum(hashes[:-1] == hash("\n"), dtype=np.uint64) - np.uint64(1)
    mixed = (hashes[:-1] * 31 + hashes[1:]).view(np.uint64)
    return mixed << np.uint64(32), numbers
