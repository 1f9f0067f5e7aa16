"""Run a model with parts taken away. Only a copy is altered, so `nn/` needs no switches."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.explainer.parts import (
    ATTENTION_KINDS,
    CAUSAL_MASK,
    POSITIONS,
    SCALING,
    SOURCE_POSITIONS,
    Part,
    Parts,
)
from zhuyi.models.shortlist import Listed
from zhuyi.nn import MultiHeadAttention, Transformer
from zhuyi.nn.positions import Positions
from zhuyi.nn.variants import RelativeBias
from zhuyi.search.engine import Candidates, Decoding, Forced, Ids, Sentences, select
from zhuyi.translation.scheduling.cancellation import check_cancelled


def whole_model_parts(parts: Parts) -> Parts:
    return frozenset(part for part in parts if not part.layer)


class AblatedEngine:
    """Sentence i runs without `removed[i]`; a single entry serves every sentence.

    Heads and layers are switched off row by row, so that many experiments share one batch.
    The parts of the whole model must be the same for all rows.
    """

    def __init__(
        self, network: Transformer, removed: Sequence[Parts], shortlist: Listed | None = None
    ) -> None:
        [everywhere] = set(map(whole_model_parts, removed))
        weights = {id(each): each for each in chain(network.parameters(), network.buffers())}
        self.network = copy.deepcopy(network, weights)  # new modules round the same weights
        self.plain = TorchEngine(self.network, shortlist=shortlist)
        self.vocab_size, self.is_causal = self.plain.vocab_size, CAUSAL_MASK not in everywhere
        self.rows = _Rows(len(removed))

        if {POSITIONS, SOURCE_POSITIONS} & everywhere:
            _remove_positions(self.network if POSITIONS in everywhere else self.network.encoder)
        for module in self.network.modules():
            if isinstance(module, MultiHeadAttention):
                if SCALING in everywhere:
                    module.scale = 1.0
                if CAUSAL_MASK in everywhere:
                    module.register_forward_pre_hook(_lift_causal_mask, with_kwargs=True)

        heads = range(1, network.config.heads + 1)
        for kind, (stack, block) in ATTENTION_KINDS.items():
            for number, layer in enumerate(getattr(self.network, stack).layers, 1):
                off = torch.tensor([[Part(kind, number, h) in r for h in heads] for r in removed])
                if off.any():
                    hook = partial(_zero_values, self.rows, off)
                    getattr(layer, block).w_v.register_forward_hook(hook)
                skipped = torch.tensor([Part(kind, number) in parts for parts in removed])
                if skipped.any():
                    layer.register_forward_hook(partial(_skip_layer, self.rows, skipped))

    def start(self, sources: Sentences, max_steps: int) -> Decoding:
        self.rows.reset()
        if self.is_causal:
            return _FollowedDecoding(self.plain.start(sources, max_steps), self.rows)
        return _FollowedDecoding(_UncachedDecoding(self.plain, sources), self.rows)

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        self.rows.reset()
        return self.plain.force(sources, targets, attention)


class _Rows:
    """Which entry of `removed` each row of the batch belongs to, as beams fork and end."""

    def __init__(self, entries: int) -> None:
        self._entries = entries
        self.reset()

    def reset(self) -> None:
        self.owners = torch.arange(self._entries)

    def follow(self, parents: Ids) -> None:
        if self._entries > 1:
            self.owners = self.owners[parents]


def _zero_values(rows: _Rows, off: Tensor, _: nn.Module, __: Any, values: Tensor) -> Tensor:
    """A head with no values adds nothing, just as if its slice of W_O were zero."""
    by_head = values.view(*values.shape[:2], off.size(1), -1)  # (B, K, H, d_v)
    return by_head.masked_fill(off[rows.owners, None, :, None], 0).flatten(-2)


def _skip_layer(
    rows: _Rows, skipped: Tensor, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor
) -> Tensor:
    return torch.where(skipped[rows.owners, None, None], inputs[0], output)


def _remove_positions(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Positions | RelativeBias):
            module.register_forward_hook(lambda _, __, output: torch.zeros_like(output))
        elif isinstance(module, MultiHeadAttention):  # a subclass may apply them there
            module.register_forward_pre_hook(_zero_positions, with_kwargs=True)


def _zero_positions(_: nn.Module, inputs: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    masks = keywords.get("masks")
    if masks is None or masks.positions is None:
        return inputs, keywords
    return inputs, keywords | {"masks": replace(masks, positions=0 * masks.positions)}


def _lift_causal_mask(_: nn.Module, inputs: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    return inputs, keywords | {"masks": replace(keywords["masks"], causal=False)}


class _FollowedDecoding:
    def __init__(self, decoding: Decoding, rows: _Rows) -> None:
        self._decoding, self._rows = decoding, rows

    def step(self, parents: Ids, *arguments: Any, **keywords: Any) -> Candidates:
        check_cancelled()
        self._rows.follow(parents)
        return self._decoding.step(parents, *arguments, **keywords)


class _UncachedDecoding:
    """Without the causal mask, each new token changes those before it, so nothing can be cached."""

    @torch.inference_mode()
    def __init__(self, engine: TorchEngine, sources: Sentences) -> None:
        self._engine = engine
        source, self._lengths = engine.pad(sources)
        self._memory = engine.model.encode(source, self._lengths)
        self._read = np.zeros((len(sources), 0), dtype=np.int64)

    @torch.inference_mode()
    def step(
        self, parents: Ids, tokens: Ids, k: int | None, wanted: Ids, banned: Ids
    ) -> Candidates:
        engine = self._engine
        self._memory, self._lengths = self._memory[parents], self._lengths[parents]
        self._read = np.column_stack([self._read[parents], tokens])
        states = engine.model.decode(engine.tensor(self._read), self._memory, self._lengths)
        return select(engine.log_probs([states[:, -1]]).numpy(), k, wanted, banned)
