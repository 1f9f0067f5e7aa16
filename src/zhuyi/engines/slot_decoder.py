"""Calls `Transformer.decode`, one token a row, with a cache that is never reordered.

A cell of the cache holds one token's keys and values. Each row lists the cells that it attends
to, so beams share their ancestors and their source, and rows may be at different positions.
With an SSRU a target's cell holds its state, and a row reads only its latest.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from zhuyi.nn import DecoderCache, Masks, Transformer
from zhuyi.nn.cache import KeyValueCache
from zhuyi.nn.masks import real_tokens


class Context(NamedTuple):
    cells: Tensor  # (rows, L); past a row's length, its first cell again
    lengths: Tensor  # (rows,)


class SlotDecoder:
    def __init__(self, model: Transformer, source_cells: int, target_cells: int) -> None:
        self._model, weight = model, model.output_weight
        self._source_cells, self._target_cells = source_cells, target_cells
        self._memory = weight.new_zeros(source_cells, model.config.d_model)
        self._source: list[list[Tensor]] = []  # each layer's keys and values: (cells, H, d)
        self._target: list[list[Tensor]] = []

    def encode(self, source: Tensor, lengths: Tensor, cells: Tensor) -> None:  # cells: (B, S)
        memory = self._model.encode(source, lengths)
        self._memory[cells] = memory
        # Only the decoder knows what keys and values it makes of the memory, so it takes a step.
        first = DecoderCache(len(self._model.decoder.layers), 1)
        self._model.decode(torch.zeros_like(source[:, :1]), memory, lengths, cache=first)
        if not self._source:
            # An empty slot attends to its source's first cell, so those start as zeros.
            self._source = _cells_like(first.memory, self._source_cells, Tensor.new_zeros)
            self._target = _cells_like(first.target, self._target_cells, Tensor.new_empty)
        for buffers, made in zip(self._source, first.memory, strict=True):
            if buffers:  # a subclass may leave a layer out
                _write(buffers, cells, made.read())

    def reserve(self, target_cells: int) -> None:
        """Make room for a search that can't tell at its start how many cells it will need."""
        if target_cells > self._target_cells:
            self._target_cells = 2 * target_cells
            for layer in self._target:
                for index, old in enumerate(layer):
                    layer[index] = old.new_empty(self._target_cells, *old.shape[1:])
                    layer[index][: len(old)] = old

    def states(
        self, previous: Tensor, new_cells: Tensor, target: Context, source: Context
    ) -> Tensor:  # (rows, d_model)
        """`target` already counts each row's new cell, into which this writes."""
        model, memory = self._model, F.embedding(source.cells, self._memory)
        cache = _StepCache(
            [_LayerCells(each, target, new_cells) for each in self._target],
            [_LayerCells(each, source, new_cells) for each in self._source],
            target,
        )
        return model.decode(previous[:, None], memory, source.lengths, cache=cache)[:, 0]


def mean_log_probs(
    models: Sequence[Transformer], states: Sequence[Tensor], listed: Tensor | None = None
) -> Tensor:
    """Each model's (rows, d_model) -> (rows, V). An ensemble averages the probabilities.

    `listed`, (rows, V), is each row's shortlist. A token off it is scored as if it were added.
    """
    each = []
    for model, own in zip(models, states, strict=True):
        logits = model.logits(own)
        if model.config.masked_id is not None:
            logits[:, model.config.masked_id].fill_(-math.inf)
        if listed is None:
            each.append(logits.log_softmax(-1, dtype=torch.float32))
        else:
            logits = logits.float()
            mass = logits.masked_fill(~listed, -math.inf).logsumexp(-1, keepdim=True)
            each.append(logits - torch.where(listed, mass, mass.logaddexp(logits)))
    return each[0] if len(each) == 1 else torch.stack(each).logsumexp(0) - math.log(len(each))


def _cells_like(
    caches: list[KeyValueCache], count: int, allocate: Callable[..., Tensor]
) -> list[list[Tensor]]:
    made = (cache.read() if cache.length else () for cache in caches)
    return [[allocate(t, (count, t.size(1), t.size(3))) for t in layer] for layer in made]


def _write(buffers: list[Tensor], cells: Tensor, keys_and_values: Iterable[Tensor]) -> None:
    for buffer, new in zip(buffers, keys_and_values, strict=True):
        buffer[cells] = new.transpose(1, 2)  # (B, L, H, d)


class _StepCache(DecoderCache):
    """The cells as one step sees them. Each row is at a position of its own."""

    def __init__(
        self, target: list[KeyValueCache], memory: list[KeyValueCache], context: Context
    ) -> None:
        self.target, self.memory, self._context = target, memory, context

    @property
    def length(self) -> int:
        raise AttributeError("The rows differ in length. Use cache.masks(previous).positions.")

    def masks(self, previous: Tensor) -> Masks:
        cells, lengths = self._context
        return Masks(
            keys=real_tokens(lengths, cells.size(1)),
            positions=lengths[:, None] - 1,
            key_positions=torch.arange(cells.size(1), device=cells.device),
        )


class _LayerCells(KeyValueCache):
    def __init__(self, buffers: list[Tensor], context: Context, new_cells: Tensor) -> None:
        self._buffers, self._cells, self._new_cells = buffers, context.cells, new_cells
        self.length, self._lengths = context.cells.size(1), context.lengths[:, None]

    def write(self, *tensors: Tensor) -> None:
        _write(self._buffers, self._new_cells[:, None], tensors)

    def read(self) -> list[Tensor]:  # each (rows, H, L, d)
        return [self._rows_of(buffer) for buffer in self._buffers]

    def latest(self) -> Tensor:
        cells = self._cells.gather(1, (self._lengths - 2).clamp(min=0))[:, 0]
        return self._buffers[0][cells].masked_fill(self._lengths[..., None] == 1, 0)

    def _rows_of(self, buffer: Tensor) -> Tensor:
        gathered = F.embedding(self._cells, buffer.flatten(1))
        return gathered.view(*self._cells.shape, *buffer.shape[1:]).transpose(1, 2)
