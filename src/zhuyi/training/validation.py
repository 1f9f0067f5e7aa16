"""How good the model is on the validation pairs."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.evaluation import bleu_metric, exact_match
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.training.corpus import Pair
from zhuyi.translation.translator import Translator


@dataclass(frozen=True)
class Validation:
    loss: float  # a token, without label smoothing
    bleu: float
    exact_match: float
    score: float  # whichever of the two picks the best model
    samples: list[tuple[str, str, str]]  # source, reference, translation


class Validator:
    def __init__(self, stored: StoredModel, pairs: Sequence[Pair], size: int, threads: int) -> None:
        pairs = pairs if len(pairs) <= size else random.Random(0).sample(pairs, size)
        self._sources = [source for source, _ in pairs]
        self._references = [target for _, target in pairs]
        self._stored, self._threads = stored, threads
        self._bleu = bleu_metric(self._references, stored.directions[0].target)

    def __call__(self, model: Transformer) -> Validation | None:
        """Greedy translations, scored. None if the weights have diverged."""
        torch.set_num_threads(self._threads)
        config = replace(self._stored.config, max_source_length=None)
        translator = Translator(
            replace(self._stored, config=config), TorchEngine(model.eval()), notices=False
        )
        scores = translator.score(self._sources, self._references)
        loss = -sum(score.log_prob for score in scores) / sum(score.tokens for score in scores)
        if not math.isfinite(loss):
            return None
        translations = translator.translate(self._sources, beam=1, split=False)
        bleu = self._bleu.corpus_score(translations, [self._references]).score
        exact = exact_match(translations, self._references)
        samples = list(zip(self._sources, self._references, translations, strict=True))[:3]
        by_exact_match = isinstance(self._stored.tokenizer, Symbols)
        return Validation(loss, bleu, exact, exact if by_exact_match else bleu, samples)
