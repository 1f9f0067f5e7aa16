"""The C++ engine in native/, behind the engine interface."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from zhuyi import _native
from zhuyi.engines import sparsity
from zhuyi.engines.native_cache import Fill, NativeCache
from zhuyi.engines.native_weights import WeightConverter, native_shape
from zhuyi.engines.progress import progress_if_slow
from zhuyi.errors import UserError, require
from zhuyi.models.stored import StoredModel
from zhuyi.search.constrained import constrained_beam, ends_a_word
from zhuyi.search.engine import Candidates, Forced, Ids, Sentences, select
from zhuyi.search.generation import Generation
from zhuyi.search.rules import Hypothesis, Kind, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.search.stepping import SteppedGeneration
from zhuyi.tokenizing.tokenizer import Tokenizer


class NativeEngine:
    batch_tokens = 2400

    def __init__(self, model: StoredModel, threads: int, int8: bool = True) -> None:
        usable = _native.kernels()
        kernel = os.environ.get("ZHUYI_KERNEL") or usable[0]
        require(kernel in usable, f"ZHUYI_KERNEL is {kernel}; this processor runs {usable}.")
        self.vocab_size, self.workers = model.config.vocab_size, threads
        self._tokenizer = model.tokenizer
        self._heads, self._blank = model.config.heads, model.tokenizer.blank_ids(self.vocab_size)

        def build(fill: Fill) -> _native.Model:
            return _native.Model(native_shape(model.config, int8), fill, kernel, threads)

        cache = NativeCache(model, kernel) if int8 else None
        try:
            with progress_if_slow(f"Converting {model.name} for the native engine") as progress:
                convert = partial(WeightConverter, model, int8, kernel, progress)
                self._model = cache.load("weights", build, convert) if cache else build(convert())
        except UserError:
            raise
        except ValueError as error:
            raise UserError(f"The native engine can't run {model.name}: {error}.") from None
        sparse_layers = sparsity.sparse_layers(self, self._model, model, cache) if cache else []
        for layer in sparse_layers:
            self._model.make_sparse(layer)
        if shortlist := model.shortlist:
            lists = shortlist.offsets, shortlist.ids, min(shortlist.first, self.vocab_size)
            self._model.use_shortlist(*lists, shortlist.copies_source, model.tokenizer.eos_id)
        self.description = f"native, {'int8' if int8 else 'float32'}, {kernel}, {threads} thread(s)"
        if sparse_layers:
            self.description += f", {len(sparse_layers)} sparse layer(s)"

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

    @contextmanager
    def generation(
        self, tokenizer: Tokenizer, settings: SearchSettings, kind: Kind = "plain"
    ) -> Iterator[Generation]:
        if kind in ("scores", "attention") or (settings.sampling and kind != "phrases"):
            yield SteppedGeneration(self, tokenizer, settings, self.batch_tokens)
            return
        beam, continuing = settings.beam, b""
        if kind == "phrases":
            beam, continuing = constrained_beam(settings), self._continues_a_word
        search = beam, settings.n_best, settings.length_penalty
        rules = min(settings.no_repeat_ngram, 2**16), tokenizer.eos_id, tokenizer.banned_ids
        native_settings = _native.SearchSettings(*search, *rules, self._blank, continuing)
        generation = NativeGeneration(_native.Generation(self._model, native_settings), tokenizer)
        try:
            yield generation
        finally:
            del generation.native  # its memory goes back to the model at once

    @cached_property
    def _continues_a_word(self) -> bytes:
        return bytes(map(self._tokenizer.continues_a_word, range(self.vocab_size)))


class NativeGeneration:
    def __init__(self, native: _native.Generation, tokenizer: Tokenizer) -> None:
        self.native, self.capacity, self._tokenizer = native, native.capacity(), tokenizer

    def add(self, request: Request) -> int:
        lengths = min(request.min_length, request.max_length), request.max_length
        tokens = request.source, request.prefix, request.banned
        phrases = [_native.Phrase(*p[:3], ends_a_word(p, self._tokenizer)) for p in request.phrases]
        native = _native.Request(*tokens, *lengths, request.unscored, phrases, request.coverage)
        return self.native.add(native)

    def step(self) -> dict[int, list[Hypothesis]]:
        ended = self.native.step().items()
        return {number: [Hypothesis(*fields) for fields in best] for number, best in ended}

    def abort(self, number: int) -> None:
        self.native.abort(number)


class NativeDecoding:
    def __init__(self, decoding: _native.Decoding) -> None:
        self._decoding = decoding

    def step(
        self, parents: Ids, tokens: Ids, k: int | None, wanted: Ids, banned: Ids
    ) -> Candidates:
        found = Candidates(*self._decoding.step(parents, tokens, k or 0, wanted, banned))
        if k is None:
            return select(found.log_probs, k, wanted, banned)._replace(wanted=found.wanted)
        return found
