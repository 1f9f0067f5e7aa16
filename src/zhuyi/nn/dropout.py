"""Dropout, with a faster source of masks for training on a CPU."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if torch.compiler.is_compiling() or (windows := _windows.get()) is None:
            return F.dropout(x, self.rate)
        noise, offsets = windows
        start = offsets.randrange(NoisePool.OFFSETS)
        return x * noise[start : start + x.numel()].view(x.shape)
