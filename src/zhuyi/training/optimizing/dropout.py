"""A run's dropout rate, and a faster source of masks for a CPU."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from zhuyi.nn.layers import Residual
from zhuyi.nn.model import Stack


class NoisePool:
    """One long dropout mask, drawn once. A mask is then a window on it, at a random offset.

    Drawing a fresh mask on a CPU costs more than the matrix product that it follows.
    """

    OFFSETS = 2**19

    def __init__(self, rate: float, largest_mask: int, seed: int) -> None:
        generator = torch.Generator().manual_seed(seed)
        keep = torch.rand(largest_mask + self.OFFSETS, generator=generator) >= rate
        self._noise = keep / (1 - rate)

    @contextmanager
    def in_use(self, seed: str) -> Iterator[None]:
        """Serve this thread's dropout. The masks depend on `seed` alone."""
        token = _windows.set((self._noise, random.Random(seed)))
        try:
            yield
        finally:
            _windows.reset(token)


_windows: ContextVar[tuple[Tensor, random.Random] | None] = ContextVar("windows", default=None)


class PooledDropout(nn.Dropout):
    """It takes its masks from the `NoisePool` in use, if there is one."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or (windows := _windows.get()) is None:
            return super().forward(x) if self.training and self.p else x
        noise, offsets = windows
        start = offsets.randrange(NoisePool.OFFSETS)
        return x * noise[start : start + x.numel()].view(x.shape)


def set_dropout(model: nn.Module, rate: float, pooled: bool) -> None:
    """In the paper's places. Any dropout that a subclass has added keeps its own rate."""
    for part in model.modules():
        if isinstance(part, Residual | Stack) and isinstance(part.dropout, nn.Dropout):
            part.dropout = (PooledDropout if pooled else nn.Dropout)(rate).train(part.training)
