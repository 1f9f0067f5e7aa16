"""Section 3.5: positional encoding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import fixed_positions


def _frequencies(d_model: int) -> Tensor:
    if d_model % 2:
        raise ValueError(f"Sinusoidal positions need an even d_model, not {d_model}.")
    return torch.pow(10000.0, -torch.arange(0, d_model, 2, dtype=torch.float64) / d_model)


def sinusoidal_positions(length: int, d_model: int) -> Tensor:  # (length, d_model)
    """PE[pos, 2i] = sin(pos / 10000^(2i / d_model)); PE[pos, 2i + 1] is the cosine."""
    angles = torch.arange(length, dtype=torch.float64)[:, None] * _frequencies(d_model)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1).float()


def position_rotation(k: int, d_model: int) -> Tensor:  # (d_model, d_model)
    """R(k), for which PE[pos + k] = R(k) PE[pos] at every pos."""
    angles = k * _frequencies(d_model)
    cos, sin = angles.cos(), angles.sin()
    blocks = torch.stack([cos, sin, -sin, cos], dim=-1).view(-1, 2, 2)
    rotation: Tensor = torch.block_diag(*blocks)  # type: ignore[no-untyped-call]
    return rotation.float()


class Positions(nn.Module):
    """A table with one vector a position: the paper's sinusoids, or learned."""

    table: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        shape = config.max_length, config.d_model
        if config.positions == "learned":
            self.table = nn.Parameter(torch.randn(shape) / 2)
        elif config.positions == "sinusoidal":
            self.register_buffer("table", sinusoidal_positions(*shape), persistent=False)
        else:  # nearly the same waves, in Marian's or fairseq's order
            table = torch.from_numpy(fixed_positions(config))
            self.register_buffer("table", table, persistent=False)

    def forward(self, positions: Tensor) -> Tensor:  # (...) -> (..., d_model)
        try:
            return F.embedding(positions, self.table)
        except IndexError:
            raise ValueError(f"The tokens exceed max_length = {len(self.table)}.") from None
