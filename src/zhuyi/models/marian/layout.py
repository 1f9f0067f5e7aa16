"""Marian's own names for a Transformer's weights and settings, for reading and for writing."""

import re
from collections.abc import Mapping
from typing import Any

from zhuyi.errors import require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.settings import build

Shapes = Mapping[str, tuple[int, ...]]

OUTPUT_BIAS = "decoder_ff_logit_out_b"
INPUT_SCALE = "_QuantMultA"  # after a matrix's name: what its inputs are multiplied by, for int8
# What Marian has no setting for, or none that published models use.
FIXED: dict[str, Any] = {
    "positions": "marian",
    "norm": "post",
    "norm_kind": "layer",
    "norm_epsilon": 1e-6,
    "embedding_norm": False,
    "gated": False,
    "biases": True,
    "scale_embeddings": True,
    "scale_scores": True,
    "scale_output": False,
    "start_id": None,
}
ACTIVATIONS = ("relu", "swish")  # Marian's "gelu" is a third approximation, which we lack

# Our name, Marian's, and its default.
_SHAPE = (
    ("encoder_layers", "enc-depth", 1),
    ("decoder_layers", "dec-depth", 1),
    ("d_model", "dim-emb", 512),
    ("d_ff", "transformer-dim-ffn", 2048),
    ("heads", "transformer-heads", 8),
    ("activation", "transformer-ffn-activation", "swish"),
)
# The values that we can run. The first is Marian's default, and the one that we write.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "type": ("transformer",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-preprocess": ("", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-emb": ("d", ""),
    "transformer-postprocess-top": ("", "d"),
    "transformer-ffn-depth": (2,),
    "transformer-decoder-ffn-depth": (0, 2),
    "transformer-tied-layers": ([],),
    "transformer-train-position-embeddings": (False,),
    "transformer-train-positions": (False,),
    "transformer-disable-position-embeddings": (False,),
    "transformer-no-projection": (False,),
    "transformer-rnn-projection": (False,),
    "transformer-no-affine": (False,),
    "transformer-no-bias": (False,),
    "transformer-pool": (False,),
    "transformer-alibi": (False,),
    "right-left": (False,),
    "ulr": (False,),
    "lemma-dim-emb": (0,),
    "factors-dim-emb": (0,),
}
_SUBLAYERS = {
    "self_attention": "self",
    "cross_attention": "context",
    "feed_forward": "ffn",
    "ssru": "rnn",
}
_MAX_SSRU_SOURCE = 128  # Firefox cuts sentences there


def read_config(settings: Mapping[str, Any], shapes: Shapes, origin: str) -> ModelConfig:
    """What is tied, and the vocabularies' sizes, are taken from the tensors."""
    is_recurrent = settings.get("transformer-decoder-autoreg") == "rnn"
    supported = _SUPPORTED | {
        "transformer-ffn-activation": ACTIVATIONS,
        "transformer-decoder-dim-ffn": (0, settings.get("transformer-dim-ffn")),
    }
    for key, choices in (supported | ({"dec-cell": ("ssru",)} if is_recurrent else {})).items():
        found = settings.get(key)
        require(
            found is None or found in choices,
            f"{origin}: Zhuyi can't run a model whose '{key}' is {found!r}. "
            f"It can run {' or '.join(map(repr, choices))}.",
        )

    def rows(name: str) -> int:
        require(shapes.get(name), f"{origin} lacks the tensor '{name}'.")
        return shapes[name][0]

    is_shared = "Wemb" in shapes
    values = {ours: settings.get(theirs, default) for ours, theirs, default in _SHAPE} | {
        "vocab_size": rows("Wemb" if is_shared else "decoder_Wemb"),
        "source_vocab_size": None if is_shared else rows("encoder_Wemb"),
        "tie_output": "decoder_ff_logit_out_Wt" not in shapes,
        "output_bias": OUTPUT_BIAS in shapes,
        "ssru": is_recurrent,
    }
    if is_recurrent:  # these are distilled, without dropout
        values |= {"max_source_length": _MAX_SSRU_SOURCE, "dropout": 0.0}
    return build(ModelConfig, values | FIXED, origin)


def marian_settings(config: ModelConfig) -> dict[str, Any]:
    """The reverse of `read_config`."""
    settings = {key: values[0] for key, values in _SUPPORTED.items()}
    settings |= {theirs: getattr(config, ours) for ours, theirs, _ in _SHAPE}
    if config.ssru:
        settings |= {"transformer-decoder-autoreg": "rnn", "dec-cell": "ssru"}
    return settings | {
        "dim-vocabs": [config.source_vocab_size or config.vocab_size, config.vocab_size],
        "tied-embeddings": config.tie_output,
        "tied-embeddings-src": not config.source_vocab_size,
        "tied-embeddings-all": config.tie_output and not config.source_vocab_size,
    }


def differences(config: ModelConfig, needed: Mapping[str, Any]) -> list[str]:
    """Why a format of Marian's, which has these settings and heads of one width, can't hold it."""
    found = [
        f"{key} is {getattr(config, key)}, not {value}"
        for key, value in needed.items()
        if getattr(config, key) != value
    ]
    if not config.d_k == config.d_v == config.d_model / config.heads:
        found.append(f"d_k is {config.d_k} and d_v is {config.d_v}, not both d_model / heads")
    return found


def marian_names(config: ModelConfig) -> dict[str, str]:
    """Our name for each weight to Marian's."""
    outer = {
        "embedding.weight": "decoder_Wemb" if config.source_vocab_size else "Wemb",
        "source_embedding.weight": "encoder_Wemb",
        "output.weight": "decoder_ff_logit_out_Wt",
        "output_bias": OUTPUT_BIAS,
    }
    return {name: outer.get(name) or _layer_name(name) for name in weight_shapes(config)}


def _layer_name(name: str) -> str:
    """`decoder.layers.0.cross_attention.w_q.bias` is `decoder_l1_context_bq`."""
    stack, _, index, sublayer, module, kind = name.split(".")
    sublayer = _SUBLAYERS[sublayer.removesuffix("_residual")]
    if module == "norm":
        last = "Wo" if sublayer in ("self", "context") else "ffn"
        own = f"{last}_ln_{'scale' if kind == 'weight' else 'bias'}"
    else:
        own = re.sub("^w_?", "W" if kind == "weight" else "b", module)
    return f"{stack}_l{int(index) + 1}_{sublayer}_{own}"


def is_layer_matrix(name: str) -> bool:
    """Marian's shape for these is (inputs, outputs), and ours the reverse."""
    return bool(re.search(r"\.w(_\w)?\.weight$", name))


def marian_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 1:
        return 1, *shape
    return shape[::-1] if is_layer_matrix(name) else shape
