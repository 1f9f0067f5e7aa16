"""Two ways to do less arithmetic in int8, each used where the model's own samples say that it pays.

A feed-forward layer whose hidden units are mostly zero visits only the others. The output layer
is screened: a low-rank stand-in says which logits are worth computing.
"""

from collections.abc import Callable

import numpy as np

from zhuyi import _native
from zhuyi.engines import screening
from zhuyi.engines.native_cache import Fill, NativeCache
from zhuyi.engines.packing import copy_into
from zhuyi.engines.progress import progress_if_slow
from zhuyi.models.directions import narrow
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Engine, Floats
from zhuyi.search.rules import Request
from zhuyi.search.sampling import sample
from zhuyi.search.settings import SearchSettings

_MAX_DENSITY = 0.1  # above this share of nonzero units, the dense product is as fast
_LEAST_SPARSE_WIDTH = 512
_SENTENCES_FOR_DENSITY, _SENTENCES_FOR_SCREEN = 16, 192
_MAX_SCREENED_DIRECTIONS = 12  # with more, a language could fare badly and go unnoticed
_SENTENCES_AT_ONCE = 32
_SAMPLE_TOKENS = 32


def apply(
    engine: Engine,
    native: _native.Model,
    model: StoredModel,
    cache: NativeCache,
    sparse: bool,
    screened: bool,
) -> tuple[int, int]:
    """Returns the number of sparse layers and the screen's rank. A rank of 0 means no screen."""
    config = model.config
    may_be_sparse = config.activation == "relu" and config.d_ff >= _LEAST_SPARSE_WIDTH
    may_be_sparse = may_be_sparse and config.d_model % 64 == 0
    may_be_screened = screened and len(model.directions) <= _MAX_SCREENED_DIRECTIONS
    ranks = screening.ranks_that_pay(config) if may_be_screened else []
    if not (may_be_sparse or ranks):
        return 0, 0

    def read(fill: Fill) -> tuple[Floats, int]:
        densities = np.zeros(config.encoder_layers + config.decoder_layers, np.float32)
        rank = np.zeros(1, np.int32)
        fill("densities", densities.data.cast("B"))
        fill("rank", rank.data.cast("B"))
        if rank[0]:
            native.add_screen(fill, int(rank[0]), screening.CANDIDATES)
        return densities, int(rank[0])

    with progress_if_slow(f"Fitting the native engine to {model.name}") as progress:
        densities, rank = cache.load(
            f"savings {ranks}", read, lambda: _Fit(engine, native, model, ranks, progress)
        )
    layers = np.flatnonzero(densities <= _MAX_DENSITY).tolist() if sparse and may_be_sparse else []
    for layer in layers:
        native.make_sparse(layer)
    return len(layers), rank


class _Fit:
    """Makes the arrays that `apply` reads. With no corpus at hand, the sources are random words."""

    def __init__(
        self,
        engine: Engine,
        native: _native.Model,
        model: StoredModel,
        ranks: list[int],
        progress: Callable[[float], None],
    ) -> None:
        config = model.config
        count = _SENTENCES_FOR_SCREEN if ranks else _SENTENCES_FOR_DENSITY
        requests, states, sources = _random_requests(model, count), [], []
        active = np.zeros(config.encoder_layers + config.decoder_layers)
        for start in range(0, count, _SENTENCES_AT_ONCE):
            some = requests[start : start + _SENTENCES_AT_ONCE]
            found = sample(engine, model.tokenizer, some, SearchSettings(top_k=50))
            targets = [[*best.ids, model.tokenizer.eos_id] for [best] in found]
            decoding = _native.Decoding(native, [request.source for request in some], 1)
            states.append(decoding.states(targets))
            sources += [r.source for r, target in zip(some, targets, strict=True) for _ in target]
            active += decoding.active_units()
            del decoding  # weights can't be moved while a batch is alive
            progress(0.8 * (start + len(some)) / count)
        active[: config.encoder_layers] /= sum(len(request.source) for request in requests)
        active[config.encoder_layers :] /= len(sources)
        self._screen = screening.fit(native, config, np.concatenate(states), sources, ranks)
        self._arrays = {
            "densities": (active / config.d_ff).astype(np.float32),
            "rank": np.array([self._screen.rank if self._screen else 0], np.int32),
        }

    def __call__(self, name: str, out: memoryview) -> None:
        if name in self._arrays or not self._screen:
            copy_into(out, self._arrays[name])
        else:
            self._screen.pack(name, out)


def _random_requests(model: StoredModel, count: int) -> list[Request]:
    """They go round the model's directions. Low ids come up most, as they do in text."""
    random, eos = np.random.default_rng(0), model.tokenizer.eos_id
    longest, requests = min(_SAMPLE_TOKENS, model.config.max_length), []
    for index in range(count):
        direction = model.directions[index % len(model.directions)]
        if direction.source_tags:
            source_lang = direction.sources[random.integers(len(direction.sources))]
            [direction] = narrow([direction], source_lang, None, model.name)
        draws = random.random(random.integers(4, _SAMPLE_TOKENS)) ** 3
        words = [
            i for i in (len(model.tokenizer.source_pieces) * draws).astype(int).tolist() if i != eos
        ]
        source = [*model.encode("", direction)[:-1], *words][: model.config.max_length - 1]
        requests.append(Request([*source, eos], longest, model.forced_ids(direction), (index,)))
    return requests
