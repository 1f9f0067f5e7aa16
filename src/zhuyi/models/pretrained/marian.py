"""Marian (OPUS-MT) checkpoints in the layout of `transformers`, read as our one model."""

from dataclasses import replace

import numpy as np

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.position_tables import sinusoids
from zhuyi.models.pretrained.bart_layout import layout_name, map_layout, read_shape
from zhuyi.models.pretrained.checkpoint import Checkpoint
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array, Shards
from zhuyi.tokenizing.pretrained import MarianTokenizer
from zhuyi.tokenizing.tokenizer import Tokenizer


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
    tokenizer_settings = checkpoint.tokenizer_settings
    files = ["source.spm", "target.spm", "vocab.json"]
    files += ["target_vocab.json"] if tokenizer_settings.get("separate_vocabs") else []
    tokenizer = checkpoint.tokenizer(MarianTokenizer, files)

    file = checkpoint.tensors()
    if not _has_plain_positions(file, config):
        config = replace(config, positions="learned")
    # Several OPUS-MT models were published with a random `lm_head` beside their tied embeddings.
    config, names = map_layout(checkpoint, file, config, trusts_copies=False)
    if not file.read(names["embedding.weight"])[config.start_id].any():
        config = replace(config, start_id=None)  # so that it stays zero in fine-tuning

    def read(name: str) -> Array:
        array = file.read(names[name])
        return array[0] if name == "output_bias" else permute(name, array, to_marian=False)

    source, target = map(tokenizer_settings.get, ("source_lang", "target_lang"))
    directions = marian_directions(source, target, tokenizer)
    return checkpoint.stored("marian", config, tokenizer, directions, file, read)


def marian_directions(
    source: object, target: object, tokenizer: Tokenizer
) -> tuple[Direction, ...]:
    """One for each of the vocabulary's language tags, if it has any."""
    source_lang, target_lang = (
        code if isinstance(code, str) and languages.is_known(code) else None  # not a group's name
        for code in (source, target)
    )
    tags = tokenizer.language_tags if isinstance(tokenizer, MarianTokenizer) else []
    tagged = tuple(Direction(source_lang, tag[2:-2], tag) for tag in tags)
    return tagged or (Direction(source_lang, target_lang),)


def _read_config(checkpoint: Checkpoint) -> ModelConfig:
    setting = checkpoint.setting
    for key in ("normalize_before", "normalize_embedding", "add_final_layer_norm"):
        checkpoint.expect(key, False)
    source_size, pad_id = setting("vocab_size", int), setting("pad_token_id", int)
    shared = setting("share_encoder_decoder_embeddings", bool, True)
    require(
        pad_id != setting("eos_token_id", int),
        f"{checkpoint.config_path}: 'pad_token_id' is also the end token.",
    )
    return read_shape(
        checkpoint,
        vocab_size=source_size if shared else setting("decoder_vocab_size", int, source_size),
        source_vocab_size=None if shared else source_size,
        scale_embeddings=setting("scale_embedding", bool, False),
        start_id=setting("decoder_start_token_id", int),
        masked_id=pad_id,  # Marian itself has no logit for padding
    )


def _has_plain_positions(file: Shards, config: ModelConfig) -> bool:
    """The table is mostly left out. If it is there and isn't the sinusoids, it is used as it is."""
    for name in ("encoder.positions.table", "decoder.positions.table"):
        if layout_name(name) in file.shapes:
            saved = file.read(layout_name(name)).astype(np.float32)[: config.max_length]
            table = permute(name, sinusoids(config.max_length, config.d_model), to_marian=True)
            if saved.shape != table.shape or not np.allclose(saved, table, atol=5e-3):
                return False
    return True
