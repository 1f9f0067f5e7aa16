"""An engine around native engines, which averages their probabilities."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from zhuyi.engines.native_engine import NativeEngine
from zhuyi.search.engine import Candidates, Decoding, Floats, Forced, Ids, Sentences, select
from zhuyi.search.rules import Kind
from zhuyi.search.settings import SearchSettings
from zhuyi.search.stepping import SteppedGeneration
from zhuyi.tokenizing.tokenizer import Tokenizer


def _mean_probability(log_probs: Sequence[Floats]) -> Floats:
    mean: Floats = np.logaddexp.reduce(log_probs, axis=0) - np.log(np.float32(len(log_probs)))
    return mean


class Ensemble:
    def __init__(self, engines: Sequence[NativeEngine]) -> None:
        self._engines = engines
        self.description = f"an ensemble of {len(engines)}: {engines[0].description}"
        self.vocab_size = engines[0].vocab_size
        self.workers = min(engine.workers for engine in engines)
        self.batch_tokens = min(engine.batch_tokens for engine in engines)

    def generation(
        self, tokenizer: Tokenizer, settings: SearchSettings, kind: Kind = "plain"
    ) -> nullcontext[SteppedGeneration]:
        return nullcontext(SteppedGeneration(self, tokenizer, settings, self.batch_tokens))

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
        self, parents: Ids, tokens: Ids, k: int | None, wanted: Ids, banned: Ids
    ) -> Candidates:
        each = [m.step(parents, tokens, None, wanted, banned[:, :0]) for m in self._members]
        _, log_probs, asked = zip(*each, strict=True)
        found = select(_mean_probability(log_probs), k, wanted, banned)
        return found._replace(wanted=_mean_probability(asked))  # some may be off the shortlist
