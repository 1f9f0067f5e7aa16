"""The decoder, one token a row, over a cache that is allocated once and never reordered.

A cell of the cache holds one token's keys and values. Each row lists the cells that it attends
to, so beams share their ancestors and their source, and rows may be at different positions.
"""

import math
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from zhuyi.nn import MultiHeadAttention, Transformer
from zhuyi.nn.trace import NO_TRACE, Trace
from zhuyi.system import installed

LOGIT_BLOCK = 128  # the vocabulary is padded to a multiple, with logits of minus infinity


class Context(NamedTuple):
    cells: Tensor  # (rows, L); past a row's length, its first cell again
    lengths: Tensor  # (rows,)
    bias: Tensor | None = None  # (rows, L, H)


def attend(
    q: Tensor,  # (rows, H, d_k)
    keys: Tensor,  # (cells, H, d_k)
    values: Tensor,  # (cells, H, d_v)
    cells: Tensor,
    lengths: Tensor,
    bias: Tensor | None,
    scale: float,
) -> Tensor:  # (rows, H, d_v)
    real = (torch.arange(cells.size(1), device=q.device) < lengths[:, None])[..., None]
    mask = real if bias is None else torch.where(real, bias, -math.inf)  # (rows, L, H or 1)
    k, v = (
        F.embedding(cells, t.flatten(1)).view(*cells.shape, *t.shape[1:]) for t in (keys, values)
    )
    return F.scaled_dot_product_attention(
        q[:, :, None], k.transpose(1, 2), v.transpose(1, 2), mask.mT[:, :, None], scale=scale
    )[:, :, 0]


def _fastest_attention(device: torch.device) -> Callable[..., Tensor]:
    has_compiler = shutil.which("gcc") or shutil.which("clang")  # Triton builds its launcher
    if device.type != "cuda" or not installed("triton") or not has_compiler:
        return attend
    if torch.cuda.get_device_capability(device) < (8, 0):
        return attend
    from zhuyi.engines import triton_attention

    return triton_attention.attend


class SlotDecoder:
    def __init__(
        self, model: Transformer, source_cells: int, target_cells: int, use_triton: bool
    ) -> None:
        self._model, config, weight = model, model.config, model.output_weight
        self._attend: Callable[..., Tensor] = (
            _fastest_attention(weight.device) if use_triton else attend
        )

        def cache(cells: int) -> list[list[Tensor]]:  # each layer's keys and values
            return [
                [weight.new_empty(cells, config.heads, width) for width in (config.d_k, config.d_v)]
                for _ in model.decoder.layers
            ]

        self._source, self._target = cache(source_cells), cache(target_cells)
        for tensor in (tensor for layer in self._source for tensor in layer):
            tensor.zero_()  # an empty slot attends to its first cell
        extra = -config.vocab_size % LOGIT_BLOCK
        self._output = F.pad(weight, (0, 0, 0, extra))
        bias = weight.new_zeros(len(weight)) if model.output_bias is None else model.output_bias
        self._output_bias = F.pad(bias, (0, extra), value=-math.inf).clone()
        if config.masked_id is not None:
            self._output_bias[config.masked_id] = -math.inf

    def encode(self, source: Tensor, lengths: Tensor, cells: Tensor) -> None:  # cells: (B, S)
        memory, cells = self._model.encode(source, lengths).flatten(0, 1), cells.flatten()
        layer: Any
        for layer, cache in zip(self._model.decoder.layers, self._source, strict=True):
            _store(layer.cross_attention, memory, cache, cells)

    def log_probs(
        self, previous: Tensor, new_cells: Tensor, target: Context, source: Context
    ) -> Tensor:  # (rows, padded V)
        """`target` already counts each row's new cell, into which this writes."""
        model, config, positions = self._model, self._model.config, target.lengths - 1
        stack = model.decoder
        start = 0 if config.start_id is None else model.embedding.weight[config.start_id]
        x = torch.where(positions[:, None] == 0, start, model.embedding(previous)) * stack.scale
        if stack.positions is not None:
            x = x + stack.positions.table[positions]
        x = stack.embedding_norm(x)
        if stack.relative_bias is not None:
            distances = torch.arange(target.cells.size(1), device=x.device) - positions[:, None]
            target = target._replace(bias=stack.relative_bias.by_distance(distances))
        layer: Any
        for layer, own, encoded in zip(stack.layers, self._target, self._source, strict=True):
            attention = partial(self._attention, layer.self_attention, own, target, new_cells)
            x = layer.self_attention_residual(attention, x, NO_TRACE)
            attention = partial(self._attention, layer.cross_attention, encoded, source, None)
            x = layer.cross_attention_residual(attention, x, NO_TRACE)
            x = layer.feed_forward_residual(layer.feed_forward, x, NO_TRACE)
        x = stack.final_norm(x)
        x = x * config.d_model**-0.5 if config.scale_output else x
        return F.linear(x, self._output, self._output_bias).log_softmax(-1)

    def _attention(
        self,
        module: MultiHeadAttention,
        cache: list[Tensor],
        context: Context,
        new_cells: Tensor | None,
        x: Tensor,  # (rows, d_model)
        trace: Trace,
    ) -> Tensor:
        if new_cells is not None:
            _store(module, x, cache, new_cells)
        q = module.w_q(x).view(len(x), module.heads, -1)
        scale = q.size(2) ** -0.5 if module.scale is None else module.scale
        out: Tensor = module.w_o(self._attend(q, *cache, *context, scale).flatten(1))
        return out


def _store(module: MultiHeadAttention, x: Tensor, cache: list[Tensor], cells: Tensor) -> None:
    for buffer, projection in zip(cache, (module.w_k, module.w_v), strict=True):
        buffer.flatten(1)[cells] = projection(x)
