"""The tensors and tokens of one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from zhuyi.models.config import ModelConfig
from zhuyi.models.tensors import Array


@dataclass(frozen=True)
class Sentence:
    source: str
    translation: str
    source_ids: list[int]  # both with the end token
    target_ids: list[int]
    source_tokens: list[str]
    target_tokens: list[str]
    added: bool  # a longer example, there to make padding visible
    tree: list[list[dict[str, Any]]] | None  # the search, step by step; None for a given target


@dataclass(frozen=True)
class TracedRun:
    """`run["decoder.0.cross_attention.weights"]` is an array; axis 0 is the sentence."""

    model: str
    config: ModelConfig
    sentences: list[Sentence]
    arrays: dict[str, Array]
    target_pieces: Sequence[str]
    layers: tuple[int, ...] = ()  # those that the page shows, counted from 1; none means all
    heads: tuple[int, ...] = ()

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]


def label(pieces: Sequence[str], id_: int) -> str:
    return pieces[id_] if id_ < len(pieces) else f"<row {id_}>"
