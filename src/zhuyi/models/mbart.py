"""mBART-50 checkpoints: BART with its norms first, and a language's tag at each side's start."""

from zhuyi.errors import require
from zhuyi.models.bart_layout import read_shape, read_start_id, read_weights
from zhuyi.models.language_tags import MBART_50
from zhuyi.models.multilingual import read_tagged_tokenizer
from zhuyi.models.pretrained import Checkpoint
from zhuyi.models.stored import StoredModel


def read_mbart(checkpoint: Checkpoint) -> StoredModel:
    require(
        checkpoint.tokenizer_class == "MBart50Tokenizer",
        f"{checkpoint.name} has a {checkpoint.tokenizer_class or 'MBartTokenizer'}, which places "
        "its language tags otherwise. Of the mBARTs, only mBART-50 is supported.",
    )
    config = read_shape(
        checkpoint,
        positions="learned",
        norm="pre",
        embedding_norm=True,
        scale_embeddings=checkpoint.setting("scale_embedding", bool, False),
        start_id=read_start_id(checkpoint),
    )
    tokenizer, directions = read_tagged_tokenizer(
        checkpoint, r"[a-z]{2,3}_[A-Z]{2}", [*MBART_50.split(), "<mask>"]
    )
    return read_weights(checkpoint, "mbart", config, tokenizer, directions)
