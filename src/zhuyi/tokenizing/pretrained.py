"""The tokenizers of Marian, Firefox and T5 models. They give the ids that their makers' give.

One difference is on purpose: a literal `</s>` or `<pad>` in a user's text stays text.
"""

import json
import re
from collections.abc import Mapping
from itertools import compress, count

import sentencepiece

from zhuyi.errors import require
from zhuyi.tokenizing.subwords import all_pieces, open_sentencepiece
from zhuyi.tokenizing.tokenizer import Tokenizer, plain_source

LANGUAGE_TAG = re.compile(r">>([^<>\s]+)<<")
_COMMON_PIECES = 2000
_MOST_LACKING = 0.3


class MarianTokenizer(Tokenizer):
    """SentencePiece cuts the text; the ids come from `vocab.json`."""

    kind = "marian"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self._source_sentencepiece = open_sentencepiece(files["source.spm"])
        self._target_sentencepiece = open_sentencepiece(files["target.spm"])
        self._source_ids = self._target_ids = read_vocabulary(files, "vocab.json")
        self.source_pieces = self.target_pieces = by_id(self._source_ids)
        if "target_vocab.json" in files:
            self._target_ids = read_vocabulary(files, "target_vocab.json")
            self.target_pieces = by_id(self._target_ids)
        require_same_pieces(self._source_sentencepiece, self._source_ids, "source.spm")
        require_same_pieces(self._target_sentencepiece, self._target_ids, "target.spm")
        self.source_eos_id, self.eos_id = self._source_ids["</s>"], self._target_ids["</s>"]
        self.unk_id = self._target_ids["<unk>"]
        self.silent_ids = frozenset(
            {self.eos_id, self.unk_id, self._target_ids.get("<pad>", self.unk_id)}
        )

    @property
    def language_tags(self) -> list[str]:
        return [piece for piece in self.source_pieces if LANGUAGE_TAG.fullmatch(piece)]

    def encode_source(self, text: str) -> list[int]:
        tag = LANGUAGE_TAG.match(text)
        pieces = [tag[0]] if tag else []
        pieces += self._source_sentencepiece.encode(text[tag.end() if tag else 0 :], out_type=str)
        unknown = self._source_ids["<unk>"]
        return [self._source_ids.get(piece, unknown) for piece in pieces]

    def encode_target(self, text: str) -> list[int]:
        pieces = self._target_sentencepiece.encode(text, out_type=str)
        return [self._target_ids.get(piece, self.unk_id) for piece in pieces]


class FirefoxTokenizer(Tokenizer):
    """SentencePiece's own ids, from `vocab.spm`, or from `srcvocab.spm` and `trgvocab.spm`."""

    kind = "firefox"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        if "vocab.spm" in files:
            self._source = self._target = open_sentencepiece(files["vocab.spm"])
            self.source_pieces = self.target_pieces = all_pieces(self._target)
        else:
            self._source = open_sentencepiece(files["srcvocab.spm"])
            self._target = open_sentencepiece(files["trgvocab.spm"])
            self.source_pieces, self.target_pieces = map(all_pieces, (self._source, self._target))
        self.source_eos_id, self.eos_id = self._source.eos_id(), self._target.eos_id()
        require(min(self.source_eos_id, self.eos_id) >= 0, "Its vocabulary has no end token.")
        self.unk_id = self._target.unk_id()
        is_control = self._target.is_control(list(range(len(self._target))))
        self.silent_ids = frozenset({self.unk_id, *compress(count(), is_control)})
        self.banned_ids = tuple(sorted(self.silent_ids - {self.eos_id}))

    def encode_source(self, text: str) -> list[int]:
        return list(self._source.encode(plain_source(text)))

    def encode_target(self, text: str) -> list[int]:
        return list(self._target.encode(text))


class T5Tokenizer(Tokenizer):
    """SentencePiece's own ids. The model's rows beyond them stand for no text."""

    kind = "t5"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self._processor = open_sentencepiece(files["spiece.model"])
        self.source_pieces = self.target_pieces = all_pieces(self._processor)
        self.eos_id = self.source_eos_id = self._processor.eos_id()
        self.unk_id = self._processor.unk_id()
        unused = self._processor.pad_id(), self._processor.bos_id()
        self.silent_ids = frozenset({self.eos_id, self.unk_id, *unused})

    def encode_target(self, text: str) -> list[int]:
        ids: list[int] = self._processor.encode(text)
        return ids

    encode_source = encode_target  # the model file has its own normalisation


def read_vocabulary(files: Mapping[str, bytes], name: str) -> dict[str, int]:
    ids = json.loads(files[name])
    require(
        isinstance(ids, dict)
        and all(type(id_) is int and 0 <= id_ < 2**24 for id_ in ids.values()),
        f"{name} is not a table of pieces and ids.",
    )
    for special in ("</s>", "<unk>"):
        require(special in ids, f"{name} has no {special}.")
    return dict(ids)


def require_same_pieces(
    processor: sentencepiece.SentencePieceProcessor, ids: Mapping[str, int], name: str
) -> None:
    """A vocabulary may leave rare pieces out. One that lacks the commonest is another model's."""
    common = processor.id_to_piece(list(range(3, min(len(processor), _COMMON_PIECES))))
    lacking = sum(piece not in ids for piece in common)
    require(
        lacking <= len(common) * _MOST_LACKING,
        f"Its vocabulary doesn't fit {name}: it lacks {lacking:,} of the {len(common):,} commonest "
        "pieces, so translations would be nonsense. A later revision (NAME@refs/pr/N) may mend it.",
    )


def by_id(ids: dict[str, int]) -> list[str]:
    pieces = [""] * (max(ids.values()) + 1)
    for piece, id_ in ids.items():
        pieces[id_] = piece
    return pieces
