"""An engine that generates: it takes sequences one by one, and runs the plain searches itself."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from zhuyi.search.engine import Engine
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


class Generation(Protocol):
    """Sequences under one search's settings. New ones join as others end."""

    capacity: int  # sequences that it runs at once

    def add(self, request: Request) -> int:
        """Returns the sequence's number."""

    def step(self) -> dict[int, list[Hypothesis]]:
        """Work for a short while. Returns the sequences that have ended, by number."""

    def abort(self, number: int) -> None: ...


class GeneratingEngine(Engine, Protocol):
    def generates(self, request: Request, settings: SearchSettings) -> bool:
        """If not, a search in Python takes the engine a step at a time."""

    def generation(
        self, tokenizer: Tokenizer, settings: SearchSettings
    ) -> AbstractContextManager[Generation]: ...


def generate(generation: Generation, requests: Sequence[Request]) -> list[list[Hypothesis]]:
    """Long sentences start first, so that the last steps aren't spent on a few of them."""
    order = sorted(range(len(requests)), key=lambda index: -len(requests[index].source))
    numbers = {index: generation.add(requests[index]) for index in order}
    found: dict[int, list[Hypothesis]] = {}
    while len(found) < len(requests):
        found.update(generation.step())
    return [found[numbers[index]] for index in range(len(requests))]
