"""The loss and its gradients for rows that hold several pairs, with no read-back to the host."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from zhuyi.nn import Masks, Transformer
from zhuyi.nn.model import Stack

_HIDDEN = -1e9
_CHUNK_LOGITS = 2**28  # at once; they are 16-bit
_ALIGNMENT = 64  # a GPU's matmul is much slower on an odd number of columns


@dataclass(frozen=True)
class _BlockMasks(Masks):
    """A token sees only the sentences of its own pair."""

    blocks: Tensor | None = None  # (B, 1, Q, K): booleans, or what is added to the scores

    def visible(self, q: Tensor, k: Tensor) -> Tensor | None:
        return self.blocks


def _encoder_layer(layer: Any, x: Tensor, mask: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = layer(x, _BlockMasks(blocks=mask), bias=bias)
    return out


def _decoder_layer(
    layer: Any, x: Tensor, memory: Tensor, mask: Tensor, memory_mask: Tensor, bias: Tensor | None
) -> Tensor:
    masks = _BlockMasks(blocks=mask), _BlockMasks(blocks=memory_mask)
    out: Tensor = layer(x, memory, *masks, bias=bias)
    return out


def _loss_and_gradient(
    logits: Tensor, bias: Tensor, smoothed: Tensor, targets: Tensor, real: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The logits' gradient is softmax minus the smoothed target. `smoothed` is its even part."""
    scores = logits.float() + bias  # (N, V)
    total = scores.logsumexp(-1, keepdim=True)
    is_right = torch.arange(scores.size(1), device=scores.device) == targets[:, None]
    wanted = smoothed + (1 - smoothing) * is_right
    losses = total[:, 0] - (scores * wanted).sum(-1)
    gradient = ((scores - total).exp() - wanted) * real[:, None]
    return (losses * real).sum(), gradient.to(logits.dtype)


class PackedLoss:
    """Runs the model's own layers. With `compile`, one compiled layer serves a whole stack."""

    def __init__(
        self, model: Transformer, smoothing: float, dtype: torch.dtype, compile: bool = False
    ) -> None:
        self._model, self._smoothing, self._dtype = model, smoothing, dtype
        functions: list[Callable[..., Any]] = [_encoder_layer, _decoder_layer, _loss_and_gradient]
        if compile:
            functions = [torch.compile(f, fullgraph=True, dynamic=False) for f in functions]
        self._encoder_layer, self._decoder_layer, self._loss_and_gradient = functions
        self._chunk_logits = _CHUNK_LOGITS if compile else _CHUNK_LOGITS // 8

    def __call__(self, batch: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The summed loss, and each parameter's gradient. `batch` is a `PackedBatch`'s array."""
        model, parameters = self._model, list(self._model.parameters())
        (source, source_positions), (target, target_positions) = batch.long()
        halved = self._dtype != torch.float32
        with torch.autocast(batch.device.type, self._dtype, enabled=halved, cache_enabled=False):
            states = self._states(source, source_positions, target, target_positions).flatten(0, 1)
        outputs = [states, model.output_weight]
        outputs += [] if model.output_bias is None else [model.output_bias]
        with torch.no_grad():
            loss, *d_outputs = self._output(
                states, target.flatten(), target_positions.flatten() >= 0
            )
        return loss, list(torch.autograd.grad(outputs, parameters, d_outputs[: len(outputs)]))

    def _states(
        self, source: Tensor, source_positions: Tensor, target: Tensor, target_positions: Tensor
    ) -> Tensor:  # each (B, L) -> (B, L, d_model)
        model, config, width = self._model, self._model.config, source.size(1)
        source_pairs, target_pairs = map(_pair_numbers, (source_positions, target_positions))

        embeddings = (model.source_embedding or model.embedding)(source)
        x, bias = _embed(model.encoder, embeddings, source_positions)
        mask = self._mask(source_pairs, source_pairs)
        for layer in model.encoder.layers:
            x = self._encoder_layer(layer, x, mask, bias)
        memory = model.encoder.final_norm(x).to(self._dtype)

        start = 0 if config.start_id is None else model.embedding.weight[config.start_id]
        is_first = (target_positions == 0)[..., None]
        embeddings = torch.where(is_first, start, model.embedding(target.roll(1, 1)))
        x, bias = _embed(model.decoder, embeddings, target_positions)
        past = torch.ones(width, width, dtype=torch.bool, device=x.device).tril()
        masks = self._mask(target_pairs, target_pairs, past), self._mask(target_pairs, source_pairs)
        for layer in model.decoder.layers:
            x = self._decoder_layer(layer, x, memory, *masks, bias)
        x = model.decoder.final_norm(x)
        states: Tensor = x * config.d_model**-0.5 if config.scale_output else x
        return states

    def _mask(self, queries: Tensor, keys: Tensor, allowed: Tensor | None = None) -> Tensor:
        # Padding sees everything, so that its softmax is finite. It counts for nothing later.
        visible = (queries[:, :, None] == keys[:, None]) | (queries[:, :, None] == 0)  # (B, Q, K)
        visible = (visible if allowed is None else visible & allowed)[:, None]
        if self._model.config.positions == "relative":
            return visible
        return torch.where(visible, 0, _HIDDEN).to(self._dtype)  # once, and not in each layer

    def _output(self, states: Tensor, targets: Tensor, real: Tensor) -> tuple[Tensor, ...]:
        """The loss, and its gradients for the states, the output matrix and its bias."""
        model, size = self._model, self._model.config.vocab_size
        extra = -size % _ALIGNMENT
        weight = F.pad(model.output_weight.to(self._dtype), (0, 0, 0, extra))  # (V, d_model)
        own_bias = states.new_zeros(size) if model.output_bias is None else model.output_bias
        bias = F.pad(own_bias.float(), (0, extra), value=_HIDDEN)
        smoothed = F.pad(bias.new_full((size,), self._smoothing / size), (0, extra))
        loss, d_states = bias.new_zeros(()), []
        d_weight, d_bias = torch.zeros_like(weight, dtype=torch.float32), torch.zeros_like(bias)
        wanted = -(-len(states) * len(weight) // self._chunk_logits)
        count = next(
            n for n in range(min(wanted, len(states)), len(states) + 1) if len(states) % n == 0
        )
        chunks = (each.chunk(count) for each in (states.to(self._dtype), targets, real))
        for rows, right, counted in zip(*chunks, strict=True):
            part, d_logits = self._loss_and_gradient(
                rows @ weight.T, bias, smoothed, right, counted, self._smoothing
            )
            loss += part
            d_states.append(d_logits @ weight)
            d_weight += d_logits.T @ rows
            if model.output_bias is not None:
                d_bias += d_logits.sum(0, dtype=torch.float32)
        return loss, torch.cat(d_states).to(states.dtype), d_weight[:size], d_bias[:size]


def _pair_numbers(positions: Tensor) -> Tensor:
    """Counted from 1 in each row, with 0 for padding."""
    return (positions == 0).cumsum(1) * (positions >= 0)


def _embed(stack: Stack, embeddings: Tensor, positions: Tensor) -> tuple[Tensor, Tensor | None]:
    """`Stack.embed`, with each token's own position. Relative ones need no more than distances."""
    x = embeddings * stack.scale
    if stack.positions is not None:
        x = x + F.embedding(positions.clamp(min=0), stack.positions.table)
    places = torch.arange(positions.size(1), device=positions.device)
    bias = None if stack.relative_bias is None else stack.relative_bias(Masks(positions=places))
    return stack.dropout(stack.embedding_norm(x)), bias
