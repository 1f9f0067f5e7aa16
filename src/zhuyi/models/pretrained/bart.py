"""BART checkpoints, and those of its many-to-many kin: mBART-50, M2M-100 and NLLB-200."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction, many_to_many
from zhuyi.models.pretrained.bart_layout import UNUSED_POSITIONS, map_layout, read_shape
from zhuyi.models.pretrained.checkpoint import Checkpoint
from zhuyi.models.pretrained.language_tags import M2M_100, MBART_50, NLLB_200, WMT_21
from zhuyi.models.stored import StoredModel
from zhuyi.models.tensors import Array, Rows
from zhuyi.tokenizing.fairseq import MODEL, VOCABULARY, FairseqTokenizer
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.tokenizing.tokenizer_json import (
    TOKENIZER_JSON,
    BartTokenizer,
    JsonTokenizer,
    byte_level_json,
)

_NLLB_LICENCE = "cc-by-nc-4.0"  # for a copy that has lost its card


def read_bart(checkpoint: Checkpoint) -> StoredModel:
    """The paper's model, with learned positions and a norm on the embeddings."""
    config = _read_config(checkpoint, positions="learned", embedding_norm=True)
    model = _read_weights(checkpoint, "bart", config, _bart_tokenizer(checkpoint), (Direction(),))
    return replace(model, split=False, translates=False)  # it was trained on whole English texts


def read_mbart(checkpoint: Checkpoint) -> StoredModel:
    """BART with its norms first, and a language's tag at each side's start."""
    require(
        checkpoint.tokenizer_class == "MBart50Tokenizer",
        f"{checkpoint.name} has a {checkpoint.tokenizer_class or 'MBartTokenizer'}, which places "
        "its language tags otherwise. Of the mBARTs, only mBART-50 is supported.",
    )
    config = _read_config(checkpoint, positions="learned", norm="pre", embedding_norm=True)
    tagged = _tagged_tokenizer(checkpoint, r"[a-z]{2,3}_[A-Z]{2}", [*MBART_50.split(), "<mask>"])
    return _read_weights(checkpoint, "mbart", config, *tagged)


def read_m2m_100(checkpoint: Checkpoint) -> StoredModel:
    """M2M-100 and NLLB-200 are one pre-norm architecture, with two tokenizers."""
    checkpoint.expect("pad_token_id", 1)  # positions count on from it
    config = _read_config(checkpoint, usually_scaled=True, positions="fairseq", norm="pre")
    settings = checkpoint.tokenizer_settings
    if checkpoint.tokenizer_class == "NllbTokenizer":
        require(
            not settings.get("legacy_behaviour"),
            f"{checkpoint.name} sets 'legacy_behaviour', which puts the language tag last. "
            "That isn't supported.",
        )
        tags = [*NLLB_200.split(), "<mask>"]
        tagged = _tagged_tokenizer(checkpoint, r"[a-z]{3}_[A-Z][a-z]{3}", tags)
        model = _read_weights(checkpoint, "nllb", config, *tagged)
        return replace(model, licence=model.licence or _NLLB_LICENCE)
    require(
        checkpoint.tokenizer_class in ("", "M2M100Tokenizer"),
        f"{checkpoint.name} has a {checkpoint.tokenizer_class}, and only M2M-100's and NLLB's "
        "are supported.",
    )
    codes = WMT_21 if settings.get("language_codes") == "wmt21" else M2M_100
    tags = [f"__{code}__" for code in codes.split()]
    tagged = _tagged_tokenizer(checkpoint, r"__[a-z]{2,3}__", tags, has_vocabulary=True)
    return _read_weights(checkpoint, "m2m_100", config, *tagged)


def _read_config(
    checkpoint: Checkpoint, usually_scaled: bool = False, **of_the_family: Any
) -> ModelConfig:
    """The decoder starts from the end token, unless the checkpoint names another."""
    setting, key = checkpoint.setting, "decoder_start_token_id"
    if (start_id := checkpoint.generation_settings.get(key)) is None:
        start_id = setting(key, int, setting("eos_token_id", int, 2))
    is_scaled = setting("scale_embedding", bool, usually_scaled)
    return read_shape(checkpoint, scale_embeddings=is_scaled, start_id=start_id, **of_the_family)


def _read_weights(
    checkpoint: Checkpoint,
    family: str,
    config: ModelConfig,
    tokenizer: Tokenizer,
    directions: tuple[Direction, ...],
) -> StoredModel:
    file = checkpoint.tensors()
    config, names = map_layout(checkpoint, file, config, UNUSED_POSITIONS)

    def read(name: str) -> Array | Rows:
        if name == "output_bias":
            return file.read(names[name]).ravel()
        if name.endswith("positions.table"):
            return file.read(names[name])[UNUSED_POSITIONS:]
        return Rows(file, names[name])

    return checkpoint.stored(family, config, tokenizer, directions, file, read)


def _bart_tokenizer(checkpoint: Checkpoint) -> BartTokenizer:
    require(
        checkpoint.tokenizer_class in ("", "BartTokenizer", "RobertaTokenizer"),
        f"{checkpoint.name} has a {checkpoint.tokenizer_class}, and only BART's own is supported.",
    )
    if checkpoint.optional(TOKENIZER_JSON):
        return checkpoint.tokenizer(BartTokenizer, [TOKENIZER_JSON])
    checkpoint.require_no_added_words()
    vocabulary, merges = (str(checkpoint.path(name)) for name in ("vocab.json", "merges.txt"))
    add_prefix_space = bool(checkpoint.tokenizer_settings.get("add_prefix_space"))
    try:
        made = byte_level_json(vocabulary, merges, add_prefix_space)
    except ValueError as error:
        raise UserError(f"{vocabulary} or {merges} is damaged: {error}") from None
    return checkpoint.tokenizer(BartTokenizer, [], {TOKENIZER_JSON: made})


def _tagged_tokenizer(
    checkpoint: Checkpoint, tag_pattern: str, usual: Sequence[str], has_vocabulary: bool = False
) -> tuple[Tokenizer, tuple[Direction, ...]]:
    """`usual` are the tokens that follow SentencePiece's, unless the checkpoint lists its own."""
    tokenizer: Tokenizer
    if not has_vocabulary and checkpoint.optional(TOKENIZER_JSON):
        tokenizer = checkpoint.tokenizer(JsonTokenizer, [TOKENIZER_JSON])
    else:
        checkpoint.require_no_added_words()
        files = [MODEL, VOCABULARY] if has_vocabulary else [MODEL]
        tokenizer = checkpoint.tokenizer(FairseqTokenizer, files)
        pieces = len(tokenizer.target_pieces)
        added = {token: id_ for token, (id_, _) in checkpoint.added_tokens.items() if id_ >= pieces}
        if has_vocabulary or not any(re.fullmatch(tag_pattern, token) for token in added):
            added = {token: id_ for id_, token in enumerate(usual, pieces)}
        tokenizer.add_tags(added)
    tags = [tag for tag in tokenizer.tags if re.fullmatch(tag_pattern, tag)]
    require(tags, f"{checkpoint.name}'s tokenizer has no language tags.")
    return tokenizer, many_to_many(sorted(tags))
