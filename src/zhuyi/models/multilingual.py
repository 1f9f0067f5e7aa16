"""The tokenizer and the languages of a many-to-many checkpoint."""

import re
from collections.abc import Sequence

from zhuyi.errors import require
from zhuyi.models.directions import Direction, many_to_many
from zhuyi.models.pretrained import Checkpoint
from zhuyi.tokenizing.fairseq import MODEL, VOCABULARY, FairseqTokenizer
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.tokenizing.tokenizer_json import TOKENIZER_JSON, JsonTokenizer


def read_tagged_tokenizer(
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
