"""CTranslate2's tensors and settings, as the config and the weights of our one model."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.ctranslate2.binary import ModelBinary
from zhuyi.models.position_tables import split_sinusoids
from zhuyi.models.tensors import Array, Rows
from zhuyi.settings import build

_STACKS = ("encoder", "decoder")
_HEADS_BY_SPEC = {"TransformerBase": 8, "TransformerBig": 16, "TransformerSpec": 8}
_ACTIVATIONS = {0: "relu", 1: "gelu_tanh", 2: "swish", 3: "gelu"}
_TARGET, _OUTPUT = "decoder/embeddings/weight", "decoder/projection/weight"
_LONGEST = 1024  # OpenNMT stores 5,000 positions, and trains on a few hundred
# Settings that `read_config` reads, or that change no translation.
_KNOWN_SETTINGS = re.compile(
    "num_heads|pre_norm|activation|scale_embeddings|multiply_by_sqrt_depth|scale_outputs|head_dim|"
    "queries_scale|relative_attention_max_distance|start_from_zero_embedding|embeddings_merge|"
    "alignment_(layer|heads)|with_(source|target)_(bos|eos)"
)
_FEATURES = {
    "relative_(asymmetric_)?position": "relative position representations (Shaw et al.)",
    "rotary": "rotary positions",
    "alibi": "ALiBi positions",
    "num_heads_kv|multi_query": "multi-query attention",
    "embeddings_[1-9]": "source features",
    "^(en|de)coder/layer_norm": "a final norm in a post-norm stack",
}
_PARTS = {  # our name for a part of a sublayer, to theirs, and its place among those that are fused
    "self_attention.w_q": ("self_attention/linear_0", 0, 3),
    "self_attention.w_k": ("self_attention/linear_0", 1, 3),
    "self_attention.w_v": ("self_attention/linear_0", 2, 3),
    "self_attention.w_o": ("self_attention/linear_1", 0, 1),
    "cross_attention.w_q": ("attention/linear_0", 0, 1),
    "cross_attention.w_k": ("attention/linear_1", 0, 2),
    "cross_attention.w_v": ("attention/linear_1", 1, 2),
    "cross_attention.w_o": ("attention/linear_2", 0, 1),
    "feed_forward.w_1": ("ffn/linear_0", 0, 1),
    "feed_forward.w_gate": ("ffn/linear_0_noact", 0, 1),
    "feed_forward.w_2": ("ffn/linear_1", 0, 1),
    "self_attention_residual.norm": ("self_attention/layer_norm", 0, 1),
    "cross_attention_residual.norm": ("attention/layer_norm", 0, 1),
    "feed_forward_residual.norm": ("ffn/layer_norm", 0, 1),
    "final_norm": ("layer_norm", 0, 1),
    "embedding_norm": ("layernorm_embedding", 0, 1),
}


class _Home(NamedTuple):
    """The tensor that holds one of our weights, as one of several equal parts."""

    name: str
    part: int = 0
    parts: int = 1


def setting(file: ModelBinary, names: Iterable[str], default: float) -> float:
    """The first of these that the file has."""
    name = next((name for name in names if file.shapes.get(name) == ()), None)
    value = default if name is None else float(file.read(name))
    require(math.isfinite(value), f"{file.path} is damaged: '{name}' is {value}.")
    return value


def read_config(file: ModelBinary, start_id: int, epsilon: object) -> ModelConfig:
    require(
        file.spec in _HEADS_BY_SPEC,
        f"{file.path} holds a {file.spec!r}. Zhuyi runs encoder-decoder Transformers.",
    )

    def of_both_stacks(key: str, default: float, older_key: str = "") -> float:
        names = ((f"{stack}/{key}", f"{stack}/{older_key}", key) for stack in _STACKS)
        return _only(file, key, (setting(file, each, default) for each in names))

    def of_each_attention(key: str, default: float) -> float:
        found = (setting(file, [name], default) for name in file.shapes if name.endswith(key))
        return _only(file, key, [*found] or [default])

    def is_scaled(key: str, value: float, usual: float) -> bool:
        is_usual = math.isclose(value, usual, rel_tol=1e-2)  # it may be stored in 16 bits
        require(is_usual or value == 1, f"Zhuyi can't run {file.path}: '{key}' is {value:g}.")
        return is_usual

    vocab_size, d_model = _matrix(file, _TARGET)
    source, first = _source_embedding(file), "decoder/layer_0"
    heads = int(of_both_stacks("num_heads", _HEADS_BY_SPEC[file.spec]))
    d_k = max(_matrix(file, f"{first}/attention/linear_0/weight")[0] // max(heads, 1), 1)
    activation = of_both_stacks("activation", 0)
    require(
        activation in _ACTIVATIONS, f"Zhuyi lacks the activation {activation:g} of {file.path}."
    )
    # A flag, or the factor itself.
    scale = of_both_stacks("scale_embeddings", 1, "embeddings/multiply_by_sqrt_depth")
    is_flag = all(p.dtype == "i1" for n, p in file.places.items() if n.endswith("scale_embeddings"))
    is_rms = f"{first}/ffn/layer_norm/beta" not in file.shapes
    values = {
        "vocab_size": vocab_size,
        "d_model": d_model,
        "d_ff": _matrix(file, f"{first}/ffn/linear_0/weight")[0],
        "heads": heads,
        "d_k": d_k,
        "d_v": d_k,
        "tie_output": file.places.get(_OUTPUT) == file.places[_TARGET],
        "norm": "pre" if of_both_stacks("pre_norm", 1) else "post",
        "norm_kind": "rms" if is_rms else "layer",
        "norm_epsilon": epsilon or (1e-6 if is_rms else 1e-5),
        "embedding_norm": "decoder/layernorm_embedding/gamma" in file.shapes,
        "activation": _ACTIVATIONS[int(activation)],
        "gated": f"{first}/ffn/linear_0_noact/weight" in file.shapes,
        "biases": any("/linear_" in name and name.endswith("/bias") for name in file.shapes),
        "output_bias": "decoder/projection/bias" in file.shapes,
        "scale_embeddings": (
            bool(scale) if is_flag else is_scaled("scale_embeddings", scale, d_model**0.5)
        ),
        "scale_scores": is_scaled(
            "queries_scale", of_each_attention("queries_scale", d_k**-0.5), d_k**-0.5
        ),
        "scale_output": is_scaled(
            "scale_outputs", setting(file, ["decoder/scale_outputs"], 1), d_model**-0.5
        ),
    }
    if not setting(file, ["decoder/start_from_zero_embedding"], 0):
        values["start_id"] = start_id
    if file.places.get(source) != file.places[_TARGET]:
        values["source_vocab_size"] = _matrix(file, source)[0]
    for stack in _STACKS:
        norms = (f"{stack}/layer_{index}/ffn/layer_norm/gamma" for index in count())
        values[f"{stack}_layers"] = next(i for i, n in enumerate(norms) if n not in file.shapes)
    if (bias := _home(file, "decoder.relative_bias.table").name) in file.shapes:
        values["positions"], values["relative_buckets"] = "relative", _matrix(file, bias)[0]
        values["relative_max_distance"] = int(of_each_attention("_max_distance", 128))
    else:
        tables = (_home(file, f"{stack}.positions.table").name for stack in _STACKS)
        lengths = [_matrix(file, name)[0] for name in tables if name in file.shapes]
        values["positions"], values["max_length"] = "learned", min(_LONGEST, *lengths or [512])
    return build(ModelConfig, values, str(file.path))


@dataclass
class Weights:
    """Reads a weight by our name for it. Making one checks that the file is what `config` says."""

    file: ModelBinary
    config: ModelConfig

    def __post_init__(self) -> None:
        self._shapes = weight_shapes(self.config)
        self._homes = {name: _home(self.file, name) for name in self._shapes}
        self._refuse_what_is_unused()
        for name, home in self._homes.items():
            (rows, *rest), found = self._shapes[name], self.file.shapes.get(home.name)
            wanted = (rows * home.parts, *rest)
            if found is None:
                is_optional = home.name.endswith(("/bias", "/encodings"))
                require(is_optional, f"{self.file.path} lacks the tensor '{home.name}'.")
            else:
                is_longer = home.name.endswith("/encodings") and found > wanted
                require(
                    found == wanted or (is_longer and found[1:] == wanted[1:]),
                    f"{self.file.path}: the tensor '{home.name}' has the shape {found}, "
                    f"but the rest of the model calls for {wanted}.",
                )

    def __call__(self, name: str) -> Array | Rows:
        home, shape = self._homes[name], self._shapes[name]
        if self.file.shapes.get(home.name) == shape:
            return Rows(self.file, home.name)
        if home.name in self.file.shapes:
            return self.file.read(
                home.name, slice(home.part * shape[0], (home.part + 1) * shape[0])
            )
        if home.name.endswith("/bias"):
            return np.zeros(shape, np.float32)
        require(shape[1] % 2 == 0, f"{self.file.path} lacks the tensor '{home.name}'.")
        return split_sinusoids(shape[0], shape[1], first=1)  # CTranslate2's own positions

    def _refuse_what_is_unused(self) -> None:
        """Leaving a tensor or a setting out would silently give another model."""
        file, used = self.file, {home.name for home in self._homes.values()}
        if self.config.positions not in ("learned", "relative"):  # our export has stored them
            used |= {_home(file, f"{stack}.positions.table").name for stack in _STACKS}
        if self.config.masked_id is not None:  # which our export rules out by a bias
            used.add(_home(file, "output_bias").name)
        # Tied embeddings, and the relative bias that all layers share, have several names.
        places = {file.places[name] for name in used if name in file.places}
        for name, place in file.places.items():
            leaf = name.rpartition("/")[2]
            is_tied = place in places and leaf in ("weight", "relative_attention_bias")
            is_setting = not place.shape and (
                _KNOWN_SETTINGS.fullmatch(leaf) or not file.read(name)
            )
            if not (name in used or is_tied or is_setting or leaf == "weight_scale"):
                named = (what for pattern, what in _FEATURES.items() if re.search(pattern, name))
                what = next(named, "a part that it doesn't know")
                raise UserError(f"Zhuyi can't run {file.path}: it has {what}, in {name!r}.")


def _home(file: ModelBinary, name: str) -> _Home:
    stack = name.partition(".")[0]
    whole = {
        "embedding.weight": _TARGET,
        "source_embedding.weight": _source_embedding(file),
        "output.weight": _OUTPUT,
        "output_bias": "decoder/projection/bias",
        f"{stack}.positions.table": f"{stack}/position_encodings/encodings",
        f"{stack}.relative_bias.table": f"{stack}/layer_0/self_attention/relative_attention_bias",
    }
    if name in whole:
        return _Home(whole[name])
    found = re.fullmatch(r"\w+\.(?:layers\.(\d+)\.)?(.+)\.(weight|bias)", name)
    assert found
    layer, module, kind = found.groups()
    theirs, part, parts = _PARTS[module]
    if module.endswith("norm"):
        kind = "gamma" if kind == "weight" else "beta"
    scope = f"{stack}/layer_{layer}" if layer else stack
    return _Home(f"{scope}/{theirs}/{kind}", part, parts)


def _source_embedding(file: ModelBinary) -> str:
    older = "encoder/embeddings/weight"
    return older if older in file.shapes else "encoder/embeddings_0/weight"


def _matrix(file: ModelBinary, name: str) -> tuple[int, ...]:
    require(len(file.shapes.get(name, ())) == 2, f"{file.path} lacks the matrix '{name}'.")
    return file.shapes[name]


def _only(file: ModelBinary, key: str, values: Iterable[float]) -> float:
    first, *others = set(values)
    require(not others, f"Zhuyi can't run {file.path}: its layers differ in '{key}'.")
    return first
