"""Parts from after the paper, which pretrained models need. Skip this on a first reading."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import relative_buckets
from zhuyi.nn.masks import Masks

LATER_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
}


class RelativeBias(nn.Module):
    """T5's positions: each head adds a learned number to a score, by the key's distance."""

    buckets: Tensor

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(config.relative_buckets, config.heads))
        buckets = torch.from_numpy(relative_buckets(config, causal))
        self.register_buffer("buckets", buckets, persistent=False)

    def forward(self, masks: Masks) -> Tensor:  # (B or 1, H, Q, K)
        assert masks.positions is not None
        keys = masks.positions if masks.key_positions is None else masks.key_positions
        queries = masks.positions.view(-1, masks.positions.size(-1), 1)  # (B or 1, Q, 1)
        distances = keys[..., None, :] - queries
        reach = len(self.buckets) // 2
        buckets = self.buckets[distances.clamp(-reach, reach) + reach]  # (B or 1, Q, K)
        return F.embedding(buckets, self.table).permute(0, 3, 1, 2)
