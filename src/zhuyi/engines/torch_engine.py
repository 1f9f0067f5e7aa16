"""The engine that runs `zhuyi.nn` itself, on a CPU, CUDA or MPS."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zhuyi.engines.devices import without_cudnn_attention
from zhuyi.engines.slot_decoder import Context, SlotDecoder, mean_log_probs
from zhuyi.engines.torch_generation import TorchGeneration
from zhuyi.models.shortlist import Listed
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Trace, Transformer
from zhuyi.nn.trace import NO_TRACE
from zhuyi.search.engine import NO_ID, Candidates, Decoding, Floats, Forced, Ids, Sentences, padded
from zhuyi.search.generation import Generation
from zhuyi.search.rules import Kind
from zhuyi.search.settings import SearchSettings
from zhuyi.search.stepping import SteppedGeneration
from zhuyi.tokenizing.tokenizer import Tokenizer

_SCORED_LOGITS = 2**25  # at once


def shortlist_of(model: StoredModel) -> Listed | None:
    if model.shortlist is None:
        return None
    eos_id, vocab_size = model.tokenizer.eos_id, model.config.vocab_size
    return partial(model.shortlist.allowed, needed=[eos_id], vocab_size=vocab_size)


class TorchEngine:
    """Several models make an ensemble."""

    workers = 1  # PyTorch spreads each operation over the cores itself

    def __init__(self, *models: Transformer, shortlist: Listed | None = None) -> None:
        self.models, self.model, self._shortlist = models, models[0], shortlist
        weight = self.model.embedding.weight
        self.device, precision = weight.device, str(weight.dtype).removeprefix("torch.")
        self.description = f"torch {torch.__version__} on {self.device}, {precision}"
        if len(models) > 1:
            self.description = f"an ensemble of {len(models)}: {self.description}"
        self.vocab_size = self.model.config.vocab_size
        self.batch_tokens = 3000 if self.device.type == "cpu" else 16000
        self._generation: tuple[SearchSettings, TorchGeneration] | None = None
        self._generating = threading.Lock()

    @contextmanager
    def generation(
        self, tokenizer: Tokenizer, settings: SearchSettings, kind: Kind = "plain"
    ) -> Iterator[Generation]:
        """The cache is kept for as long as the settings stay the same."""
        if kind != "plain":
            yield SteppedGeneration(self, tokenizer, settings, self.batch_tokens)
            return
        with self._generating:
            kept, self._generation = self._generation, None  # an error may leave it half done
        if not kept or kept[0] != settings:
            kept = settings, TorchGeneration(self.models, tokenizer, settings, self._shortlist)
        yield kept[1]
        self._generation = kept

    def start(self, sources: Sentences, max_steps: int) -> Decoding:
        return _HostSteps(self, sources)

    @torch.inference_mode()
    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        """Attention is the first model's: the members of an ensemble may differ in depth."""
        (source, source_lengths), (target, target_lengths) = self.pad(sources), self.pad(targets)
        trace, states = Trace() if attention else NO_TRACE, list[Tensor]()
        read, lengths = target.roll(1, 1), (source_lengths, target_lengths)
        with without_cudnn_attention(self.device):
            for model in self.models:
                memory = model.encode(source, source_lengths)
                decoded = model.decode(read, memory, *lengths, trace=NO_TRACE if states else trace)
                states.append(decoded.flatten(0, 1))
        rows = max(1, _SCORED_LOGITS // self.vocab_size)
        listed = self.listed(sources)
        owners = self.tensor(np.arange(len(sources)).repeat(target.size(1)))
        parts = [
            self.log_probs(some, None if listed is None else listed[own]).gather(1, right)
            for own, right, *some in zip(
                *(torch.split(t, rows) for t in (owners, target.view(-1, 1), *states)), strict=True
            )
        ]
        log_probs = _downloaded(torch.cat(parts).view_as(target))
        layers = [
            t for name, t in trace.tensors.items() if name.endswith("cross_attention.weights")
        ]
        weights = _downloaded(torch.stack(layers, 1)) if attention else None  # (B, layers, H, T, S)
        return [
            Forced(
                log_probs[row, : len(t)],
                None if weights is None else weights[row, ..., : len(t), : len(s)],
            )
            for row, (s, t) in enumerate(zip(sources, targets, strict=True))
        ]

    def pad(self, sentences: Sentences) -> tuple[Tensor, Tensor]:
        lengths = np.array([len(sentence) for sentence in sentences])
        return self.tensor(padded(sentences, 0)), self.tensor(lengths)

    def tensor(self, array: Ids) -> Tensor:
        return torch.tensor(array, device=self.device)

    def listed(self, sources: Sentences) -> Tensor | None:  # (B, V)
        if self._shortlist is None:
            return None
        return self.tensor(np.stack([*map(self._shortlist, sources)]))

    def log_probs(self, states: Sequence[Tensor], listed: Tensor | None = None) -> Tensor:
        return mean_log_probs(self.models, states, listed)


def _downloaded(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()


class _HostSteps:
    """The slot decoders, a step at a time, for the NumPy searches. Each token takes a new cell."""

    @torch.inference_mode()
    def __init__(self, engine: TorchEngine, sources: Sentences) -> None:
        source, lengths = engine.pad(sources)
        cells = torch.arange(source.numel(), device=engine.device).view_as(source)
        self._decoders = [SlotDecoder(model, source.numel(), 0) for model in engine.models]
        with without_cudnn_attention(engine.device):
            for decoder in self._decoders:
                decoder.encode(source, lengths, cells)
        self._engine, self._source = engine, Context(cells, lengths)
        self._ancestors, self._cells_used = cells[:, :0], 0  # (rows, steps)
        self._listed = engine.listed(sources)

    @torch.inference_mode()
    def step(
        self, parents: Ids, tokens: Ids, k: int | None, wanted: Ids, banned: Ids
    ) -> Candidates:
        engine, rows = self._engine, self._engine.tensor(parents)
        new_cells = self._cells_used + torch.arange(len(rows), device=engine.device)
        self._cells_used += len(rows)
        self._ancestors = torch.column_stack([self._ancestors[rows], new_cells])
        self._source = Context(self._source.cells[rows], self._source.lengths[rows])
        target = Context(self._ancestors, torch.full_like(rows, self._ancestors.size(1)))
        states, previous = [], engine.tensor(tokens)
        with without_cudnn_attention(engine.device):
            for decoder in self._decoders:
                decoder.reserve(self._cells_used)
                states.append(decoder.states(previous, new_cells, target, self._source))
        self._listed = None if self._listed is None else self._listed[rows]
        log_probs = engine.log_probs(states, self._listed)
        asked = log_probs.gather(1, engine.tensor(wanted.clip(0)))
        if self._listed is not None:
            log_probs.masked_fill_(~self._listed, -math.inf)
        row, column = np.nonzero(banned != NO_ID)
        log_probs[engine.tensor(row), engine.tensor(banned[row, column])] = -math.inf
        if k is None:
            ids = torch.arange(engine.vocab_size).expand(log_probs.shape)
        else:
            log_probs, ids = log_probs.topk(k)
        return Candidates(ids.cpu().numpy(), _downloaded(log_probs), _downloaded(asked))
