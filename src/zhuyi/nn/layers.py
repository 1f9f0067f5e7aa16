"""Sections 3.1 and 3.3: the feed-forward network, and the encoder and decoder layers."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.nn.attention import MultiHeadAttention
from zhuyi.nn.cache import KeyValueCache
from zhuyi.nn.masks import NO_MASKS, Masks
from zhuyi.nn.ssru import SSRU
from zhuyi.nn.trace import NO_TRACE, Trace
from zhuyi.nn.variants import LATER_ACTIVATIONS


class FeedForward(nn.Module):
    """FFN(x) = max(0, x W_1 + b_1) W_2 + b_2, at each position on its own."""

    def __init__(
        self,
        d_model: int,
        d_ff: int,
        *,
        activation: str = "relu",
        gated: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.activation = F.relu if activation == "relu" else LATER_ACTIVATIONS[activation]
        self.w_1 = nn.Linear(d_model, d_ff, bias)
        self.w_gate = nn.Linear(d_model, d_ff, bias) if gated else None
        self.w_2 = nn.Linear(d_ff, d_model, bias)

    def forward(self, x: Tensor, *, trace: Trace = NO_TRACE) -> Tensor:
        hidden = self.activation(self.w_1(trace("input", x)))  # (B, L, d_ff)
        if self.w_gate is not None:
            hidden = hidden * self.w_gate(x)
        return trace("output", self.w_2(trace("hidden", hidden)))


def make_norm(config: ModelConfig) -> nn.Module:
    """The paper's LayerNorm, or T5's RMSNorm, which doesn't subtract the mean."""
    kind = nn.LayerNorm if config.norm_kind == "layer" else nn.RMSNorm
    return kind(config.d_model, config.norm_epsilon)


class Residual(nn.Module):
    """The connection around each sub-layer: LayerNorm(x + Dropout(Sublayer(x)))."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.norm = make_norm(config)
        self.dropout = nn.Dropout(config.dropout)
        self.norm_first = config.norm == "pre"

    def forward(
        self, sublayer: Callable[..., Tensor], x: Tensor, trace: Trace, **arguments: Any
    ) -> Tensor:
        if self.norm_first:  # the later variant: x + Dropout(Sublayer(LayerNorm(x)))
            return trace("sum", x + self.dropout(sublayer(self.norm(x), trace=trace, **arguments)))
        total = trace("sum", x + self.dropout(sublayer(x, trace=trace, **arguments)))
        return trace("normed", self.norm(total))


def _attention(config: ModelConfig) -> MultiHeadAttention:
    scale = None if config.scale_scores else 1.0
    return MultiHeadAttention(
        config.d_model, config.heads, config.d_k, config.d_v, bias=config.biases, scale=scale
    )


def _feed_forward(config: ModelConfig) -> FeedForward:
    return FeedForward(
        config.d_model,
        config.d_ff,
        activation=config.activation,
        gated=config.gated,
        bias=config.biases,
    )


class EncoderLayer(nn.Module):
    """Self-attention, then feed-forward."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention, self.self_attention_residual = _attention(config), Residual(config)
        self.feed_forward, self.feed_forward_residual = _feed_forward(config), Residual(config)

    def forward(
        self,
        x: Tensor,  # (B, S, d_model)
        masks: Masks = NO_MASKS,
        *,
        bias: Tensor | None = None,
        trace: Trace = NO_TRACE,
    ) -> Tensor:
        x = self.self_attention_residual(
            self.self_attention, x, trace.inside("self_attention"), masks=masks, bias=bias
        )
        out: Tensor = self.feed_forward_residual(self.feed_forward, x, trace.inside("feed_forward"))
        return out


class DecoderLayer(nn.Module):
    """Masked self-attention, attention over the encoder's output, then feed-forward."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.is_recurrent = config.ssru
        if self.is_recurrent:  # a later variant
            self.ssru = SSRU(config.d_model, bias=config.biases)
            self.ssru_residual = Residual(config)
        else:
            self.self_attention, self.self_attention_residual = _attention(config), Residual(config)
        self.cross_attention, self.cross_attention_residual = _attention(config), Residual(config)
        self.feed_forward, self.feed_forward_residual = _feed_forward(config), Residual(config)

    def forward(
        self,
        x: Tensor,  # (B, T, d_model)
        memory: Tensor,  # (B, S, d_model)
        masks: Masks = Masks(causal=True),  # noqa: B008 (frozen)
        memory_masks: Masks = NO_MASKS,
        *,
        bias: Tensor | None = None,
        cache: KeyValueCache | None = None,
        memory_cache: KeyValueCache | None = None,
        trace: Trace = NO_TRACE,
    ) -> Tensor:
        if self.is_recurrent:
            x = self.ssru_residual(self.ssru, x, trace.inside("ssru"), masks=masks, cache=cache)
        else:
            x = self.self_attention_residual(
                self.self_attention,
                x,
                trace.inside("self_attention"),
                masks=masks,
                bias=bias,
                cache=cache,
            )
        x = self.cross_attention_residual(
            self.cross_attention,
            x,
            trace.inside("cross_attention"),
            memory=memory,
            masks=memory_masks,
            cache=memory_cache,
        )
        out: Tensor = self.feed_forward_residual(self.feed_forward, x, trace.inside("feed_forward"))
        return out
