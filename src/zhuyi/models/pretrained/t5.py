"""T5, mT5 and MADLAD-400 checkpoints in the layout of `transformers`, read as our one model."""

import re
from dataclasses import replace

from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.pretrained.checkpoint import Checkpoint, first_present, map_names
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Rows
from zhuyi.settings import build
from zhuyi.tokenizing.pretrained import T5Tokenizer
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.tokenizing.tokenizer_json import TOKENIZER_JSON, JsonTokenizer

SHARED, OUTPUT = "shared.weight", "lm_head.weight"
MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:_[A-Za-z0-9]{2,4})*)>")
# Our name for a setting, to theirs, its type, and its value if it goes unsaid.
SETTINGS = {
    "vocab_size": ("vocab_size", int, None),
    "encoder_layers": ("num_layers", int, None),
    "d_model": ("d_model", int, None),
    "d_ff": ("d_ff", int, None),
    "heads": ("num_heads", int, None),
    "d_k": ("d_kv", int, None),
    "dropout": ("dropout_rate", float, 0.1),
    "max_length": ("n_positions", int, 512),
    "relative_buckets": ("relative_attention_num_buckets", int, 32),
    "relative_max_distance": ("relative_attention_max_distance", int, 128),
    "norm_epsilon": ("layer_norm_epsilon", float, 1e-6),
}


def read_t5(checkpoint: Checkpoint) -> StoredModel:
    family = checkpoint.settings["model_type"]
    config, tokenizer = _read_config(checkpoint, is_mt5=family == "mt5"), _tokenizer(checkpoint)
    file = checkpoint.tensors()
    shared = first_present(
        file, SHARED, "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
    )
    if OUTPUT in file.shapes or not checkpoint.setting("tie_word_embeddings", bool, True):
        config = replace(config, tie_output=file.are_equal(shared, OUTPUT))
    known = {"embedding.weight": shared, "output.weight": OUTPUT}
    names = map_names(file, config, known, lambda name: t5_name(name, config.gated))
    directions = _tasks(checkpoint) or _madlad_directions(tokenizer) or [Direction()]
    return checkpoint.stored(
        family, config, tokenizer, directions, file, lambda name: Rows(file, names[name])
    )


def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """SentencePiece opens much faster, but knows no words that were added in fine-tuning."""
    if checkpoint.optional("spiece.model") and not checkpoint.has_added_words:
        return checkpoint.tokenizer(T5Tokenizer, ["spiece.model"])
    return checkpoint.tokenizer(JsonTokenizer, [TOKENIZER_JSON])


def _read_config(checkpoint: Checkpoint, is_mt5: bool) -> ModelConfig:
    setting = checkpoint.setting
    feed_forward = setting("feed_forward_proj", str, "gated-gelu" if is_mt5 else "relu")
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    activation = checkpoint.activation("feed_forward_proj", activation)
    if "dense_act_fn" in checkpoint.settings:
        activation = checkpoint.activation("dense_act_fn", setting("dense_act_fn", str))
    tied = setting("tie_word_embeddings", bool, True)
    values = {ours: setting(*theirs) for ours, theirs in SETTINGS.items()} | {
        "decoder_layers": setting("num_decoder_layers", int, setting("num_layers", int)),
        "d_v": setting("d_kv", int),
        "positions": "relative",
        "norm": "pre",
        "norm_kind": "rms",
        "activation": activation,
        "gated": feed_forward.startswith("gated-"),
        "biases": False,
        "scale_embeddings": False,
        "scale_scores": False,
        "scale_output": not is_mt5 and setting("scale_decoder_outputs", bool, tied),
        "start_id": setting("decoder_start_token_id", int, setting("pad_token_id", int, 0)),
    }
    return build(ModelConfig, values, str(checkpoint.config_path))


def t5_name(name: str, gated: bool) -> str:
    stack, *path = name.split(".")
    if path[0] == "final_norm":
        return f"{stack}.final_layer_norm.weight"
    if path[0] == "relative_bias":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    _, index, sublayer, part, _ = path
    place, module = {
        "self_attention": (0, "SelfAttention"),
        "cross_attention": (1, "EncDecAttention"),
        "feed_forward": (1 if stack == "encoder" else 2, "DenseReluDense"),
    }[sublayer.removesuffix("_residual")]
    feed_forward = {"w_1": "wi_0" if gated else "wi", "w_gate": "wi_1", "w_2": "wo"}
    leaf = "layer_norm" if part == "norm" else f"{module}.{feed_forward.get(part, part[-1])}"
    return f"{stack}.block.{index}.layer.{place}.{leaf}.weight"


def _tasks(checkpoint: Checkpoint) -> list[Direction]:
    return [
        Direction(pair[1], pair[2], task["prefix"])
        for name, task in checkpoint.setting("task_specific_params", dict, {}).items()
        if (pair := re.fullmatch(r"translation_(\w+)_to_(\w+)", name))
        and isinstance(task, dict)
        and isinstance(task.get("prefix"), str)
    ]


def _madlad_directions(tokenizer: Tokenizer) -> list[Direction]:
    """MADLAD-400 is a T5 whose sources start with the target language, as in `<2ja> Hello`."""
    tags = (MADLAD_TAG.fullmatch(piece) for piece in tokenizer.source_pieces if piece[:2] == "<2")
    return [Direction(None, tag[1], f"{tag[0]} ") for tag in tags if tag]
