"""Marian (OPUS-MT) checkpoints in the layout of `transformers`, read as our one model."""

from dataclasses import replace

import numpy as np

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.models.config import MAX_LENGTH, ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.position_tables import sinusoids
from zhuyi.models.pretrained import Checkpoint, first_present, map_names, same_tensor
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array, TensorFile
from zhuyi.settings import build
from zhuyi.tokenizing.pretrained import MarianTokenizer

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
}
SHARED, OUTPUT, OUTPUT_BIAS = "model.shared.weight", "lm_head.weight", "final_logits_bias"
SOURCE, TARGET = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))


def marian_name(name: str) -> str:
    for ours, theirs in _RENAMES.items():
        name = name.replace(ours, theirs)
    return f"model.{name}"


def permute(name: str, array: Array, to_marian: bool) -> Array:
    """Marian's positions hold all sines, then all cosines; the paper's alternate.

    Reordering the d_model axis of every weight turns the one model into the other.
    """
    module, kind = ["", *name.split(".")][-2:]
    if name == "output_bias" or (kind == "bias" and module not in ("w_o", "w_2", "norm")):
        return array
    axis = 0 if module in ("w_o", "w_2") else -1
    halves = np.arange(array.shape[axis]).reshape(-1, 2).T.ravel()  # 0 2 4 … 1 3 5 …
    return array.take(halves if to_marian else halves.argsort(), axis)


def read_marian(checkpoint: Checkpoint) -> StoredModel:
    config = _read_config(checkpoint)
    tokenizer_settings = checkpoint.optional_json("tokenizer_config.json")
    files = ["source.spm", "target.spm", "vocab.json"]
    files += ["target_vocab.json"] if tokenizer_settings.get("separate_vocabs") else []
    tokenizer = checkpoint.tokenizer(MarianTokenizer, files)
    checkpoint.expect("eos_token_id", tokenizer.eos_id)

    file = checkpoint.tensors()
    tied = checkpoint.setting("tie_word_embeddings", bool, True)
    if tied and not config.source_vocab_size:
        source = target = output = first_present(file, SHARED, SOURCE, TARGET, OUTPUT)
    elif tied:
        source, target = SOURCE, first_present(file, TARGET, OUTPUT)
        output = target
    else:
        source, target = (first_present(file, name, SHARED) for name in (SOURCE, TARGET))
        output = OUTPUT
    if not same_tensor(file, source, target):
        config = replace(config, source_vocab_size=config.source_vocab_size or config.vocab_size)
    config = replace(
        config,
        tie_output=same_tensor(file, target, output),
        output_bias=OUTPUT_BIAS in file.shapes,
        positions="sinusoidal" if _has_plain_positions(file, config) else "learned",
    )
    known = {
        "source_embedding.weight": source,
        "embedding.weight": target,
        "output.weight": output,
        "output_bias": OUTPUT_BIAS,
    }
    names = map_names(file, config, known, marian_name)
    if not file.read(target)[config.start_id].any():
        config = replace(config, start_id=None)  # so that it stays zero in fine-tuning

    def read(name: str) -> Array:
        array = file.read(names[name])
        return array[0] if name == "output_bias" else permute(name, array, to_marian=False)

    source_lang, target_lang = (
        code if isinstance(code, str) and languages.is_known(code) else None  # not a group's name
        for code in map(tokenizer_settings.get, ("source_lang", "target_lang"))
    )
    tagged = tuple(Direction(source_lang, tag[2:-2], tag) for tag in tokenizer.language_tags)
    directions = tagged or (Direction(source_lang, target_lang),)
    return StoredModel(checkpoint.name, config, tokenizer, directions, read, file)


def _read_config(checkpoint: Checkpoint) -> ModelConfig:
    setting = checkpoint.setting
    for key in ("normalize_before", "normalize_embedding", "add_final_layer_norm"):
        checkpoint.expect(key, False)
    checkpoint.expect("decoder_ffn_dim", setting("encoder_ffn_dim", int))
    checkpoint.expect("decoder_attention_heads", setting("encoder_attention_heads", int))
    source_size, shared = (
        setting("vocab_size", int),
        setting("share_encoder_decoder_embeddings", bool, True),
    )
    pad_id = setting("pad_token_id", int)
    values = {
        "vocab_size": source_size if shared else setting("decoder_vocab_size", int, source_size),
        "source_vocab_size": None if shared else source_size,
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
        "scale_embeddings": setting("scale_embedding", bool, False),
        "start_id": setting("decoder_start_token_id", int),
        "masked_id": pad_id,  # Marian itself has no logit for padding
    }
    require(
        pad_id != setting("eos_token_id", int),
        f"{checkpoint.config_path}: 'pad_token_id' is also the end token.",
    )
    return build(ModelConfig, values, str(checkpoint.config_path))


def _has_plain_positions(file: TensorFile, config: ModelConfig) -> bool:
    """The table is mostly left out. If it is there and isn't the sinusoids, it is used as it is."""
    for name in ("encoder.positions.table", "decoder.positions.table"):
        if marian_name(name) in file.shapes:
            saved = file.read(marian_name(name)).astype(np.float32)[: config.max_length]
            table = permute(name, sinusoids(config.max_length, config.d_model), to_marian=True)
            if saved.shape != table.shape or not np.allclose(saved, table, atol=5e-3):
                return False
    return True
