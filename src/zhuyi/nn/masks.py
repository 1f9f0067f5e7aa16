"""The three masks of attention, and the positions of the tokens that they apply to."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Masks:
    """Which queries may look at which keys. True marks a real token, False padding."""

    keys: Tensor | None = None  # (B, K): nobody looks at padding
    queries: Tensor | None = None  # (B, Q): padding looks at nobody
    causal: bool = False  # nobody looks ahead
    # For self-attention: each token's place in its sentence. Without B, all rows are alike.
    positions: Tensor | None = None  # (Q,) or (B, Q)
    key_positions: Tensor | None = None  # (K,), if a cache holds more keys than there are queries

    @classmethod
    def from_lengths(cls, lengths: Tensor, size: int, causal: bool = False) -> "Masks":
        """Self-attention masks for sentences of `lengths` tokens, each padded to `size`."""
        real = real_tokens(lengths, size)
        return cls(real, real, causal, torch.arange(size, device=lengths.device))

    def visible(self, q: Tensor, k: Tensor) -> Tensor | None:
        """Key padding and the causal mask in one, to broadcast over (B, ..., Q, K)."""
        visible = None
        if self.keys is not None:
            visible = self.keys.view(len(self.keys), *[1] * (q.dim() - 2), -1)
        queries, keys = q.size(-2), k.size(-2)
        if self.causal and queries > 1:
            # With a cache there are more keys than queries: the queries are the last positions.
            past = torch.ones(queries, keys, dtype=torch.bool, device=q.device).tril(keys - queries)
            visible = past if visible is None else visible & past
        return visible

    def zero_padded_queries(self, rows: Tensor) -> Tensor:  # (B, ..., Q, any)
        if self.queries is None:
            return rows
        return rows * self.queries.view(len(self.queries), *[1] * (rows.dim() - 3), -1, 1)


NO_MASKS = Masks()


def real_tokens(lengths: Tensor | None, size: int) -> Tensor | None:
    """(B, size), from lengths and never from values: once positions are added, padding isn't 0."""
    if lengths is None:
        return None
    return torch.arange(size, device=lengths.device) < lengths[:, None]
