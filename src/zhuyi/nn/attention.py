"""Section 3.2: scaled dot-product attention and multi-head attention."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.nn.cache import KeyValueCache
from zhuyi.nn.masks import NO_MASKS, Masks
from zhuyi.nn.trace import NO_TRACE, Trace


def scaled_dot_product_attention(
    q: Tensor,  # (B, ..., Q, d_k)
    k: Tensor,  # (B, ..., K, d_k)
    v: Tensor,  # (B, ..., K, d_v)
    masks: Masks | Tensor | None = None,
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    fused: bool = True,
    trace: Trace = NO_TRACE,
) -> Tensor:  # (B, ..., Q, d_v)
    """Attention(Q, K, V) = softmax(Q Kᵀ / sqrt(d_k)) V.

    `masks` may also be one boolean tensor, True where a query may see a key.
    `scale` replaces 1 / sqrt(d_k), and `bias` is added to the scaled scores. A query that sees
    no key gives zeros. `fused=False`, or a trace, takes the textbook path.
    """
    scale = 1 / math.sqrt(q.size(-1)) if scale is None else scale
    if fused and not trace.active and bias is None and _is_only_causal(masks, q, k):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale)  # flash
    visible = masks.visible(q, k) if isinstance(masks, Masks) else masks
    masks = masks if isinstance(masks, Masks) else NO_MASKS
    if fused and not trace.active:
        return masks.zero_padded_queries(_fused_attention(q, k, v, visible, scale, bias))

    scores = trace("scores", q @ k.mT)  # (B, ..., Q, K)
    scores = trace("scaled", scores * scale)
    if bias is not None:
        scores = scores + trace("bias", bias)
    if visible is None:
        weights = scores.softmax(-1)
    else:
        # A row of nothing but minus infinity has no softmax: leave it open, and zero it after.
        sees_a_key = visible.any(-1, keepdim=True)
        weights = scores.masked_fill(~visible & sees_a_key, -math.inf).softmax(-1) * sees_a_key
    # Padded queries too are zeroed after the softmax. Before it, they would become uniform.
    weights = trace("weights", masks.zero_padded_queries(weights))
    return weights @ v


def _is_only_causal(masks: Masks | Tensor | None, q: Tensor, k: Tensor) -> bool:
    if not isinstance(masks, Masks) or masks.keys is not None or masks.queries is not None:
        return False
    return masks.causal and q.size(-2) == k.size(-2)


def _fused_attention(
    q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, scale: float, bias: Tensor | None
) -> Tensor:
    if bias is not None:
        visible = bias if visible is None else torch.where(visible, bias, -math.inf)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=visible, scale=scale)


class MultiHeadAttention(nn.Module):
    """MultiHead = Concat(head_1 … head_h) W_O, head_i = Attention(Q W_Q,i, K W_K,i, V W_V,i)."""

    def __init__(
        self,
        d_model: int,
        heads: int,
        d_k: int | None = None,
        d_v: int | None = None,
        *,
        bias: bool = True,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        if d_model % heads and not (d_k and d_v):
            raise ValueError(f"{heads} heads don't divide d_model = {d_model}: give d_k and d_v.")
        d_k, d_v = d_k or d_model // heads, d_v or d_model // heads
        self.heads, self.scale = heads, scale
        # One matrix holds the projections of all heads, side by side.
        self.w_q = nn.Linear(d_model, heads * d_k, bias)
        self.w_k = nn.Linear(d_model, heads * d_k, bias)
        self.w_v = nn.Linear(d_model, heads * d_v, bias)
        self.w_o = nn.Linear(heads * d_v, d_model, bias)

    def forward(
        self,
        x: Tensor,  # (B, Q, d_model)
        memory: Tensor | None = None,  # (B, K, d_model); None for self-attention
        masks: Masks = NO_MASKS,
        *,
        bias: Tensor | None = None,
        cache: KeyValueCache | None = None,
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, Q, d_model)
        q = self._split_heads(self.w_q(trace("input", x)))
        if cache is not None and memory is not None and cache.length:
            k, v = cache.read()  # the encoder's output is the same at every step
        else:
            attended = x if memory is None else memory
            k, v = self._split_heads(self.w_k(attended)), self._split_heads(self.w_v(attended))
            if masks.positions is not None:
                q, k = self.apply_positions(q, k, masks.positions)
            if cache is not None:
                k, v = cache.append(k, v)
        q, k, v = trace("q", q), trace("k", k), trace("v", v)
        heads = scaled_dot_product_attention(
            q, k, v, masks, scale=self.scale, bias=bias, trace=trace
        )
        joined = trace("heads", heads).transpose(1, 2).flatten(2)  # (B, Q, H * d_v)
        return trace("output", self.w_o(joined))

    def apply_positions(self, q: Tensor, k: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """For a subclass, as in `examples/rotary.py`. The paper's positions are already in x."""
        return q, k

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)  # (B, H, L, d)
