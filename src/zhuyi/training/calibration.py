"""How large the inputs of each matrix get, for engines that quantise them by fixed scales."""

from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.models.stored import StoredModel
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.scheduler import Scheduler

_SENTENCES, _LONGEST = 200, 30
_QUANTILE = 0.9  # of the sentences' largest inputs: to clip a rare one costs less than coarse steps


@torch.inference_mode()
def input_ranges(model: StoredModel) -> dict[str, float]:
    """By the matrix's name, while the model translates sentences of random words."""
    network, eos = load_transformer(model), model.tokenizer.eos_id
    requests = [Request(source, len(source) + 4) for source in _random_sources(model)]
    scheduler = Scheduler(TorchEngine(network), model.tokenizer)
    translations = scheduler.run(requests, SearchSettings(beam=1))

    largest = defaultdict[str, list[float]](list)  # in each sentence

    def record(name: str, module: nn.Module | None, inputs: tuple[Tensor, ...]) -> None:
        largest[f"{name}.weight"].append(float(inputs[0].abs().max()))

    for name, module in network.named_modules():
        if isinstance(module, nn.Linear):
            module.register_forward_pre_hook(partial(record, name))
    for request, [best] in zip(requests, translations, strict=True):
        memory = network.encode(torch.tensor([request.source]))
        record("embedding", None, (network.decode(torch.tensor([[eos, *best.ids]]), memory),))
    return {name: float(np.quantile(found, _QUANTILE)) or 1.0 for name, found in largest.items()}


def _random_sources(model: StoredModel) -> list[list[int]]:
    """SentencePiece sorts its pieces by frequency, so Zipf's law says how often to draw each."""
    tokenizer, random = model.tokenizer, np.random.default_rng(0)
    ids = [id_ for id_, piece in enumerate(tokenizer.source_pieces) if not piece.startswith("<")]
    shares = 1 / (np.arange(len(ids)) + 3)
    lengths = random.integers(1, min(_LONGEST, model.config.max_length - 4), _SENTENCES)
    drawn = (random.choice(ids, length, p=shares / shares.sum()) for length in lengths)
    return [[*source.tolist(), tokenizer.source_eos_id] for source in drawn]
