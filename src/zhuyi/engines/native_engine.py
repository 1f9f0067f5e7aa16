"""The C++ engine in native/, behind the engine interface."""

import os
from collections.abc import Sequence

import numpy as np

from zhuyi import _native
from zhuyi.engines.packing import load_packed, native_shape
from zhuyi.errors import UserError, require
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Candidates, Forced, Ids, Sentences, select
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings

_LARGEST_FUSED_K = 256  # the fused top-k keeps a sorted list, which is slow when long


class NativeEngine:
    batch_tokens = 2400

    def __init__(self, model: StoredModel, threads: int, int8: bool = True) -> None:
        usable = _native.kernels()
        kernel = os.environ.get("ZHUYI_KERNEL") or usable[0]
        require(kernel in usable, f"ZHUYI_KERNEL is {kernel}; this processor runs {usable}.")
        shape = native_shape(model.config, int8)
        try:
            self._model: _native.Model = load_packed(
                model, int8, lambda read: _native.Model(shape, read, kernel, threads)
            )
        except UserError:
            raise
        except ValueError as error:
            raise UserError(f"The native engine can't run {model.name}: {error}.") from None
        self.description = f"native, {'int8' if int8 else 'float32'}, {kernel}, {threads} thread(s)"
        self.vocab_size, self.workers = model.config.vocab_size, threads
        tokenizer, self._heads = model.tokenizer, model.config.heads
        blank = tokenizer.blank_ids(self.vocab_size)
        self._rules = _native.BeamRules(tokenizer.eos_id, tokenizer.banned_ids, blank)

    def start(self, sources: Sentences, max_steps: int) -> "NativeDecoding":
        return NativeDecoding(_native.Decoding(self._model, sources, max_steps))

    def force(
        self, sources: Sentences, targets: Sentences, attention: bool = False
    ) -> list[Forced]:
        decoding = _native.Decoding(self._model, sources, max(map(len, targets), default=1))
        results = []
        for source, (log_probs, flat) in zip(
            sources, decoding.force(targets, attention), strict=True
        ):
            weights = np.moveaxis(flat.reshape(len(log_probs), -1, self._heads, len(source)), 0, 2)
            results.append(Forced(log_probs, weights if attention else None))
        return results

    def plain_beam_search(
        self, requests: Sequence[Request], settings: SearchSettings
    ) -> list[list[Hypothesis]]:
        """`beam_search` without prefixes or an n-gram block, looped in C++."""
        found = self._model.beam_search(
            [request.source for request in requests],
            [request.max_length for request in requests],
            settings.beam,
            settings.n_best,
            settings.length_penalty,
            self._rules,
        )
        return [[Hypothesis(*fields) for fields in best] for best in found]


class NativeDecoding:
    def __init__(self, decoding: _native.Decoding) -> None:
        self._decoding = decoding

    def step(
        self,
        parents: Ids,
        tokens: Ids,
        k: int | None,
        wanted: Ids | None = None,
        banned: Ids | None = None,
    ) -> Candidates:
        none = np.empty((len(parents), 0), np.int64)
        if k is None or k > _LARGEST_FUSED_K:
            _, log_probs, _ = self._decoding.step(parents, tokens, 0, none, none)
            return select(log_probs, k, wanted, banned)
        wanted, banned = (none if ids is None else ids for ids in (wanted, banned))
        return Candidates(*self._decoding.step(parents, tokens, k, wanted, banned))
