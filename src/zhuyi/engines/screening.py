"""Fit the low-rank stand-in for the output layer that native/screening.cpp runs.

It is reduced-rank regression: of all maps of its rank, it has the least squared error in the
logits, over the decoder's states.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from zhuyi import _native
from zhuyi.engines.packing import pack_into
from zhuyi.models.config import ModelConfig
from zhuyi.search.engine import Floats, Ids, Sentences

CANDIDATES = 256  # tokens that are then scored exactly

# On states that the fit hasn't seen, the candidates must hold this share of the four best tokens.
_LEAST_RECALL = 0.992
_HELD_OUT = 512
_RANKS = (64, 96, 128, 160, 192, 256, 384)
_SHRINKAGE = 0.02  # allows for states unlike the samples
_OUTPUTS_AT_ONCE = 4096


def ranks_that_pay(config: ModelConfig) -> list[int]:
    """Those that would save a sixth of the decoder's multiplications."""
    d_model, exact = config.d_model, config.vocab_size * config.d_model
    layer = d_model * (3 * config.heads * (config.d_k + config.d_v) + 2 * config.d_ff)
    decoder = exact + config.decoder_layers * layer
    choosing = CANDIDATES * (6000 + 8 * d_model)  # its time, counted in multiplications
    return [r for r in _RANKS if exact - r * config.vocab_size - choosing > decoder / 6]


@dataclass(frozen=True)
class Screen:
    """rough logits = W (up (down (state - mean)) + mean) + bias, where W is the output matrix."""

    native: _native.Model
    down: Floats  # (rank, d_model)
    up: Floats  # (d_model, rank)
    mean: Floats  # (d_model,)

    @property
    def rank(self) -> int:
        return len(self.down)

    def pack(self, name: str, out: memoryview) -> None:
        pack = partial(pack_into, out, int8=True, kernel=self.native.kernel)
        if name == "down":
            return pack(self.down.__getitem__, -self.down @ self.mean)
        bias = np.concatenate([b + w @ self.mean for w, b in _output_parts(self.native)])

        def rows(part: slice) -> Floats:
            wanted = range(len(bias))[part]
            parts = _output_parts(self.native, wanted.start, wanted.stop)
            return np.concatenate([weights @ self.up for weights, _ in parts])

        pack(rows, bias)


def fit(
    native: _native.Model,
    config: ModelConfig,
    states: Floats,  # (tokens, d_model)
    sources: Sentences,  # of each state
    ranks: Sequence[int],
) -> Screen | None:
    """The lowest of `ranks` that is accurate enough, if any is."""
    if not ranks or len(states) < 3 * _HELD_OUT or not np.isfinite(states).all():
        return None
    held_out, seen = states[:_HELD_OUT], states[_HELD_OUT:]
    covariance = np.cov(seen.T)
    covariance += np.diag(_SHRINKAGE * covariance.diagonal() + 1e-6 * covariance.diagonal().mean())
    gram = sum((weights.T @ weights).astype(float) for weights, _ in _output_parts(native))
    try:
        root = np.linalg.cholesky(covariance)
        variances, axes = np.linalg.eigh(root.T @ gram @ root)  # of the logits, the least first
    except np.linalg.LinAlgError:
        return None
    # The two factors share each axis's size, so that neither wastes the bits of int8.
    sizes = np.sqrt(variances[::-1].clip(1e-12 * variances[-1]))
    basis = root @ axes[:, ::-1] / sizes  # W times this has orthonormal columns
    down, up = (gram @ basis / np.sqrt(sizes)).T, basis * np.sqrt(sizes)
    mean = seen.mean(0)
    best = _best_tokens(native, held_out)
    is_copy = np.array([np.isin(ids, source) for ids, source in zip(best, sources, strict=False)])
    for rank in ranks:
        screen = Screen(
            native, down[:rank].astype(np.float32), up[:, :rank].astype(np.float32), mean
        )
        is_found = _places(screen, held_out, best) < CANDIDATES
        if (is_found | (is_copy & (not config.source_vocab_size))).mean() >= _LEAST_RECALL:
            return screen
    return None


def _output_parts(
    native: _native.Model, first: int = 0, end: int | None = None
) -> Iterator[tuple[Floats, Floats]]:
    bias = native.output_bias()[:end]
    for start in range(first, len(bias), _OUTPUTS_AT_ONCE):
        part = bias[start : start + _OUTPUTS_AT_ONCE]
        yield native.output_weights(start, len(part)), part


def _best_tokens(native: _native.Model, states: Floats) -> Ids:  # (states, 4)
    ids, values, done = [], [], 0
    for weights, bias in _output_parts(native):
        logits = states @ weights.T + bias
        best = np.argpartition(logits, -4)[:, -4:]
        ids.append(best + done)
        values.append(np.take_along_axis(logits, best, 1))
        done += len(bias)
    return np.take_along_axis(np.hstack(ids), np.argsort(np.hstack(values))[:, -4:], 1)


def _places(screen: Screen, states: Floats, ids: Ids) -> Ids:
    """For each of a state's `ids`, how many tokens have a higher rough logit."""
    native = screen.native
    rough_states = (states - screen.mean) @ screen.down.T @ screen.up.T + screen.mean
    rows = np.array([[native.output_weights(id_, 1)[0] for id_ in row] for row in ids.tolist()])
    bars = np.einsum("sd,skd->sk", rough_states, rows) + native.output_bias()[ids]
    places = np.zeros_like(ids)
    for weights, bias in _output_parts(native):
        places += ((rough_states @ weights.T + bias)[:, None] > bars[..., None]).sum(-1)
    return places
