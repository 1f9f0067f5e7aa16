"""The one contract of an engine: requests are added, stepped and aborted."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

from zhuyi.search.rules import Kind
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


class Generation(Protocol):
    """Requests of one kind, under one search's settings. New ones join as others end.

    The answer to a `Request` is its hypotheses, best first. The answer to a `Forcing` is `Forced`.
    """

    @property
    def capacity(self) -> int:
        """How many requests it can run at once. It is 0 while no more can join."""

    def add(self, request: Any) -> int:
        """Returns the request's number."""

    def step(self) -> Mapping[int, Any]:
        """Work for a short while. Returns the answers of the requests that ended, by number."""

    def abort(self, number: int) -> None: ...


class Engine(Protocol):
    description: str
    workers: int  # how many generations are worth running at once
    batch_tokens: int  # a good batch: source tokens times hypotheses

    def generation(
        self, tokenizer: Tokenizer, settings: SearchSettings, kind: Kind = "plain"
    ) -> AbstractContextManager[Generation]: ...
