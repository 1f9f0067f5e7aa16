"""A model's weights in the native engine's layout, packed once and then kept on disk."""

import contextlib
import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from zhuyi import _native
from zhuyi.errors import UserError
from zhuyi.files import cache_folder
from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import fixed_positions, relative_buckets
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array, TensorFile, write_tensors

_LAYOUT = "int8-lanes-of-8/3"  # every kernel reads this one; change the name with the layout
_CACHED_MODELS = 32
_PANEL = 16
_RULED_OUT = -1e30


def native_shape(config: ModelConfig, int8: bool) -> dict[str, Any]:
    copied = ("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "max_length")
    return {
        key: getattr(config, key) for key in (*copied, "gated", "activation", "embedding_norm")
    } | {
        "source_vocab": config.source_vocab_size or config.vocab_size,
        "vocab": config.vocab_size,
        "d_k": _rounded_up(config.d_k),
        "d_v": _rounded_up(config.d_v),
        "start_id": -1 if config.start_id is None else config.start_id,
        "epsilon": config.norm_epsilon,
        "int8": int8,
        "norm_first": config.norm == "pre",
        "rms_norm": config.norm_kind == "rms",
        "relative": config.positions == "relative",
        "shared_source": not config.source_vocab_size,
        "tied_output": config.tie_output,
    }


def load_packed(
    model: StoredModel, int8: bool, build: Callable[[Callable[[str], Array]], Any]
) -> Any:
    """Call `build` with a reader of the packed arrays. A cache that fails is only slower."""
    file = model.weights_file
    if not int8 or not file or not (digest := file.digest()):
        return build(_Packer(model, int8).arrays().pop)
    key = f"{_LAYOUT} {model.config} {digest}"
    path = cache_folder("packed") / f"{hashlib.sha256(key.encode()).hexdigest()}.safetensors"
    with contextlib.suppress(ValueError, KeyError, OSError):
        return build(TensorFile(path).read)
    arrays = _Packer(model, int8).arrays()
    with contextlib.suppress(UserError, OSError):
        if file.is_current():  # it may have been overwritten while it was read
            path.parent.mkdir(parents=True, exist_ok=True)
            write_tensors(path, arrays)
            newest_first = sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)
            for old in newest_first[_CACHED_MODELS:]:
                old.unlink()
    return build(arrays.pop)


