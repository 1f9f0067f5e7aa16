"""Keys and values kept between decoding steps, so that each is computed once."""

import torch
from torch import Tensor

from zhuyi.nn.masks import Masks


class KeyValueCache:
    """One attention block's keys and values, written by position."""

    def __init__(self, capacity: int = 0) -> None:
        self.capacity = capacity
        self.length = 0
        self._buffers: list[Tensor] = []  # keys and values, each (B, H, capacity, d)

    def append(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Store new positions, and return all so far."""
        end = self.length + k.size(2)
        if not self._buffers:
            self.capacity = max(self.capacity, end)
            self._buffers = [t.new_empty(*t.shape[:2], self.capacity, t.size(3)) for t in (k, v)]
        if end > self.capacity:
            raise ValueError(f"The cache was made for {self.capacity} positions.")
        for buffer, new in zip(self._buffers, (k, v), strict=True):
            buffer[:, :, self.length : end] = new
        self.length = end
        return self.read()

    def read(self) -> tuple[Tensor, Tensor]:
        k, v = (buffer[:, :, : self.length] for buffer in self._buffers)
        return k, v


class DecoderCache:
    """The caches of a whole decoder, for up to `capacity` target positions."""

    def __init__(self, layers: int, capacity: int) -> None:
        self.target = [KeyValueCache(capacity) for _ in range(layers)]
        self.memory = [KeyValueCache() for _ in range(layers)]

    @property
    def length(self) -> int:
        return self.target[0].length

    def masks(self, previous: Tensor) -> Masks:
        """The new tokens, (B, T), stand after those that are cached."""
        positions = torch.arange(self.length + previous.size(1), device=previous.device)
        return Masks(causal=True, positions=positions[self.length :], key_positions=positions)
