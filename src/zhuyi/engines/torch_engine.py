"""The engine that runs `zhuyi.nn` itself, on a CPU, CUDA or MPS."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from zhuyi.engines.torch_generation import TorchGeneration
from zhuyi.nn import DecoderCache, Trace, Transformer
from zhuyi.nn.trace import NO_TRACE
from zhuyi.search.engine import NO_ID, Candidates, Floats, Forced, Ids, Sentences, padded
from zhuyi.search.generation import Generation
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer

_SCORED_LOGITS = 2**25  # at once


class TorchEngine:
    """Several models make an ensemble."""

    workers = 1  # PyTorch spreads each operation over the cores itself

    def __init__(self, *models: Transformer, cuda_graphs: bool = False) -> None:
        self.models, self.model = models, models[0]
        weight = self.model.embedding.weight
        self.device, precision = weight.device, str(weight.dtype).removeprefix("torch.")
        self._cuda_graphs = cuda_graphs and self.device.type == "cuda"
        self.description = f"an ensemble of {len(models)}: " * (len(models) > 1)
        self.description += f"torch {torch.__version__} on {self.device}, {precision}"
        self.description += ", CUDA graphs" * self._cuda_graphs
        self.vocab_size = self.model.config.vocab_size
        self.batch_tokens = 3000 if self.device.type == "cpu" else 16000
        self._generation: tuple[SearchSettings, TorchGeneration] | None = None
        self._generating = threading.Lock()

    def generates(self, request: Request, settings: SearchSettings) -> bool:
        return not (request.phrases or request.banned)

    @contextmanager
    def generation(self, tokenizer: Tokenizer, settings: SearchSettings) -> Iterator[Generation]:
        """The cache and the captured steps are kept for as long as the settings stay the same."""
        with self._generating:
            kept, self._generation = self._generation, None  # an error may leave it half done
        if not kept or kept[0] != settings:
            generation = TorchGeneration(
                self.models, tokenizer, settings, self.any_shape, self._cuda_graphs
            )
            kept = settings, generation
        yield kept[1]
        self._generation = kept

    @contextmanager
    def any_shape(self) -> Iterator[None]:
        """Leave out cuDNN's attention, which builds a plan for each new shape."""
        others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with sdpa_kernel(others) if self.device.type == "cuda" else nullcontext():
            yield

    def start(self, sources: Sentences, max_steps: int) -> "TorchDecoding":
        return TorchDecoding(self, sources, max_steps)

    @torch.inference_mode()
    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        """Attention is the first model's: the members of an ensemble may differ in depth."""
        (source, source_lengths), (target, target_lengths) = self.pad(sources), self.pad(targets)
        trace, states = Trace() if attention else NO_TRACE, []
        for model, traced in zip(
            self.models, [trace] + [NO_TRACE] * len(self.models), strict=False
        ):
            with self.any_shape():
                memory = model.encode(source, source_lengths)
                decoded = model.decode(
                    target.roll(1, 1), memory, source_lengths, target_lengths, trace=traced
                )
            states.append(decoded.flatten(0, 1))
        rows = max(1, _SCORED_LOGITS // self.vocab_size)
        parts = [
            self.log_probs(some).gather(1, right)
            for right, *some in zip(
                *(torch.split(t, rows) for t in (target.view(-1, 1), *states)), strict=True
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

    def log_probs(
        self, states: Sequence[Tensor]
    ) -> Tensor:  # a model's (rows, d_model) -> (rows, V)
        each = []
        for model, own in zip(self.models, states, strict=True):
            logits = model.logits(own).float()
            if model.config.masked_id is not None:
                logits[:, model.config.masked_id] = -math.inf
            each.append(logits.log_softmax(-1))
        return each[0] if len(each) == 1 else torch.stack(each).logsumexp(0) - math.log(len(each))


def _downloaded(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()


class TorchDecoding:
    """A step at a time, for the searches that run on the host."""

    @torch.inference_mode()
    def __init__(self, engine: TorchEngine, sources: Sentences, max_steps: int) -> None:
        self._engine = engine
        source, self._lengths = engine.pad(sources)
        with engine.any_shape():
            self._memories = [model.encode(source, self._lengths) for model in engine.models]
        self._caches = [DecoderCache(m.config.decoder_layers, max_steps) for m in engine.models]
        self._owners = np.arange(len(sources))  # each row's sentence

    @torch.inference_mode()
    def step(
        self,
        parents: Ids,
        tokens: Ids,
        k: int | None,
        wanted: Ids | None = None,
        banned: Ids | None = None,
    ) -> Candidates:
        engine = self._engine
        self._follow(parents)
        previous = engine.tensor(tokens)[:, None]
        with engine.any_shape():
            states = [
                model.decode(previous, memory, self._lengths, cache=cache)[:, 0]
                for model, memory, cache in zip(
                    engine.models, self._memories, self._caches, strict=True
                )
            ]
        log_probs = engine.log_probs(states)
        asked = log_probs[:, :0]
        if wanted is not None:
            asked = log_probs.gather(1, engine.tensor(wanted.clip(0)))
        if banned is not None:
            rows, columns = np.nonzero(banned != NO_ID)
            log_probs[engine.tensor(rows), engine.tensor(banned[rows, columns])] = -math.inf
        if k is None:
            ids = torch.arange(engine.vocab_size).expand(log_probs.shape)
        else:
            log_probs, ids = log_probs.topk(k)
        return Candidates(ids.cpu().numpy(), _downloaded(log_probs), _downloaded(asked))

    def _follow(self, parents: Ids) -> None:
        if np.array_equal(parents, np.arange(len(self._owners))):
            return
        rows, owners = self._engine.tensor(parents), self._owners[parents]
        same_sources = np.array_equal(owners, self._owners)
        for cache in self._caches:
            cache.select(rows, same_sources=same_sources)
        if not same_sources:
            self._memories = [memory[rows] for memory in self._memories]
            self._lengths = self._lengths[rows]
        self._owners = owners
