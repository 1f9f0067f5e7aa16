"""The model under study, and how each of its runs is asked for."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from zhuyi.engines.torch_engine import shortlist_of
from zhuyi.errors import require
from zhuyi.explainer.ablation import AblatedEngine
from zhuyi.explainer.parts import Parts
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.nn import Transformer
from zhuyi.nn.loading import Module, load_transformer
from zhuyi.search.engine import Forced
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.system import usable_cores
from zhuyi.translation.checking.detector import letters_of
from zhuyi.translation.translator import TextTranslator

MAX_TOKENS = 128


def shown_name(model: StoredModel) -> str:
    """A page is shared, and a path isn't."""
    return re.sub(r"^.*[/\\](?=.)", "", model.name.rstrip("/\\"))


def use_threads(threads: int | None) -> None:
    """PyTorch's own count ignores a container's CPU quota."""
    torch.set_num_threads(threads or min(torch.get_num_threads(), usable_cores()))


def load_network(model: StoredModel, module: Module | None = None) -> Transformer:
    """In float32 on the CPU. A module that the user gave is copied, and so left as it is."""
    require(
        module is not None or not model.subclass,
        f"{shown_name(model)} was trained as the class {model.subclass}, and can't be explained "
        "without it.",
    )
    if isinstance(module, Transformer):
        module = copy.deepcopy(module).float().cpu()
    return load_transformer(model, module)


def own_module(translator: TextTranslator) -> Transformer | None:
    """The module that it runs, unless that is only the plain model with its tables rounded."""
    network = getattr(translator.engine, "model", None)
    if not isinstance(network, Transformer):
        return None
    is_rounded = network.output_weight.element_size() < 4
    is_own = translator.model.subclass or type(network) is not Transformer
    return network if is_own or not is_rounded else None


@dataclass(frozen=True)
class Subject:
    stored: StoredModel
    direction: Direction
    beam: int = SearchSettings.beam
    module: Module | None = None  # the user's own
    loaded: Transformer | None = None  # the stored weights, if the caller already holds them

    @cached_property
    def network(self) -> Transformer:
        return self.loaded or load_network(self.stored, self.module)

    def engine(self, removed: Sequence[Parts]) -> AblatedEngine:
        return AblatedEngine(self.network, removed, shortlist_of(self.stored))

    def is_in_another_script(self, text: str) -> bool:
        source = self.direction.source
        return bool(source and any(map(str.isalpha, text)) and not letters_of(source).search(text))

    @property
    def token_limit(self) -> int:
        return min(MAX_TOKENS, self.stored.config.max_length)

    def source_ids(self, text: str) -> list[int]:
        require(text, "There is no text to explain.")
        return self.within_limit(self.stored.encode(text, self.direction))

    def target_ids(self, text: str) -> list[int]:
        return self.within_limit(self.stored.encode_target(text, self.direction))

    def within_limit(self, ids: list[int]) -> list[int]:
        require(
            len(ids) <= self.token_limit,
            f"That is {len(ids)} tokens, and the explainer takes {self.token_limit}. "
            "Try a shorter sentence.",
            code="too_long_to_explain",
        )
        return ids

    @property
    def forced_ids(self) -> tuple[int, ...]:
        """What each translation is made to start with, such as its language's tag."""
        return self.stored.forced_ids(self.direction)

    @property
    def search(self) -> SearchSettings:
        return SearchSettings(self.beam, no_repeat_ngram=self.stored.generation.no_repeat_ngram)

    def request(
        self, source: list[int], extra_tokens: int = SearchSettings.max_extra_tokens
    ) -> Request:
        forced, own = self.forced_ids, self.stored.generation
        length = own.summary_length + 1 if own.summary_length else len(source) + extra_tokens
        if length <= own.min_length:
            length = own.min_length + extra_tokens
        return Request(
            source,
            min(len(forced) + length, self.token_limit),
            forced,
            banned=own.banned,
            min_length=own.min_length and len(forced) + own.min_length,
            unscored=len(forced),
        )

    def scores(self, found: Forced) -> list[float]:
        """Each token's log-probability. As in the search, a forced token costs nothing."""
        forced = len(self.forced_ids)
        return [0.0] * forced + [float(each) for each in found.log_probs[forced:]]
