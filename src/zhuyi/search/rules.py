"""Requests and hypotheses, and what a hypothesis may and must do next in any search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from zhuyi.search.engine import NO_ID, Decoding, Floats, Ids, padded
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer

# Requests of one kind can share a batch. The last two kinds are those of a `Forcing`.
Kind = Literal["plain", "bans", "phrases", "scores", "attention"]


class Phrase(NamedTuple):
    """Tokens that must appear in the translation, with no more of the same word after them."""

    ids: tuple[int, ...]
    place: int  # about where
    sureness: float = 1.0  # of that place
    is_whole: bool = True  # False lets an ending follow


@dataclass(frozen=True)
class Request:
    """One sentence to translate."""

    source: Sequence[int]  # with its end token
    max_length: int  # of the translation, its end token included
    prefix: Sequence[int] = ()
    seed: tuple[int, ...] = (0,)
    phrases: tuple[Phrase, ...] = ()
    banned: tuple[int, ...] = ()
    min_length: int = 0  # tokens before the end token, the prefix included; `max_length` overrules
    unscored: int = 0  # the prefix's first tokens, such as a language tag, which cost nothing
    coverage: bool = False  # asks for `Hypothesis.coverage`, which only the native search gives

    @property
    def kind(self) -> Kind:
        return "phrases" if self.phrases else "bans" if self.banned else "plain"


class Forcing(NamedTuple):
    """A request to score a given target, token by token."""

    source: Sequence[int]
    target: Sequence[int]  # with its end token, like the source
    attention: bool = False

    @property
    def kind(self) -> Kind:
        return "attention" if self.attention else "scores"


class Hypothesis(NamedTuple):
    ids: list[int]  # without the end token
    log_prob: float  # the end token's included
    score: float  # log_prob / length_penalty
    # (S,): the most attention that each source token got at any step, as a mean over the heads
    # of the later half of the decoder's layers.
    coverage: Floats | None = None


# After each token, a search yields the hypotheses of the requests that have ended, by index.
Steps = Iterator[dict[int, list[Hypothesis]]]


def run_to_the_end(steps: Steps) -> list[list[Hypothesis]]:
    found = {index: best for ended in steps for index, best in ended.items()}
    return [found[index] for index in range(len(found))]


def length_penalty(length: int, alpha: float) -> float:
    return float(((5 + length) / 6) ** alpha)


def finish(ids: list[int], log_prob: float, alpha: float, deduction: float = 0) -> Hypothesis:
    """`deduction` lowers the score, and leaves the log-probability as it is."""
    return Hypothesis(ids, log_prob, (log_prob - deduction) / length_penalty(len(ids) + 1, alpha))


class Finished:
    """For each request, the `n_best` hypotheses that have ended so far, best first."""

    def __init__(self, requests: Sequence[Request], settings: SearchSettings) -> None:
        self._count, self._alpha = settings.n_best, settings.length_penalty
        self._best: list[list[Hypothesis]] = [[] for _ in requests]
        self._to_beat = np.full(len(requests), -np.inf)  # the n-th best score
        penalties = [length_penalty(request.max_length, self._alpha) for request in requests]
        self._largest_penalty = np.array(penalties)

    def __getitem__(self, owner: int) -> list[Hypothesis]:
        return self._best[owner]

    def add(self, owner: int, ids: list[int], log_prob: float, deduction: float = 0) -> None:
        best = self._best[owner]
        best.append(finish(ids, log_prob, self._alpha, deduction))
        best.sort(key=lambda hypothesis: -hypothesis.score)
        del best[self._count :]
        if len(best) == self._count:
            self._to_beat[owner] = best[-1].score

    def can_be_beaten(self, owners: Ids | int, log_probs: NDArray[np.float64] | float) -> Any:
        """A log-probability only falls, so this compares the best score that a row can reach."""
        return log_probs / self._largest_penalty[owners] > self._to_beat[owners]


def forced_tokens(requests: Sequence[Request], eos_id: int, steps: int) -> Ids:  # (requests, steps)
    """The prefix, and the end token at the length cap. `NO_ID` leaves the choice free."""
    forced = np.full((len(requests), steps), NO_ID)
    prefixes = padded([request.prefix for request in requests], NO_ID)
    forced[:, : prefixes.shape[1]] = prefixes
    forced[np.arange(len(requests)), [request.max_length - 1 for request in requests]] = eos_id
    return forced


class Rules:
    """Forced prefixes, the length cap, no empty translation, and the block on repeats."""

    def __init__(
        self, requests: Sequence[Request], tokenizer: Tokenizer, no_repeat_ngram: int
    ) -> None:
        self._tokenizer, self._ngram = tokenizer, no_repeat_ngram
        self.max_lengths = np.array([request.max_length for request in requests])
        self._banned = padded([request.banned for request in requests], NO_ID)
        self._min_lengths = np.array([request.min_length for request in requests])
        self._unscored = np.array([request.unscored for request in requests])
        self.max_steps = int(self.max_lengths.max())
        self._forced = forced_tokens(requests, tokenizer.eos_id, self.max_steps)

    def candidates(
        self, decoding: Decoding, parents: Ids, owners: Ids, history: Ids, k: int | None
    ) -> tuple[Ids, Floats]:
        """Each row's allowed next tokens and their log-probabilities, both (rows, k)."""
        step = history.shape[1]
        tokens = history[:, -1] if step else np.zeros_like(parents)
        forced = self._forced[owners, step]
        ids, log_probs, asked = decoding.step(
            parents, tokens, k, forced[:, None], self.banned(owners, history)
        )
        if len(bound := np.flatnonzero(forced != NO_ID)):
            ids = ids.copy()
            log_probs[bound] = -np.inf
            ids[bound, 0] = forced[bound]
            log_probs[bound, 0] = np.where(self._unscored[owners[bound]] > step, 0, asked[bound, 0])
        return ids, log_probs

    def banned(self, owners: Ids, history: Ids) -> Ids:  # (rows, step) -> (rows, any)
        tokenizer, (rows, step) = self._tokenizer, history.shape
        banned = np.full((rows, 1 + len(tokenizer.banned_ids)), (NO_ID, *tokenizer.banned_ids))
        blank = list(range(rows))  # a row can't end before it has some text
        for position in range(step):
            tokens = history[:, position].tolist()
            if not (blank := [row for row in blank if tokenizer.is_blank(tokens[row])]):
                break
        banned[blank, 0] = banned[self._min_lengths[owners] > step, 0] = tokenizer.eos_id
        if 0 < self._ngram <= step:
            grams = sliding_window_view(history, self._ngram, axis=1)  # (rows, grams, n)
            tail = history[:, None, step - self._ngram + 1 :]
            repeats = np.where((grams[..., :-1] == tail).all(-1), grams[..., -1], NO_ID)
            banned = np.concatenate([banned, repeats], axis=1)
        return np.concatenate([banned, self._banned[owners]], axis=1)
