"""Run requests through the engine: by the scheduler where it generates, and else in batches."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from zhuyi.engines.batching import Item, Result, map_batches
from zhuyi.engines.selection import GpuWhenItPays
from zhuyi.engines.stopping import Stoppable
from zhuyi.models.stored import StoredModel
from zhuyi.search.dispatch import search
from zhuyi.search.engine import Engine, Forced
from zhuyi.search.generation import GeneratingEngine
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.cancellation import cancellation
from zhuyi.translation.scheduler import Scheduler

IdPair = tuple[Sequence[int], Sequence[int]]


class Runner:
    def __init__(self, model: StoredModel, engine: Engine) -> None:
        self.model, self.engine = model, engine
        self.scheduler = Scheduler(model.tokenizer)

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
        engine = self._engine_for(sum(len(r.source) for r in requests) * settings.width)
        generates = getattr(engine, "generates", lambda *_: False)
        groups: dict[tuple[bool, bool], list[int]] = {}  # each kind has a search of its own
        for index, request in enumerate(requests):
            kind = generates(request, settings), bool(request.phrases)
            groups.setdefault(kind, []).append(index)
        found: dict[int, list[Hypothesis]] = {}
        for (is_generated, _), indices in groups.items():
            some = [requests[index] for index in indices]
            if is_generated:
                results = self.scheduler.search(cast(GeneratingEngine, engine), some, settings)
            else:
                results = _in_batches(
                    engine,
                    lambda engine, batch: search(engine, self.model.tokenizer, batch, settings),
                    some,
                    [len(request.source) * settings.width for request in some],
                )
            found.update(zip(indices, results, strict=True))
        return [found[index] for index in range(len(requests))]

    def force(self, pairs: Sequence[IdPair], attention: bool) -> list[Forced]:
        def force(engine: Engine, batch: list[IdPair]) -> list[Forced]:
            return engine.force([s for s, _ in batch], [t for _, t in batch], attention)

        costs = [len(source) + len(target) for source, target in pairs]
        return _in_batches(self._engine_for(sum(costs)), force, pairs, costs)

    def _engine_for(self, tokens: int) -> Engine:
        engine = self.engine
        return engine.for_tokens(tokens) if isinstance(engine, GpuWhenItPays) else engine


def _in_batches(
    engine: Engine,
    run: Callable[[Engine, list[Item]], Sequence[Result]],
    items: Sequence[Item],
    costs: list[int],
) -> list[Result]:
    cancelled, abandoned = cancellation.get(), threading.Event()
    stoppable = Stoppable(
        engine, lambda: abandoned.is_set() or bool(cancelled and cancelled.done())
    )
    try:
        return map_batches(
            partial(run, stoppable), items, costs, engine.batch_tokens, engine.workers
        )
    finally:
        abandoned.set()  # after Ctrl-C or an error, this ends the other threads' batches
