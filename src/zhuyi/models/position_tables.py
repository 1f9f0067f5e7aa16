"""Position tables in NumPy, for the code that runs without PyTorch."""

import numpy as np
from numpy.typing import NDArray

from zhuyi.models.config import ModelConfig


def sinusoids(length: int, d_model: int) -> NDArray[np.float32]:  # (length, d_model)
    angles = np.arange(length)[:, None] * 10000.0 ** (-np.arange(0, d_model, 2) / d_model)
    table = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return table.reshape(length, d_model).astype(np.float32)


def split_sinusoids(length: int, d_model: int, first: int) -> NDArray[np.float32]:
    """All sines, then all cosines, whose slowest is exactly 1/10000. It counts from `first`."""
    frequencies = 10000.0 ** -np.linspace(0, 1, d_model // 2)
    angles = np.arange(first, first + length)[:, None] * frequencies
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


def fixed_positions(config: ModelConfig) -> NDArray[np.float32]:  # (max_length, d_model)
    """The table of a model whose positions are neither learned nor relative."""
    if config.positions == "sinusoidal":
        return sinusoids(config.max_length, config.d_model)
    first = {"marian": 0, "fairseq": 2}[config.positions]
    return split_sinusoids(config.max_length, config.d_model, first)


def relative_buckets(config: ModelConfig, causal: bool) -> NDArray[np.int64]:
    """T5's bucket for each key-minus-query distance, from -max_length to max_length.

    Near distances get a bucket each; far ones share buckets that widen logarithmically.
    """
    distances = np.arange(-config.max_length, config.max_length + 1)
    per_side = config.relative_buckets if causal else config.relative_buckets // 2
    gaps = np.maximum(-distances, 0) if causal else np.abs(distances)
    exact = per_side // 2
    spread = np.log(np.maximum(gaps, exact) / exact) / np.log(config.relative_max_distance / exact)
    far = exact + (spread * (per_side - exact) + 1e-9).astype(np.int64)  # 1e-9: exact edges
    buckets = np.where(gaps < exact, gaps, np.minimum(far, per_side - 1))
    return buckets if causal else buckets + per_side * (distances > 0)
