"""BART checkpoints: the paper's model, with learned positions and a norm on the embeddings."""

from dataclasses import replace

from zhuyi.errors import UserError, require
from zhuyi.models.bart_layout import read_shape, read_start_id, read_weights
from zhuyi.models.directions import Direction
from zhuyi.models.pretrained import Checkpoint
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.tokenizer_json import TOKENIZER_JSON, BartTokenizer, byte_level_json


def read_bart(checkpoint: Checkpoint) -> StoredModel:
    config = read_shape(
        checkpoint,
        positions="learned",
        embedding_norm=True,
        scale_embeddings=checkpoint.setting("scale_embedding", bool, False),
        start_id=read_start_id(checkpoint),
    )
    model = read_weights(checkpoint, "bart", config, _tokenizer(checkpoint), (Direction(),))
    return replace(model, split=False, translates=False)  # it was trained on whole English texts


def _tokenizer(checkpoint: Checkpoint) -> BartTokenizer:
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
