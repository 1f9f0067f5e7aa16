"""The parts of a model that can be taken away, and their names."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from zhuyi.errors import UserError
from zhuyi.models.config import ModelConfig

# Each kind of attention, by its stack and its name inside a layer.
ATTENTION_KINDS = {
    "encoder": ("encoder", "self_attention"),
    "decoder": ("decoder", "self_attention"),
    "cross": ("decoder", "cross_attention"),
}


class Part(NamedTuple):
    """Something of the whole model, a layer of a stack, or a head of one kind of attention."""

    kind: str
    layer: int = 0  # counted from 1, as on the page; 0 for a part of the whole model
    head: int = 0  # likewise; 0 for a whole layer

    def __str__(self) -> str:
        layer = f"-layer-{self.layer}" if self.layer else ""
        return self.kind + layer + (f"-head-{self.head}" if self.head else "")


Parts = frozenset[Part]
POSITIONS, SCALING, CAUSAL_MASK = Part("positions"), Part("scaling"), Part("causal-mask")
SOURCE_POSITIONS = Part("source-positions")


def depth_of(config: ModelConfig, stack: str) -> int:
    return config.encoder_layers if stack == "encoder" else config.decoder_layers


def attention_kinds(config: ModelConfig) -> list[str]:
    """A decoder with an SSRU has no self-attention."""
    return [kind for kind in ATTENTION_KINDS if not (config.ssru and kind == "decoder")]


def all_parts(config: ModelConfig) -> list[Part]:
    parts = [POSITIONS, SOURCE_POSITIONS, *([SCALING] if config.scale_scores else [])]
    parts += [] if config.ssru else [CAUSAL_MASK]
    for kind, (stack, _) in ATTENTION_KINDS.items():
        heads = range(1, config.heads + 1) if kind in attention_kinds(config) else ()
        for layer in range(1, depth_of(config, stack) + 1):
            parts += [Part(kind, layer)] if kind == stack else []
            parts += [Part(kind, layer, head) for head in heads]
    return parts


def read_parts(names: Iterable[str], config: ModelConfig) -> Parts:
    known = {str(part): part for part in all_parts(config)}
    parts = set()
    for name in names:
        if name == str(SCALING) and not config.scale_scores:
            raise UserError("This model doesn't scale its scores, so it has no scaling to lose.")
        if name not in known:
            [nearest] = difflib.get_close_matches(name[:80], known, n=1, cutoff=0)
            raise UserError(
                f"This model has no part {name[:80]!r}; the nearest is '{nearest}'. It has "
                f"{config.encoder_layers} encoder layers, {config.decoder_layers} decoder layers "
                f"and {config.heads} heads, all counted from 1."
            )
        parts.add(known[name])
    return frozenset(parts)


def names_of(parts: Parts) -> list[str]:
    return [str(part) for part in sorted(parts)]
