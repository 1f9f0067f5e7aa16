"""Sections 3.1 and 3.4: the two stacks, the embeddings and the output map."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zhuyi.models.config import ModelConfig
from zhuyi.nn.cache import DecoderCache
from zhuyi.nn.layers import DecoderLayer, EncoderLayer, make_norm
from zhuyi.nn.masks import Masks, real_tokens
from zhuyi.nn.positions import Positions
from zhuyi.nn.trace import NO_TRACE, Trace
from zhuyi.nn.variants import RelativeBias


class Stack(nn.Module):
    """What the encoder and the decoder have in common: positions, then layers."""

    def __init__(self, config: ModelConfig, layers: list[nn.Module], causal: bool) -> None:
        super().__init__()
        self.scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        self.positions = None if config.positions == "relative" else Positions(config)
        self.relative_bias = RelativeBias(config, causal) if self.positions is None else None
        self.embedding_norm = make_norm(config) if config.embedding_norm else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(layers)
        self.final_norm = make_norm(config) if config.norm == "pre" else nn.Identity()

    def embed(self, embeddings: Tensor, masks: Masks, trace: Trace) -> tuple[Tensor, Tensor | None]:
        """The first layer's input, and the bias on self-attention if positions are relative."""
        if masks.queries is not None:
            embeddings = embeddings * masks.queries[..., None]  # padding is a zero vector
        x = trace("embeddings", embeddings * self.scale)  # (B, L, d_model)
        if self.positions is not None:
            x = x + trace("positions", self.positions(masks.positions))
        bias = None if self.relative_bias is None else self.relative_bias(masks)
        return self.dropout(trace("input", self.embedding_norm(x))), bias


def _one_sentence_a_row(ids: Tensor, lengths: Tensor | None, causal: bool = False) -> Masks:
    real = real_tokens(lengths, ids.size(1))
    return Masks(real, real, causal, positions=torch.arange(ids.size(1), device=ids.device))


class Transformer(nn.Module):
    """The encoder-decoder. Sentences are padded on the right; lengths of None mean no padding.

    Masks and positions follow from the lengths, or from the cache. A caller that lays its tokens
    out in another way, such as several sentences to a row, gives its own `masks`.
    """

    # A subclass sets this if its tokens meet only in attention, under the masks that it is given.
    # Training on a GPU may then pack several pairs into a row.
    packable = False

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
        self,
        source: Tensor,
        lengths: Tensor | None = None,
        *,
        masks: Masks | None = None,
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, S, d_model)
        trace = trace.inside("encoder")
        masks = masks or _one_sentence_a_row(source, lengths)
        embeddings = (self.source_embedding or self.embedding)(source)
        x, bias = self.encoder.embed(embeddings, masks, trace)
        for index, layer in enumerate(self.encoder.layers):
            x = layer(x, masks, bias=bias, trace=trace.inside(str(index)))
        return trace("output", self.encoder.final_norm(x))

    def decode(
        self,
        previous: Tensor,  # (B, T): the token before each position; the id at position 0 is unused
        memory: Tensor,  # (B, S, d_model)
        source_lengths: Tensor | None = None,
        target_lengths: Tensor | None = None,
        *,
        masks: Masks | None = None,
        memory_masks: Masks | None = None,
        cache: DecoderCache | None = None,  # with one, `previous` holds only the new positions
        trace: Trace = NO_TRACE,
    ) -> Tensor:  # (B, T, d_model)
        trace = trace.inside("decoder")
        if masks is None and cache is not None:
            masks = cache.masks(previous)
        masks = masks or _one_sentence_a_row(previous, target_lengths, causal=True)
        if memory_masks is None:
            memory_masks = Masks(real_tokens(source_lengths, memory.size(1)), masks.queries)
        assert masks.positions is not None
        start = 0 if self.config.start_id is None else self.embedding.weight[self.config.start_id]
        embeddings = torch.where(masks.positions[..., None] == 0, start, self.embedding(previous))
        x, bias = self.decoder.embed(embeddings, masks, trace)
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
