"""Run requests through the engine, in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zhuyi.engines.batching import Item, Result, map_batches
from zhuyi.engines.selection import GpuWhenItPays
from zhuyi.models.stored import StoredModel
from zhuyi.search.dispatch import search
from zhuyi.search.engine import Engine, Forced
from zhuyi.search.generation import generate, is_plain
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings

IdPair = tuple[Sequence[int], Sequence[int]]


@dataclass
class Runner:
    model: StoredModel
    engine: Engine
    alone: bool = False  # the caller keeps the other cores busy itself

    def search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        """A request for which no translation has a finite score gets an empty list."""
        if settings.sampling:
            return self._search(requests, settings)
        keys = [
            (tuple(r.source), r.max_length, tuple(r.prefix), r.phrases, r.banned, r.min_length)
            for r in requests
        ]
        distinct = dict(zip(keys, requests, strict=True))  # a repeated sentence is searched once
        found = dict(zip(distinct, self._search([*distinct.values()], settings), strict=True))
        return [found[key] for key in keys]

    def _search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        costs = [len(request.source) * settings.width for request in requests]
        engine, tokenizer = self._engine_for(costs), self.model.tokenizer
        generating = getattr(engine, "generation", None)
        if generating and requests and all(is_plain(request, settings) for request in requests):
            with generating(tokenizer, settings) as generation:
                if generation:
                    return generate(generation, requests)
        return self._in_batches(
            engine, lambda batch: search(engine, tokenizer, batch, settings), requests, costs
        )

    def force(self, pairs: Sequence[IdPair], attention: bool) -> list[Forced]:
        costs = [len(source) + len(target) for source, target in pairs]
        engine = self._engine_for(costs)
        return self._in_batches(
            engine,
            lambda batch: engine.force([s for s, _ in batch], [t for _, t in batch], attention),
            pairs,
            costs,
        )

    def _engine_for(self, costs: Sequence[int]) -> Engine:
        engine = self.engine
        return engine.for_tokens(sum(costs)) if isinstance(engine, GpuWhenItPays) else engine

    def _in_batches(
        self,
        engine: Engine,
        run: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        costs: list[int],
    ) -> list[Result]:
        return map_batches(
            run, items, costs, engine.batch_tokens, 1 if self.alone else engine.workers
        )
