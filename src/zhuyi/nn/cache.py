"""Keys and values kept between decoding steps, so that each is computed once."""

import torch
from torch import Tensor

from zhuyi.nn.masks import Masks


class KeyValueCache:
    """One attention block's keys and values, written by position. Or an SSRU's states."""

    def __init__(self, capacity: int = 0) -> None:
        self.capacity = capacity
        self.length = 0
        self._buffers: list[Tensor] = []  # keys and values, each (B, H, capacity, d)

    def append(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Store new positions, and return all so far."""
        self.write(k, v)
        k, v = self.read()
        return k, v

    def write(self, *tensors: Tensor) -> None:  # each (B, H, new positions, d)
        end = self.length + tensors[0].size(2)
        if not self._buffers:
            self.capacity = max(self.capacity, end)
            self._buffers = [t.new_empty(*t.shape[:2], self.capacity, t.size(3)) for t in tensors]
        if end > self.capacity:
            raise ValueError(f"The cache was made for {self.capacity} positions.")
        for buffer, new in zip(self._buffers, tensors, strict=True):
            buffer[:, :, self.length : end] = new
        self.length = end

    def read(self) -> list[Tensor]:
        return [buffer[:, :, : self.length] for buffer in self._buffers]

    def latest(self) -> Tensor:  # (B, H, d)
        """The state that an SSRU wrote last, which is all that it needs of the past."""
        return self._buffers[0][:, :, self.length - 1]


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