def _rounded_up(size: int) -> int:
    return -(-size // _PANEL) * _PANEL


def _padded(array: Array, *axes: int, fill: float = 0) -> Array:
    shape = [_rounded_up(n) if axis in axes else n for axis, n in enumerate(array.shape)]
    if shape == list(array.shape):
        return np.ascontiguousarray(array)
    result = np.full(shape, fill, np.float32)
    result[tuple(map(slice, array.shape))] = array
    return result


class _Packer:
    """Names each array as native/model.cpp asks for it. Constant factors go into the weights."""

    def __init__(self, model: StoredModel, int8: bool) -> None:
        self._weight, self._config, self._int8 = model.weight, model.config, int8
        self._arrays: dict[str, Array] = {}

    def arrays(self) -> dict[str, Array]:
        for stack in ("encoder", "decoder"):
            self._positions(stack)
            if self._config.embedding_norm:
                self._norm(f"{stack}.embedding_norm", f"{stack}.embedding_norm")
            for index in range(getattr(self._config, f"{stack}_layers")):
                self._layer(f"{stack}.{index}", f"{stack}.layers.{index}", stack == "decoder")
            if self._config.norm == "pre":
                self._norm(f"{stack}.final_norm", f"{stack}.final_norm")
        self._embeddings(self._even_out_last_norm())
        return self._arrays

    def _even_out_last_norm(self) -> Array:
        """Move half of each outsized gain into the output matrix, and return those factors.

        T5 has gains 60 times the median, which would leave few bits for the other dimensions.
        """
        config = self._config
        last = f"{config.decoder_layers - 1}.feed_forward_norm"
        norm = self._arrays[f"decoder.{'final_norm' if config.norm == 'pre' else last}"]
        gains = np.abs(norm[0, : config.d_model])
        typical = np.sort(gains)[len(gains) // 2] + 1e-20
        factors: Array = np.sqrt((gains / typical).clip(1, 256))
        norm[:, : config.d_model] /= factors * (config.d_model**0.5 if config.scale_output else 1)
        return factors

    def _embeddings(self, output_factors: Array) -> None:
        config = self._config
        bias = np.zeros(config.vocab_size, np.float32)
        if config.output_bias:
            bias += self._weight("output_bias")
        if config.masked_id is not None:
            bias[config.masked_id] = _RULED_OUT
        bias = _padded(bias, 0, fill=_RULED_OUT)
        ones = np.ones_like(output_factors)
        factors = output_factors if config.tie_output else ones
        self._matrix("embedding", self._weight("embedding.weight") * factors, bias)
        if not config.tie_output:
            self._matrix("output", self._weight("output.weight") * output_factors, bias)
        if config.source_vocab_size:
            source = self._weight("source_embedding.weight")
            self._matrix("source_embedding", source, np.zeros(len(source), np.float32))
        scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        for stack, used in (
            ("encoder", ones if config.source_vocab_size else factors),
            ("decoder", factors),
        ):
            self._arrays[f"{stack}.embedding_scales"] = _padded(scale / used, 0)

    def _positions(self, stack: str) -> None:
        config = self._config
        if config.positions == "relative":
            buckets = relative_buckets(config, causal=stack == "decoder")
            by_distance = self._weight(f"{stack}.relative_bias.table")[buckets].T  # (H, distances)
            table = np.pad(by_distance, [(0, 0), (0, _PANEL - 1)])
            self._arrays[f"{stack}.relative_bias"] = np.ascontiguousarray(table)
        elif config.positions == "learned":
            self._arrays[f"{stack}.positions"] = _padded(
                self._weight(f"{stack}.positions.table"), 1
            )
        else:
            self._arrays[f"{stack}.positions"] = _padded(fixed_positions(config), 1)

    def _layer(self, name: str, ours: str, with_cross_attention: bool) -> None:
        projections = {"self": {"qkv": "qkv"}, "cross": {"cross_q": "q", "cross_kv": "kv"}}
        for kind in ("self", "cross")[: 1 + with_cross_attention]:
            attention = f"{ours}.{kind}_attention"
            for projection, letters in projections[kind].items():
                weights, biases = zip(*(self._by_head(attention, x) for x in letters), strict=True)
                self._matrix(
                    f"{name}.{projection}", np.concatenate(weights), np.concatenate(biases)
                )
            weight, bias = self._linear(f"{attention}.w_o")
            weight = _padded(weight.reshape(len(weight), self._config.heads, -1), 2)
            self._matrix(f"{name}.{kind}_out", weight.reshape(len(weight), -1), bias)
            self._norm(f"{name}.{kind}_norm", f"{attention}_residual.norm")
        for projection in ("w_1", "w_2", "w_gate")[: 2 + self._config.gated]:
            self._matrix(f"{name}.{projection}", *self._linear(f"{ours}.feed_forward.{projection}"))
        self._norm(f"{name}.feed_forward_norm", f"{ours}.feed_forward_residual.norm")

    def _by_head(self, attention: str, letter: str) -> tuple[Array, Array]:
        """A projection with each head padded on its own."""
        config = self._config
        scale = config.d_k**-0.5 if letter == "q" and config.scale_scores else 1.0
        weight, bias = self._linear(f"{attention}.w_{letter}")
        weight = _padded(scale * weight.reshape(config.heads, -1, config.d_model), 1)
        bias = _padded(scale * bias.reshape(config.heads, -1), 1)
        return weight.reshape(-1, config.d_model), bias.ravel()

    def _linear(self, name: str) -> tuple[Array, Array]:
        weight = self._weight(f"{name}.weight")
        if self._config.biases:
            return weight, self._weight(f"{name}.bias")
        return weight, np.zeros(len(weight), np.float32)

    def _matrix(self, name: str, weight: Array, bias: Array) -> None:
        packed, columns = _native.pack(_padded(weight, 0, 1), _padded(bias, 0), self._int8)
        self._arrays[f"{name}.packed"], self._arrays[f"{name}.columns"] = packed, columns

    def _norm(self, name: str, ours: str) -> None:
        parts = ("weight", "bias") if self._config.norm_kind == "layer" else ("weight",)
        self._arrays[name] = _padded(np.stack([self._weight(f"{ours}.{p}") for p in parts]), 1)
