"""Add, step and abort over the NumPy searches, for what an engine has no search of its own for."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from zhuyi.search.beam import beam_steps
from zhuyi.search.constrained import constrained_steps
from zhuyi.search.engine import Decoder
from zhuyi.search.rules import Forcing, Request
from zhuyi.search.sampling import sampling_steps
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


class SteppedGeneration:
    """It runs one batch at a time, since these searches keep all their rows at one position."""

    def __init__(
        self, decoder: Decoder, tokenizer: Tokenizer, settings: SearchSettings, batch_tokens: int
    ) -> None:
        self._decoder, self._tokenizer, self._settings = decoder, tokenizer, settings
        self._batch_tokens, self._waiting_tokens = batch_tokens, 0
        self._numbers = itertools.count()
        self._waiting: dict[int, Request | Forcing] = {}
        self._batch: list[int] = []  # the numbers of its requests
        self._unanswered: set[int] = set()  # those of the batch that are still wanted
        self._steps: Iterator[Mapping[int, Any]] = iter(())

    @property
    def capacity(self) -> int:
        """A batch is chosen only when it can start, so that a newcomer gets into the next one."""
        is_full = self._unanswered or self._waiting_tokens >= self._batch_tokens
        return 0 if is_full else sys.maxsize

    def add(self, request: Request | Forcing) -> int:
        number = next(self._numbers)
        self._waiting[number] = request
        self._waiting_tokens += self._tokens(request)
        return number

    def abort(self, number: int) -> None:
        self._unanswered.discard(number)
        if number in self._waiting:
            self._take(number)

    def step(self) -> dict[int, Any]:
        if self._waiting and not self._unanswered:
            self._batch = self._next_batch()
            self._unanswered = set(self._batch)
            self._steps = self._search([self._take(number) for number in self._batch])
        ended = {self._batch[index]: answer for index, answer in next(self._steps, {}).items()}
        answers = {number: ended[number] for number in self._unanswered.intersection(ended)}
        self._unanswered.difference_update(answers)
        return answers

    def _next_batch(self) -> list[int]:
        """The first that wait, as many as fit when all are padded to the longest."""
        batch: list[int] = []
        longest = 0
        for number, request in self._waiting.items():
            longest = max(longest, self._tokens(request))
            if len(batch) * longest >= self._batch_tokens:
                break
            batch.append(number)
        return batch

    def _take(self, number: int) -> Request | Forcing:
        self._waiting_tokens -= self._tokens(self._waiting[number])
        return self._waiting.pop(number)

    def _tokens(self, request: Request | Forcing) -> int:
        if isinstance(request, Forcing):
            return len(request.source) + len(request.target)
        return len(request.source) * self._settings.width

    def _search(self, batch: list[Any]) -> Iterator[Mapping[int, Any]]:
        if isinstance(first := batch[0], Forcing):
            sources, targets = [each.source for each in batch], [each.target for each in batch]
            return iter([dict(enumerate(self._decoder.force(sources, targets, first.attention)))])
        unconstrained = sampling_steps if self._settings.sampling else beam_steps
        search = constrained_steps if first.phrases else unconstrained
        return search(self._decoder, self._tokenizer, batch, self._settings)
