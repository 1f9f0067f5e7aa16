"""An engine around engines, which averages their probabilities."""

from collections.abc import Sequence

import numpy as np

from zhuyi.search.engine import (
    Candidates,
    Decoding,
    Engine,
    Floats,
    Forced,
    Ids,
    Sentences,
    select,
)


def _mean_probability(log_probs: Sequence[Floats]) -> Floats:
    mean: Floats = np.logaddexp.reduce(log_probs, axis=0) - np.log(np.float32(len(log_probs)))
    return mean


class Ensemble:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines = engines
        self.description = f"an ensemble of {len(engines)}: {engines[0].description}"
        self.vocab_size = engines[0].vocab_size
        self.workers = min(engine.workers for engine in engines)
        self.batch_tokens = min(engine.batch_tokens for engine in engines)

    def start(self, sources: Sentences, max_steps: int) -> Decoding:
        return _EnsembleDecoding([engine.start(sources, max_steps) for engine in self._engines])

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        """Attention is the first model's: the members may differ in depth."""
        first, *others = self._engines
        results = [first.force(sources, targets, attention)]
        results += [engine.force(sources, targets) for engine in others]
        return [
            Forced(_mean_probability([each.log_probs for each in members]), members[0].attention)
            for members in zip(*results, strict=True)
        ]


class _EnsembleDecoding:
    def __init__(self, members: Sequence[Decoding]) -> None:
        self._members = members

    def step(
        self,
        parents: Ids,
        tokens: Ids,
        k: int | None,
        wanted: Ids | None = None,
        banned: Ids | None = None,
    ) -> Candidates:
        each = [member.step(parents, tokens, None).log_probs for member in self._members]
        return select(_mean_probability(each), k, wanted, banned)
