"""The model under study, and how each of its runs is asked for."""

import re
from dataclasses import dataclass
from functools import cached_property

from zhuyi.errors import require
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings

MAX_TOKENS = 128


def shown_name(model: StoredModel) -> str:
    """A page is shared, and a path isn't."""
    return re.sub(r"^.*[/\\](?=.)", "", model.name.rstrip("/\\"))


def load_plain_network(model: StoredModel) -> Transformer:
    subclass = model.weights_file and model.weights_file.notes.get("subclass")
    require(
        not subclass,
        f"{shown_name(model)} was trained as the class {subclass}, and the explainer shows only "
        "the plain Transformer, which would give other results.",
    )
    return load_transformer(model)


@dataclass(frozen=True)
class Subject:
    stored: StoredModel
    direction: Direction
    beam: int = SearchSettings.beam
    loaded: Transformer | None = None  # the stored weights, if the caller already holds them

    @cached_property
    def network(self) -> Transformer:
        return self.loaded or load_plain_network(self.stored)

    @property
    def token_limit(self) -> int:
        return min(MAX_TOKENS, self.stored.config.max_length)

    def source_ids(self, text: str) -> list[int]:
        require(text, "There is no text to explain.")
        return self.within_limit(self.stored.encode(text, self.direction))

    def target_ids(self, text: str) -> list[int]:
        tokenizer = self.stored.tokenizer
        ids = tokenizer.encode_target(text)
        return self.within_limit([*ids, tokenizer.eos_id])

    def within_limit(self, ids: list[int]) -> list[int]:
        require(
            len(ids) <= self.token_limit,
            f"That is {len(ids)} tokens, and the explainer takes {self.token_limit}. "
            "Try a shorter sentence.",
        )
        return ids

    def request(
        self, source: list[int], extra_tokens: int = SearchSettings.max_extra_tokens
    ) -> Request:
        return Request(source, min(len(source) + extra_tokens, self.token_limit))
