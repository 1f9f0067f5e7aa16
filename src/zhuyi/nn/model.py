"""Sections 3.1 and 3.4: the two stacks, the embeddings and the output map."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.nn.cache import DecoderCache
from zhuyi.nn.dropout import Dropout
from zhuyi.nn.layers import DecoderLayer, EncoderLayer
from zhuyi.nn.masks import Masks, real_tokens
from zhuyi.nn.trace import NO_TRACE, Trace
from zhuyi.nn.variants import RelativeBias, make_norm, make_positions


class Stack(nn.Module):
    """What the encoder and the decoder have in common: positions, then layers."""

    def __init__(self, config: ModelConfig, layers: list[nn.Module], causal: bool) -> None:
        super().__init__()
        self.scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        self.positions = make_positions(config)
        self.relative_bias = RelativeBias(config, causal) if self.positions is None else None
        self.embedding_norm = make_norm(config) if config.embedding_norm else nn.Identity()
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(layers)
        self.final_norm = make_norm(config) if config.norm == "pre" else nn.Identity()

    def embed(
        self, embeddings: Tensor, real: Tensor | None, start: int, trace: Trace
    ) -> tuple[Tensor, Tensor | None]:
        """The first layer's input, and the bias on self-attention if positions are relative."""
        length = embeddings.size(1)
        if real is not None:
            embeddings = embeddings * real[..., None]  # padding is a zero vector
        x = trace("embeddings", embeddings * self.scale)  # (B, L, d_model)
        if self.positions is not None:
            x = x + trace("positions", self.positions(start, length))
        bias = None if self.relative_bias is None else self.relative_bias(start, length)
        return self.dropout(trace("input", self.embedding_norm(x))), bias


class Transformer(nn.Module):
    """The encoder-decoder. Sentences are padded on the right; lengths of None mean no padding."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        # The paper has one matrix for the source, the target and the output map.
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.source_embedding = (
            nn.Embedding(config.source_vocab_size, config.d_model)
            if config.source_vocab_size
            else None
        )
        self.output = None if config.tie_output else nn.Embedding(config.vocab_size, config.d_model)
        self.output_bias = (
            nn.Parameter(torch.zeros(config.vocab_size)) if config.output_bias else None
        )
        self.encoder = Stack(
            config, [EncoderLayer(config) for _ in range(config.encoder_layers)], causal=False
        )
        self.decoder = Stack(
            config, [DecoderLayer(config) for _ in range(config.decoder_layers)], causal=True
        )
        for module in self.modules():
            if isinstance(module, nn.Embedding):  # unit variance, once scaled by sqrt(d_model)
                nn.init.normal_(module.weight, std=config.d_model**-0.5)
            elif isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=0.5**0.5)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(
        self,
        source: Tensor,  # (B, S) token ids
        target: Tensor,  # (B, T) token ids
        source_lengths: Tensor | None = None,  # (B,)
        target_lengths: Tensor | None = None,
        *,
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, T, V)
        """Logits for each token of `target`, given the source and the target tokens before it."""
        memory = self.encode(source, source_lengths, trace=trace)
        previous = target.roll(1, dims=1)  # "shifted right"
        states = self.decode(previous, memory, source_lengths, target_lengths, trace=trace)
        return trace("logits", self.logits(states))

    def encode(
        self, source: Tensor, lengths: Tensor | None = None, *, trace: Trace = NO_TRACE
    ) -> Tensor:  # (B, S, d_model)
        trace = trace.inside("encoder")
        real = real_tokens(lengths, source.size(1))
        embeddings = (self.source_embedding or self.embedding)(source)
        x, bias = self.encoder.embed(embeddings, real, 0, trace)
        for index, layer in enumerate(self.encoder.layers):
            x = layer(x, Masks(real, real), bias=bias, trace=trace.inside(str(index)))
        return trace("output", self.encoder.final_norm(x))

    def decode(
        self,
        previous: Tensor,  # (B, T): the token before each position; the id at position 0 is unused
        memory: Tensor,  # (B, S, d_model)
        source_lengths: Tensor | None = None,
        target_lengths: Tensor | None = None,
        *,
        cache: DecoderCache | None = None,  # with one, `previous` holds only the new positions
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, T, d_model)
        trace = trace.inside("decoder")
        start = cache.length if cache else 0
        real = real_tokens(target_lengths, previous.size(1))
        masks = Masks(real, real, causal=True)
        memory_masks = Masks(keys=real_tokens(source_lengths, memory.size(1)), queries=real)
        embeddings = self.embedding(previous)
        if start == 0:
            start_id = self.config.start_id
            embeddings[:, 0] = 0 if start_id is None else self.embedding.weight[start_id]
        x, bias = self.decoder.embed(embeddings, real, start, trace)
        for index, layer in enumerate(self.decoder.layers):
            x = layer(
                x,
                memory,
                masks,
                memory_masks,
                bias=bias,
                cache=cache and cache.target[index],
                memory_cache=cache and cache.memory[index],
                trace=trace.inside(str(index)),
            )
        x = self.decoder.final_norm(x)
        return trace("output", x * self.config.d_model**-0.5 if self.config.scale_output else x)

    @property
    def output_weight(self) -> Tensor:  # (V, d_model)
        return (self.output or self.embedding).weight

    def logits(self, states: Tensor) -> Tensor:  # (..., d_model) -> (..., V)
        return F.linear(states, self.output_weight, self.output_bias)
