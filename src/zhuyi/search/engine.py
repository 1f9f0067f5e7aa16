"""What the NumPy searches need from whatever runs the model."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]
Sentences = Sequence[Sequence[int]]  # each with its end token

NO_ID = -1  # pads the rows of `wanted` and `banned`


class Candidates(NamedTuple):
    ids: Ids  # (rows, k), best first; with k=None, the whole vocabulary in order
    log_probs: Floats  # (rows, k); minus infinity for an id that is banned or off the shortlist
    wanted: Floats  # (rows, w): the log-probabilities of the wanted ids, whichever they are


class Forced(NamedTuple):
    log_probs: Floats  # (T,)
    attention: Floats | None  # (layers, H, T, S): cross-attention


class Decoding(Protocol):
    """One encoded batch and its cache."""

    def step(
        self, parents: Ids, tokens: Ids, k: int | None, wanted: Ids, banned: Ids
    ) -> Candidates:
        """Row i continues the last step's row `parents[i]` with `tokens[i]`.

        At the first step, `parents` index the sources and `tokens` are unused.
        Bans don't renormalise, so a score is always the model's own.
        """


class Decoder(Protocol):
    vocab_size: int

    def start(self, sources: Sentences, max_steps: int) -> Decoding: ...

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]: ...


def padded(rows: Sentences, fill: int) -> Ids:
    lengths = np.fromiter(map(len, rows), np.int64)
    table = np.full((len(rows), lengths.max(initial=0)), fill, dtype=np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = np.fromiter(chain(*rows), np.int64)
    return table


def select(log_probs: Floats, k: int | None, wanted: Ids, banned: Ids) -> Candidates:
    """Answer a step from full log-probabilities, (rows, V), which are overwritten."""
    rows, size = log_probs.shape
    asked = np.take_along_axis(log_probs, wanted, axis=1)
    row, column = np.nonzero(banned != NO_ID)
    log_probs[row, banned[row, column]] = -np.inf
    if k is None:
        return Candidates(np.broadcast_to(np.arange(size), (rows, size)), log_probs, asked)
    ids = np.argpartition(-log_probs, k - 1, axis=1)[:, :k]
    best = np.take_along_axis(log_probs, ids, axis=1)
    order = np.lexsort((ids, -best))
    return Candidates(np.take_along_axis(ids, order, 1), np.take_along_axis(best, order, 1), asked)
