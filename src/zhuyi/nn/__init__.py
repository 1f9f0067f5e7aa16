"""The Transformer of "Attention Is All You Need", as plain PyTorch parts.

Read in the paper's order: attention, masks, positions, layers, model.
Axis names in shape comments: B batch, H heads, S source length, T target length,
Q queries, K keys, V vocabulary.
"""

from zhuyi.models.config import ModelConfig
from zhuyi.nn.attention import MultiHeadAttention, scaled_dot_product_attention
from zhuyi.nn.cache import DecoderCache
from zhuyi.nn.layers import DecoderLayer, EncoderLayer, FeedForward
from zhuyi.nn.loading import load
from zhuyi.nn.masks import Masks
from zhuyi.nn.model import Transformer
from zhuyi.nn.positions import position_rotation, sinusoidal_positions
from zhuyi.nn.ssru import SSRU
from zhuyi.nn.trace import Trace

__all__ = [
    "SSRU",
    "DecoderCache",
    "DecoderLayer",
    "EncoderLayer",
    "FeedForward",
    "Masks",
    "ModelConfig",
    "MultiHeadAttention",
    "Trace",
    "Transformer",
    "load",
    "position_rotation",
    "scaled_dot_product_attention",
    "sinusoidal_positions",
]
