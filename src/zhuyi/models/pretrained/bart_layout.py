"""The names and settings that `transformers` gives alike to BART, mBART, M2M-100 and Marian."""

from dataclasses import replace
from typing import Any

from zhuyi.errors import require
from zhuyi.models.config import MAX_LENGTH, ModelConfig
from zhuyi.models.pretrained.checkpoint import Checkpoint, first_present, map_names
from zhuyi.models.tensors import Shards
from zhuyi.settings import build

SHARED, OUTPUT, OUTPUT_BIAS = "model.shared.weight", "lm_head.weight", "final_logits_bias"
SOURCE, TARGET = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))
UNUSED_POSITIONS = 2  # the first rows of BART's and mBART's learned tables

_RENAMES = {
    "self_attention_residual.norm": "self_attn_layer_norm",
    "cross_attention_residual.norm": "encoder_attn_layer_norm",
    "feed_forward_residual.norm": "final_layer_norm",
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    "w_q": "q_proj",
    "w_k": "k_proj",
    "w_v": "v_proj",
    "w_o": "out_proj",
    "feed_forward.w_1": "fc1",
    "feed_forward.w_2": "fc2",
    "positions.table": "embed_positions.weight",
    "embedding_norm": "layernorm_embedding",
    "final_norm": "layer_norm",
}


def layout_name(name: str) -> str:
    for ours, theirs in _RENAMES.items():
        name = name.replace(ours, theirs)
    return f"model.{name}"


def read_shape(checkpoint: Checkpoint, **of_the_family: Any) -> ModelConfig:
    setting = checkpoint.setting
    checkpoint.expect("decoder_ffn_dim", setting("encoder_ffn_dim", int))
    checkpoint.expect("decoder_attention_heads", setting("encoder_attention_heads", int))
    values = {
        "vocab_size": setting("vocab_size", int),
        "encoder_layers": setting("encoder_layers", int),
        "decoder_layers": setting("decoder_layers", int),
        "d_model": setting("d_model", int),
        "d_ff": setting("encoder_ffn_dim", int),
        "heads": setting("encoder_attention_heads", int),
        "dropout": setting("dropout", float, 0.1),
        "max_length": min(setting("max_position_embeddings", int), MAX_LENGTH),
        "activation": checkpoint.activation(
            "activation_function", setting("activation_function", str)
        ),
    }
    return build(ModelConfig, values | of_the_family, str(checkpoint.config_path))


def shape_settings(config: ModelConfig) -> dict[str, Any]:
    """The reverse of `read_shape`."""
    return {
        "is_encoder_decoder": True,
        "vocab_size": config.vocab_size,
        "tie_word_embeddings": config.tie_output,
        "d_model": config.d_model,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "encoder_attention_heads": config.heads,
        "decoder_attention_heads": config.heads,
        "encoder_ffn_dim": config.d_ff,
        "decoder_ffn_dim": config.d_ff,
        "activation_function": config.activation.replace("gelu_tanh", "gelu_new"),
        "dropout": config.dropout,
        "max_position_embeddings": config.max_length,
        "scale_embedding": config.scale_embeddings,
    }


def map_layout(
    checkpoint: Checkpoint,
    file: Shards,
    config: ModelConfig,
    unused_positions: int = 0,
    trusts_copies: bool = True,
) -> tuple[ModelConfig, dict[str, str]]:
    """The config with what is tied as the file has it, and the file's name for each weight."""
    require(
        not any(name.startswith(("classification_head", "qa_outputs")) for name in file.shapes),
        f"{checkpoint.name} is a classifier, and writes no text.",
    )
    is_bare = not any(name.startswith("model.") for name in file.shapes)  # as bart-base is saved

    def saved_as(name: str) -> str:
        return name.removeprefix("model.") if is_bare else name

    def find(*names: str) -> str:
        return first_present(file, *map(saved_as, names))

    tied = checkpoint.setting("tie_word_embeddings", bool, True)
    if tied and not config.source_vocab_size:
        source = target = output = find(SHARED, SOURCE, TARGET, OUTPUT)
        if trusts_copies:  # as `transformers` does, where one differs
            source, target, output = (find(name, source) for name in (SOURCE, TARGET, OUTPUT))
    elif tied:
        source, target = find(SOURCE), find(TARGET, OUTPUT)
        output = target
    else:
        source, target, output = find(SOURCE, SHARED), find(TARGET, SHARED), OUTPUT
    if not file.are_equal(source, target):
        config = replace(config, source_vocab_size=config.source_vocab_size or config.vocab_size)
    config = replace(
        config, tie_output=file.are_equal(target, output), output_bias=OUTPUT_BIAS in file.shapes
    )
    known = {
        "source_embedding.weight": source,
        "embedding.weight": target,
        "output.weight": output,
        "output_bias": OUTPUT_BIAS,
    }
    names = map_names(file, config, known, lambda n: saved_as(layout_name(n)), unused_positions)
    return config, names
