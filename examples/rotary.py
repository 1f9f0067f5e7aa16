"""Rotary positions (Su et al., 2021) in place of the paper's sinusoids, as a subclass.

Nothing is added to the embeddings. Instead, self-attention turns each query and key by an angle
that grows with its position, so a score depends only on how far apart the two tokens are.

    zhuyi train --module examples.rotary:Rotary --corpus pairs.tsv --out rotary --minutes 5
    zhuyi translate --module examples.rotary:Rotary --model rotary "你好"
"""

import torch
from torch import Tensor

from zhuyi import nn


class RotaryAttention(nn.MultiHeadAttention):
    def apply_positions(self, q: Tensor, k: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        half = q.size(-1) // 2  # dimensions i and half + i make a plane
        frequencies = 10000 ** (-torch.arange(half, device=q.device) / half)
        angles = positions[..., None, :, None] * frequencies  # (B, 1, L, half): alike in all heads
        cos, sin = angles.cos(), angles.sin()

        def rotate(x: Tensor) -> Tensor:  # (B, H, L, d_k)
            a, b = x.chunk(2, dim=-1)
            return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1).to(x.dtype)

        return rotate(q), rotate(k)


class Rotary(nn.Transformer):
    packable = True  # tokens still meet only in attention, so a row may hold several pairs

    def __init__(self, config: nn.ModelConfig) -> None:
        super().__init__(config)
        for stack in (self.encoder, self.decoder):
            stack.positions = None
            for layer in stack.layers:
                layer.self_attention = RotaryAttention(
                    config.d_model, config.heads, config.d_k, config.d_v, bias=config.biases
                )
