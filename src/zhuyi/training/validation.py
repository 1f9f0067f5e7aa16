"""How good the model is on the validation pairs, which it translates as it will a user's text."""

import math
import random
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

import torch

from zhuyi.engines.torch_engine import TorchEngine, shortlist_of
from zhuyi.evaluation import bleu_metric, exact_match
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.training.data.dataset import ValidationPair
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.translation.options import Options
from zhuyi.translation.session import Session
from zhuyi.translation.translator import Score, TextTranslator


@dataclass(frozen=True)
class Validation:
    loss: float  # a token, without label smoothing
    bleu: float  # the mean over the directions
    exact_match: float
    score: float  # whichever of the two picks the best model
    samples: list[tuple[str, str, str]]  # source, reference, translation
    bleu_by_direction: dict[str, float]


class Validator:
    def __init__(
        self, stored: StoredModel, pairs: Sequence[ValidationPair], size: int, threads: int
    ) -> None:
        self._pairs = pairs if len(pairs) <= size else random.Random(0).sample(pairs, size)
        self._stored, self._threads = stored, threads
        self._rows: dict[int, list[int]] = {}  # by direction
        for row, pair in enumerate(self._pairs):
            self._rows.setdefault(pair.direction, []).append(row)

    def __call__(self, model: Transformer, group: ProcessGroup | None = None) -> Validation | None:
        """Greedy translations, scored; None if the weights have diverged. A group shares them."""
        torch.set_num_threads(self._threads)
        mine = self._translate(model, slice(group.rank, None, group.size) if group else slice(None))
        found = ChainMap(*(group.gather(mine) if group else [mine]))
        if len(found) < len(self._pairs):
            return None
        scores, translations = zip(*(found[row] for row in range(len(found))), strict=True)
        loss = -sum(score.log_prob for score in scores) / sum(score.tokens for score in scores)
        by_direction = {}
        for place, rows in self._rows.items():
            direction = self._stored.directions[place]
            references = [self._pairs[row].target for row in rows]
            metric = bleu_metric(references, direction.target)
            result = metric.corpus_score([translations[row] for row in rows], [references])
            by_direction[str(direction)] = result.score
        bleu = mean(by_direction.values())
        exact = exact_match(translations, [pair.target for pair in self._pairs])
        samples = [
            (p.source, p.target, t) for p, t in zip(self._pairs[:3], translations, strict=False)
        ]
        score = exact if isinstance(self._stored.tokenizer, Symbols) else bleu
        return Validation(loss, bleu, exact, score, samples, by_direction)

    def _translate(self, model: Transformer, share: slice) -> dict[int, tuple[Score, str]]:
        engine = TorchEngine(model.eval(), shortlist=shortlist_of(self._stored))
        found: dict[int, tuple[Score, str]] = {}
        for place, rows in self._rows.items():
            stored = replace(self._stored, directions=(self._stored.directions[place],))
            session = Session(TextTranslator(stored, engine), Options(beam=1))
            pairs = [self._pairs[row][:2] for row in rows[share]]
            scores = session.translator.score(pairs, session.options)
            if not math.isfinite(sum(score.log_prob for score in scores)):
                break
            results = zip(scores, session.translate(source for source, _ in pairs), strict=True)
            found.update(zip(rows[share], results, strict=True))
        return found
