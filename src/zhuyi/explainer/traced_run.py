"""The tensors and tokens of one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from zhuyi.explainer.experiments import Trial
from zhuyi.explainer.parts import ATTENTION_KINDS, Part, Parts, all_parts, depth_of
from zhuyi.explainer.subject import Subject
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
    log_probs: list[float]  # of each target token
    added: bool  # an example of another length, there to make padding visible
    given: bool  # the translation is not the model's own
    tree: list[list[dict[str, Any]]] | None  # the search, step by step, if it led to this target


@dataclass(frozen=True)
class TracedRun:
    """`run["decoder.0.cross_attention.weights"]` is an array; axis 0 is the sentence."""

    subject: Subject
    sentences: list[Sentence]
    arrays: dict[str, Array]
    without: Parts
    layers: tuple[int, ...]  # those that the page shows, counted from 1; none means all
    heads: tuple[int, ...]

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    @property
    def config(self) -> ModelConfig:
        return self.subject.stored.config

    @property
    def trials(self) -> list[Trial]:
        """The run itself, for each sentence that was asked for."""
        asked = [sentence for sentence in self.sentences if not sentence.added]
        return [Trial(each.source_ids, each.target_ids, self.without) for each in asked]

    def shown_layers(self, stack: str) -> list[int]:
        """Counted from 0, as the arrays' names are."""
        depth = depth_of(self.config, stack)
        return sorted({min(layer, depth) - 1 for layer in self.layers}) or list(range(depth))

    @property
    def shown_heads(self) -> list[int]:
        return [head - 1 for head in self.heads] or list(range(self.config.heads))

    @property
    def shown_parts(self) -> list[Part]:
        """Those that the page offers to take away."""

        def is_shown(part: Part) -> bool:
            if not part.layer:
                return True
            has_layer = part.layer - 1 in self.shown_layers(ATTENTION_KINDS[part.kind][0])
            return has_layer and (not part.head or part.head - 1 in self.shown_heads)

        return [p for p in all_parts(self.config) if is_shown(p) and p not in self.without]


def label(pieces: Sequence[str], id_: int) -> str:
    return pieces[id_] if id_ < len(pieces) else f"<row {id_}>"
