"""The engine that runs `zhuyi.nn` itself, on a CPU, CUDA or MPS."""

import math

import numpy as np
import torch
from torch import Tensor

from zhuyi.errors import UserError, require
from zhuyi.models.stored import StoredModel
from zhuyi.nn import DecoderCache, Trace, Transformer
from zhuyi.nn.trace import NO_TRACE
from zhuyi.search.engine import NO_ID, Candidates, Forced, Ids, Sentences, padded


def choose_device(name: str) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.") from None
    present = available.get(device.type, False)
    if device.type == "cuda":
        present = present and (device.index or 0) < torch.cuda.device_count()
    require(present, f"PyTorch finds no device '{name}' here. Use --device cpu.")
    return device


def load_transformer(stored: StoredModel) -> Transformer:
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random stream alone
        model = Transformer(stored.config)
    for name, tensor in model.state_dict().items():
        tensor.numpy()[...] = stored.weight(name)
    return model.eval()


class TorchEngine:
    workers = 1  # PyTorch spreads each operation over the cores itself

    def __init__(self, model: Transformer) -> None:
        self.model = model
        self.device = model.embedding.weight.device
        self.description = f"torch {torch.__version__} on {self.device}, float32"
        self.vocab_size = model.config.vocab_size
        self.batch_tokens = 3000 if self.device.type == "cpu" else 16000

    def start(self, sources: Sentences, max_steps: int) -> "TorchDecoding":
        return TorchDecoding(self, sources, max_steps)

    @torch.inference_mode()
    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        (source, source_lengths), (target, target_lengths) = self.pad(sources), self.pad(targets)
        trace = Trace() if attention else NO_TRACE
        memory = self.model.encode(source, source_lengths)
        states = self.model.decode(
            target.roll(1, 1), memory, source_lengths, target_lengths, trace=trace
        )
        layers = [
            t for name, t in trace.tensors.items() if name.endswith("cross_attention.weights")
        ]
        results = []
        for row, (source_ids, target_ids) in enumerate(zip(sources, targets, strict=True)):
            length = len(target_ids)
            log_probs = self.log_probs(states[row, :length]).gather(1, target[row, :length, None])
            weights = [layer[row, :, :length, : len(source_ids)].mean(0) for layer in layers]
            stacked = torch.stack(weights).cpu().numpy() if attention else None
            results.append(Forced(log_probs[:, 0].cpu().numpy(), stacked))
        return results

    def pad(self, sentences: Sentences) -> tuple[Tensor, Tensor]:
        lengths = np.array([len(sentence) for sentence in sentences])
        return self.tensor(padded(sentences, 0)), self.tensor(lengths)

    def tensor(self, array: Ids) -> Tensor:
        return torch.tensor(array, device=self.device)

    def log_probs(self, states: Tensor) -> Tensor:  # (rows, d_model) -> (rows, V)
        logits = self.model.logits(states)
        if self.model.config.masked_id is not None:
            logits[:, self.model.config.masked_id] = -math.inf
        return logits.log_softmax(-1)


class TorchDecoding:
    @torch.inference_mode()
    def __init__(self, engine: TorchEngine, sources: Sentences, max_steps: int) -> None:
        self._engine = engine
        source, self._lengths = engine.pad(sources)
        self._memory = engine.model.encode(source, self._lengths)
        self._cache = DecoderCache(engine.model.config.decoder_layers, max_steps)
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
        states = engine.model.decode(previous, self._memory, self._lengths, cache=self._cache)
        log_probs = engine.log_probs(states[:, 0])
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
        return Candidates(ids.cpu().numpy(), log_probs.cpu().numpy(), asked.cpu().numpy())

    def _follow(self, parents: Ids) -> None:
        if np.array_equal(parents, np.arange(len(self._owners))):
            return
        rows, owners = self._engine.tensor(parents), self._owners[parents]
        same_sources = np.array_equal(owners, self._owners)
        self._cache.select(rows, same_sources=same_sources)
        if not same_sources:
            self._memory, self._lengths = self._memory[rows], self._lengths[rows]
        self._owners = owners
