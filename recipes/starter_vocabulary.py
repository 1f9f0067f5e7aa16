"""Copy a model, with no subword of over two Chinese characters, and with a back-translation tag.

python recipes/starter_vocabulary.py MODEL OUT

A long subword, such as a whole term, leaves attention nothing to align. The other subwords keep
their embeddings. A model whose vocabulary is already so is copied as it is.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import regex
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.tokenizer import BACK_TRANSLATED

MAX_CHINESE_CHARACTERS = 2


def with_short_subwords(model: StoredModel) -> StoredModel:
    vocabulary = ModelProto.FromString(model.tokenizer.files()["subwords.model"])
    # Each entry of the new vocabulary, with its row in the old embeddings.
    kept = [
        (row, entry)
        for row, entry in enumerate(vocabulary.pieces)
        if len(regex.findall(r"\p{Han}", entry.piece)) <= MAX_CHINESE_CHARACTERS
    ]
    if BACK_TRANSLATED not in model.tokenizer.tags:  # it starts as a copy of the last tag
        row = max(model.tokenizer.tags.values())
        tag = ModelProto.SentencePiece(piece=BACK_TRANSLATED, type=vocabulary.pieces[row].type)
        kept.insert(row + 1, (row, tag))
    rows, entries = zip(*kept, strict=True)
    shortened = ModelProto(
        pieces=entries,
        trainer_spec=vocabulary.trainer_spec,
        normalizer_spec=vocabulary.normalizer_spec,
    )
    weights = {
        name: array[list(rows)] if len(array) == model.config.vocab_size else array
        for name, array in model.weights().items()
    }
    return replace(
        model,
        config=replace(model.config, vocab_size=len(rows)),
        tokenizer=Subwords({"subwords.model": shortened.SerializeToString()}),
        read=weights.__getitem__,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    asked = parser.parse_args()
    write_model(asked.out, with_short_subwords(open_model(asked.model)))
