"""Find the feed-forward layers whose hidden units are mostly zero. In int8 they skip the zeros."""

import numpy as np

from zhuyi import _native
from zhuyi.engines.native_cache import Fill, NativeCache
from zhuyi.engines.native_weights import copy_into
from zhuyi.models.directions import narrow
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Decoder, Floats
from zhuyi.search.rules import Request, run_to_the_end
from zhuyi.search.sampling import sampling_steps
from zhuyi.search.settings import SearchSettings

_MAX_DENSITY = 0.1  # above this share of nonzero units, the dense product is as fast
_LEAST_SPARSE_WIDTH = 512
_SAMPLES, _SAMPLE_TOKENS = 16, 32


def sparse_layers(
    decoder: Decoder, native: _native.Model, model: StoredModel, cache: NativeCache
) -> list[int]:
    """Layers are counted through the encoder and then the decoder."""
    config = model.config
    is_relu = config.activation == "relu" and not config.gated
    if not is_relu or config.d_ff < _LEAST_SPARSE_WIDTH or config.d_model % 64:
        return []

    def read(fill: Fill) -> list[int]:
        densities = np.zeros(config.encoder_layers + config.decoder_layers, np.float32)
        fill("densities", densities.data.cast("B"))
        return [layer for layer, density in enumerate(densities) if density <= _MAX_DENSITY]

    def measure() -> Fill:
        densities = _densities(decoder, native, model)
        return lambda name, out: copy_into(out, densities)

    return cache.load("densities", read, measure)


def _densities(decoder: Decoder, native: _native.Model, model: StoredModel) -> Floats:
    """Each layer's share of nonzero units. There is no corpus, so the sources are random words."""
    config, requests = model.config, _random_requests(model)
    steps = sampling_steps(decoder, model.tokenizer, requests, SearchSettings(top_k=50))
    sources = [request.source for request in requests]
    targets = [[*best.ids, model.tokenizer.eos_id] for [best] in run_to_the_end(steps)]
    active = _native.Decoding(native, sources, 1).active_units(targets)
    tokens = [sum(map(len, sources))] * config.encoder_layers
    tokens += [sum(map(len, targets))] * config.decoder_layers
    densities: Floats = (np.divide(active, tokens) / config.d_ff).astype(np.float32)
    return densities


def _random_requests(model: StoredModel) -> list[Request]:
    """They go round the model's directions. Low ids come up most, as they do in text."""
    random, eos = np.random.default_rng(0), model.tokenizer.eos_id
    longest, requests = min(_SAMPLE_TOKENS, model.config.max_length), []
    for index in range(_SAMPLES):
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
