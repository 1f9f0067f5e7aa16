"""M2M-100 and NLLB-200 checkpoints: one pre-norm architecture, with two tokenizers."""

from dataclasses import replace

from zhuyi.errors import require
from zhuyi.models.bart_layout import read_shape, read_start_id, read_weights
from zhuyi.models.language_tags import M2M_100, NLLB_200, WMT_21
from zhuyi.models.multilingual import read_tagged_tokenizer
from zhuyi.models.pretrained import Checkpoint
from zhuyi.models.stored import StoredModel

_NLLB_LICENCE = "cc-by-nc-4.0"  # for a copy that has lost its card


def read_m2m_100(checkpoint: Checkpoint) -> StoredModel:
    checkpoint.expect("pad_token_id", 1)  # positions count on from it
    config = read_shape(
        checkpoint,
        positions="fairseq",
        norm="pre",
        scale_embeddings=checkpoint.setting("scale_embedding", bool, True),
        start_id=read_start_id(checkpoint),
    )
    settings = checkpoint.tokenizer_settings
    if checkpoint.tokenizer_class == "NllbTokenizer":
        require(
            not settings.get("legacy_behaviour"),
            f"{checkpoint.name} sets 'legacy_behaviour', which puts the language tag last. "
            "That isn't supported.",
        )
        tagged = read_tagged_tokenizer(
            checkpoint, r"[a-z]{3}_[A-Z][a-z]{3}", [*NLLB_200.split(), "<mask>"]
        )
        model = read_weights(checkpoint, "nllb", config, *tagged)
        return replace(model, licence=model.licence or _NLLB_LICENCE)
    require(
        checkpoint.tokenizer_class in ("", "M2M100Tokenizer"),
        f"{checkpoint.name} has a {checkpoint.tokenizer_class}, and only M2M-100's and NLLB's "
        "are supported.",
    )
    codes = WMT_21 if settings.get("language_codes") == "wmt21" else M2M_100
    tags = [f"__{code}__" for code in codes.split()]
    tagged = read_tagged_tokenizer(checkpoint, r"__[a-z]{2,3}__", tags, has_vocabulary=True)
    return read_weights(checkpoint, "m2m_100", config, *tagged)
