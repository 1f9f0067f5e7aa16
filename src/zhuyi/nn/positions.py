"""Section 3.5: positional encoding."""

import torch
from torch import Tensor, nn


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
    """A table with one vector a position: the fixed sinusoids, or learned."""

    table: Tensor

    def __init__(self, max_length: int, d_model: int, learned: bool = False) -> None:
        super().__init__()
        if learned:
            self.table = nn.Parameter(torch.randn(max_length, d_model) / 2)
        else:
            table = sinusoidal_positions(max_length, d_model)
            self.register_buffer("table", table, persistent=False)

    def forward(self, start: int, length: int) -> Tensor:  # (length, d_model)
        if start + length > len(self.table):
            raise ValueError(f"{start + length} tokens exceed max_length = {len(self.table)}.")
        return self.table[start : start + length]
