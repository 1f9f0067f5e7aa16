"""A model's weights in the native engine's layout, converted one matrix at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from zhuyi import _native
from zhuyi.errors import require
from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import fixed_positions, relative_buckets
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array

_PANEL = 16
_RULED_OUT = -1e30
_WEIGHTS_AT_ONCE = 2**21  # a large matrix becomes float32 only a part at a time
_SAMPLE_ROWS = 4096  # of the output matrix, for its columns' means and spreads


def native_shape(config: ModelConfig, int8: bool) -> dict[str, Any]:
    copied: tuple[str, ...] = (
        "encoder_layers",
        "decoder_layers",
        "d_model",
        "d_ff",
        "heads",
        "max_length",
    )
    copied += ("gated", "activation", "embedding_norm", "ssru")
    return {key: getattr(config, key) for key in copied} | {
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


def copy_into(out: memoryview, array: Array) -> None:
    if array.nbytes != len(out):
        raise ValueError("an array has the wrong size")
    out[:] = np.ascontiguousarray(array).data.cast("B")


def _convert_into(
    out: memoryview, rows: Callable[[slice], Array], bias: Array, int8: bool, kernel: str
) -> None:
    """`out` gets each output's bias, scale and sum of weights, and then the panels."""
    outputs, inputs = len(bias), _rounded_up(rows(slice(1)).shape[1])
    bias, kind = _padded(bias, 0), np.dtype(np.int8 if int8 else np.float32)
    if len(out) != len(bias) * (12 + inputs * kind.itemsize):
        raise ValueError("a matrix has the wrong size")
    columns = np.frombuffer(out, np.float32, 3 * len(bias)).reshape(3, -1)
    panels = np.frombuffer(out, kind, offset=columns.nbytes).reshape(len(bias), inputs)
    step = _rounded_up(_WEIGHTS_AT_ONCE // inputs)
    for part in (slice(start, start + step) for start in range(0, outputs, step)):
        weights = _padded(rows(part), 0, 1)
        converted, columns[:, part] = _native.to_panels(weights, bias[part], int8, kernel)
        panels[part] = converted.reshape(-1, inputs)


def _rounded_up(size: int) -> int:
    return -(-size // _PANEL) * _PANEL


def _padded(array: Array, *axes: int) -> Array:
    shape = [_rounded_up(n) if axis in axes else n for axis, n in enumerate(array.shape)]
    if shape == list(array.shape):
        return np.ascontiguousarray(array)
    result = np.zeros(shape, np.float32)
    result[tuple(map(slice, array.shape))] = array
    return result


class _Shift(NamedTuple):
    """A change to each column of an embedding. The engine undoes it when it looks a token up."""

    centre: Array
    factors: Array

    def of(self, rows: Array) -> Array:
        shifted: Array = (rows - self.centre) * self.factors
        return shifted


class WeightConverter:
    """Makes each array as native/model.cpp asks for it. Constant factors go into the weights."""

    def __init__(
        self, model: StoredModel, int8: bool, kernel: str, progress: Callable[[float], None]
    ) -> None:
        self._model, self._config, self._int8, self._kernel = model, model.config, int8, kernel
        self._weight, self._progress, self._bytes_done = model.weight, progress, 0
        self._arrays: dict[str, Array] = {}  # the small ones
        self._matrices: dict[str, Callable[[memoryview], None]] = {}
        for stack in ("encoder", "decoder"):
            self._positions(stack)
            if self._config.embedding_norm:
                self._norm(f"{stack}.embedding_norm", f"{stack}.embedding_norm")
            for index in range(getattr(self._config, f"{stack}_layers")):
                self._layer(f"{stack}.{index}", f"{stack}.layers.{index}", stack == "decoder")
            if self._config.norm == "pre":
                self._norm(f"{stack}.final_norm", f"{stack}.final_norm")
        self._embeddings()

    def __call__(self, name: str, out: memoryview) -> None:
        if name in self._arrays:
            copy_into(out, self._arrays[name])
        else:
            self._matrices[name](out)
        self._bytes_done += len(out)
        self._progress(self._bytes_done / self._model.parameter_count / (1 if self._int8 else 4))

    def _even_out_last_norm(self, spreads: Array) -> Array:
        """Move half of each outsized gain into the output matrix, and return those factors.

        A gain is measured against the spread of the weights that it meets. T5 has gains 60 times
        the median, which would leave few bits for the other dimensions.
        """
        config = self._config
        last = f"{config.decoder_layers - 1}.feed_forward_norm"
        norm = self._arrays[f"decoder.{'final_norm' if config.norm == 'pre' else last}"]
        gains = np.abs(norm[0, : config.d_model]) / (spreads + 1e-10)
        typical = np.sort(gains)[len(gains) // 2] + 1e-20
        factors: Array = np.sqrt((gains / typical).clip(1, 256))
        norm[:, : config.d_model] /= factors * (config.d_model**0.5 if config.scale_output else 1)
        return factors

    def _embeddings(self) -> None:
        """What the output's rows have in common is taken out of them.

        It would add the same to every logit, which the softmax ignores, and use up their bits.
        """
        config = self._config
        bias = np.full(_rounded_up(config.vocab_size), _RULED_OUT, np.float32)
        bias[: config.vocab_size] = self._weight("output_bias") if config.output_bias else 0
        if config.masked_id is not None:
            bias[config.masked_id] = _RULED_OUT
        output_name = "embedding" if config.tie_output else "output"
        sample = self._rows(output_name)(slice(_SAMPLE_ROWS))
        centre, spreads = np.array([sample.mean(0, float), sample.std(0, float)], np.float32)
        output = _Shift(centre, self._even_out_last_norm(spreads))
        unchanged = _Shift(np.zeros_like(output.centre), np.ones_like(output.factors))
        target = output if config.tie_output else unchanged
        no_bias = np.zeros(config.source_vocab_size or 0, np.float32)
        for name, shift, biases in (
            ("embedding", target, bias),
            ("output", output, bias),
            ("source_embedding", unchanged, no_bias),
        ):
            self._matrices[name] = partial(self._embedding, name, shift, biases)
        scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        source = unchanged if config.source_vocab_size else target
        for stack, shift in (("encoder", source), ("decoder", target)):
            undoing = np.stack([scale / shift.factors, scale * shift.centre])
            self._arrays[f"{stack}.embedding_scales"] = _padded(undoing, 1)

    def _embedding(self, name: str, shift: _Shift, bias: Array, out: memoryview) -> None:
        rows = self._rows(name)
        _convert_into(out, lambda part: shift.of(rows(part)), bias, self._int8, self._kernel)

    def _rows(self, name: str) -> Callable[[slice], Array]:
        stored = self._model.read(f"{name}.weight")  # a large one is read only as it is sliced

        def rows(part: slice) -> Array:
            weights = np.asarray(stored[part], np.float32)
            message = f"{self._model.name}: '{name}.weight' holds NaN or infinity."
            require(np.isfinite(weights).all(), message)
            return weights

        return rows

    def _positions(self, stack: str) -> None:
        config = self._config
        if config.positions == "relative":
            buckets = relative_buckets(config, causal=stack == "decoder")
            by_distance = self._weight(f"{stack}.relative_bias.table")[buckets].T  # (H, distances)
            self._arrays[f"{stack}.relative_bias"] = np.pad(by_distance, [(0, 0), (0, _PANEL - 1)])
        elif config.positions == "learned":
            table = self._weight(f"{stack}.positions.table")
            self._arrays[f"{stack}.positions"] = _padded(table, 1)
        else:
            self._arrays[f"{stack}.positions"] = _padded(fixed_positions(config), 1)

    def _layer(self, name: str, ours: str, in_decoder: bool) -> None:
        projections = {"self": {"qkv": "qkv"}, "cross": {"cross_q": "q", "cross_kv": "kv"}}
        kinds = ["self", "cross"] if in_decoder else ["self"]
        if in_decoder and self._config.ssru:
            kinds.remove("self")
            self._matrix(f"{name}.ssru", partial(self._candidate_and_gate, f"{ours}.ssru"))
            self._norm(f"{name}.self_norm", f"{ours}.ssru_residual.norm")
        for kind in kinds:
            attention = f"{ours}.{kind}_attention"
            for projection, letters in projections[kind].items():
                self._matrix(f"{name}.{projection}", partial(self._joined, attention, letters))
            self._matrix(f"{name}.{kind}_out", partial(self._from_heads, attention))
            self._norm(f"{name}.{kind}_norm", f"{attention}_residual.norm")
        for projection in ("w_1", "w_2", "w_gate")[: 2 + self._config.gated]:
            linear = partial(self._linear, f"{ours}.feed_forward.{projection}")
            self._matrix(f"{name}.{projection}", linear)
        self._norm(f"{name}.feed_forward_norm", f"{ours}.feed_forward_residual.norm")

    def _candidate_and_gate(self, ssru: str) -> tuple[Array, Array]:
        gate, bias = (_padded(array, 0) for array in self._linear(f"{ssru}.w_f"))
        candidate = _padded(self._weight(f"{ssru}.w.weight"), 0)
        return np.concatenate([candidate, gate]), np.concatenate([np.zeros_like(bias), bias])

    def _joined(self, attention: str, letters: str) -> tuple[Array, Array]:
        weights, biases = zip(*(self._by_head(attention, x) for x in letters), strict=True)
        return np.concatenate(weights), np.concatenate(biases)

    def _from_heads(self, attention: str) -> tuple[Array, Array]:
        weight, bias = self._linear(f"{attention}.w_o")
        weight = _padded(weight.reshape(len(weight), self._config.heads, -1), 2)
        return weight.reshape(len(weight), -1), bias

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

    def _matrix(self, name: str, read: Callable[[], tuple[Array, Array]]) -> None:
        def convert(out: memoryview) -> None:
            weight, bias = read()
            _convert_into(out, weight.__getitem__, bias, self._int8, self._kernel)

        self._matrices[name] = convert

    def _norm(self, name: str, ours: str) -> None:
        parts = ("weight", "bias") if self._config.norm_kind == "layer" else ("weight",)
        self._arrays[name] = _padded(np.stack([self._weight(f"{ours}.{p}") for p in parts]), 1)
