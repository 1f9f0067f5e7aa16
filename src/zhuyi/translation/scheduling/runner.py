"""A model and its scheduler: the searches and the forced passes of one translator."""

from collections.abc import Hashable, Sequence

from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Forced
from zhuyi.search.generation import Engine
from zhuyi.search.rules import Forcing, Hypothesis, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler

IdPair = tuple[Sequence[int], Sequence[int]]


def _search_key(request: Request) -> Hashable:
    """All that a search's answer depends on, unless it samples."""
    tokens = tuple(request.source), tuple(request.prefix), request.phrases, request.banned
    return tokens, request.max_length, request.min_length, request.unscored, request.coverage


class Runner:
    def __init__(self, model: StoredModel, engine: Engine) -> None:
        self.model, self.scheduler = model, Scheduler(engine, model.tokenizer)

    def search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        """A request for which no translation has a finite score gets an empty list."""
        if settings.sampling:
            return self._search(requests, settings)
        keys = [*map(_search_key, requests)]
        distinct = dict(zip(keys, requests, strict=True))  # a repeated sentence is searched once
        found = dict(zip(distinct, self._search([*distinct.values()], settings), strict=True))
        return [found[key] for key in keys]

    def _search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        return self.scheduler.run(requests, settings)

    def force(self, pairs: Sequence[IdPair], attention: bool) -> list[Forced]:
        return self.scheduler.run([Forcing(*pair, attention) for pair in pairs], SearchSettings())
