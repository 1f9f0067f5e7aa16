"""An engine around an engine, which ends a search in Python at its next step."""

from collections.abc import Callable
from concurrent.futures import CancelledError

from zhuyi.search.engine import Candidates, Decoding, Engine, Forced, Ids, Sentences


class Stoppable:
    def __init__(self, engine: Engine, should_stop: Callable[[], bool]) -> None:
        self._engine, self._should_stop = engine, should_stop
        self.description, self.vocab_size = engine.description, engine.vocab_size
        self.workers, self.batch_tokens = engine.workers, engine.batch_tokens

    def check(self) -> None:
        if self._should_stop():
            raise CancelledError

    def start(self, sources: Sentences, max_steps: int) -> Decoding:
        self.check()
        return _StoppableDecoding(self._engine.start(sources, max_steps), self.check)

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        self.check()
        return self._engine.force(sources, targets, attention)


class _StoppableDecoding:
    def __init__(self, decoding: Decoding, check: Callable[[], None]) -> None:
        self._decoding, self._check = decoding, check

    def step(
        self,
        parents: Ids,
        tokens: Ids,
        k: int | None,
        wanted: Ids | None = None,
        banned: Ids | None = None,
    ) -> Candidates:
        self._check()
        return self._decoding.step(parents, tokens, k, wanted, banned)
