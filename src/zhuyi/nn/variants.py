"""Parts from after the paper, which pretrained models need. Skip this on a first reading."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import fixed_positions, relative_buckets
from zhuyi.nn.positions import Positions

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
}


def make_norm(config: ModelConfig) -> nn.Module:
    kind = nn.RMSNorm if config.norm_kind == "rms" else nn.LayerNorm
    return kind(config.d_model, config.norm_epsilon)


def make_positions(config: ModelConfig) -> Positions | None:
    if config.positions == "relative":
        return None
    positions = Positions(config.max_length, config.d_model, config.positions == "learned")
    if config.positions == "fairseq":
        positions.table = torch.from_numpy(fixed_positions(config))
    return positions


class RelativeBias(nn.Module):
    """T5's positions: each head adds a learned number to a score, by the key's distance."""

    buckets: Tensor

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(config.relative_buckets, config.heads))
        buckets = torch.from_numpy(relative_buckets(config, causal))
        self.register_buffer("buckets", buckets, persistent=False)

    def forward(self, start: int, length: int) -> Tensor:  # (1, H, Q, K)
        keys = torch.arange(start + length, device=self.table.device)
        return self.by_distance(keys - keys[start:, None]).permute(2, 0, 1)[None]

    def by_distance(self, distances: Tensor) -> Tensor:  # (...) -> (..., H)
        reach = len(self.buckets) // 2
        buckets = self.buckets[distances.clamp(-reach, reach) + reach]
        return F.embedding(buckets, self.table)
