"""The tokenizer of a CTranslate2 model: a text's pieces are looked up in the model's own lists."""

import json
import re
from collections.abc import Iterable, Mapping

from zhuyi.errors import require
from zhuyi.tokenizing.pretrained import LANGUAGE_TAG, require_same_pieces
from zhuyi.tokenizing.subwords import open_sentencepiece
from zhuyi.tokenizing.tokenizer import Tokenizer, plain_source

VOCABULARIES, SOURCE_MODEL, TARGET_MODEL = "vocabularies.json", "source.spm", "target.spm"
# Those of NLLB, mBART-50 and M2M-100, which name the source's language and the target's.
_MANY_TO_MANY_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}|__[a-z]{2,3}__")
_FEWEST_TAGS = 50  # of such a model; a few ordinary pieces may look like them
_SPECIAL = re.compile(r"<(pad|blank|mask|extra_id_\d+|row \d+|back-translated)>")


class ListedPieces(Tokenizer):
    """SentencePiece cuts the text. For a model that comes without it, spaces do.

    `VOCABULARIES` holds the `source` and `target` lists, the names of the special tokens, and
    whether a source gets `bos_token` before it and `eos_token` after it.
    """

    kind = "ctranslate2"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        listed = json.loads(files[VOCABULARIES])
        self.source_pieces = listed["source"]
        self.target_pieces = listed["target"] or self.source_pieces
        source_ids = {piece: id_ for id_, piece in enumerate(self.source_pieces)}
        target_ids = {piece: id_ for id_, piece in enumerate(self.target_pieces)}
        bos, eos, unk = (listed[f"{name}_token"] for name in ("bos", "eos", "unk"))
        needed = [(target_ids, eos), (target_ids, unk), (source_ids, unk)]
        needed += [(source_ids, eos)] if listed["add_source_eos"] else []
        needed += [(source_ids, bos)] if listed["add_source_bos"] else []
        for ids, token in needed:
            require(token in ids, f"Its vocabulary has no {token}.")
        self.eos_id, self.unk_id = target_ids[eos], target_ids[unk]
        self._source_unk_id = source_ids[unk]
        self.source_eos_id = source_ids.get(eos, self._source_unk_id)
        self._before = [source_ids[bos]] if listed["add_source_bos"] else []
        self.source_ends = {k: listed[k] for k in ("add_source_bos", "add_source_eos", "bos_token")}
        tags = [*filter(LANGUAGE_TAG.fullmatch, source_ids), *many_to_many_tags(source_ids)]
        self.tags = {tag: source_ids[tag] for tag in tags}
        special = {bos, eos, unk, listed["target_prefix"], *tags}
        self.silent_ids = frozenset(
            id_
            for piece, id_ in target_ids.items()
            if piece in special or _SPECIAL.fullmatch(piece)
        )
        for ids in (source_ids, target_ids):  # a literal </s> stays text
            ids.pop(bos, None)
            ids.pop(eos, None)
        self._source_ids, self._target_ids = source_ids, target_ids

        self._source_model = self._target_model = None
        if SOURCE_MODEL in files:
            self._source_model = self._target_model = open_sentencepiece(files[SOURCE_MODEL])
            # One model may have been learned from both languages, whose lists then share it out.
            require_same_pieces(
                self._source_model, source_ids | target_ids, "its SentencePiece model"
            )
        else:
            self.units = "symbols"
        if TARGET_MODEL in files:
            self._target_model = open_sentencepiece(files[TARGET_MODEL])

    def encode_source(self, text: str) -> list[int]:
        text, model = plain_source(text), self._source_model
        pieces = model.encode(text, out_type=str) if model else text.split()
        return [self._source_ids.get(piece, self._source_unk_id) for piece in pieces]

    def encode_target(self, text: str) -> list[int]:
        ids, model = self._target_ids, self._target_model
        if not model:
            return [ids.get(symbol, self.unk_id) for symbol in text.split()]
        # Many packages have only the source's model. A piece that the target lacks is spelt out.
        pieces = model.encode(text, out_type=str)
        return [ids.get(part, self.unk_id) for p in pieces for part in ([p] if p in ids else p)]

    def encode_input(self, prefix: str, text: str) -> list[int]:
        *ids, end = *self._before, *super().encode_input(prefix, text)
        has_end = self.source_ends["add_source_eos"] or not ids  # no source may be empty
        return [*ids, end] if has_end else ids

    def spell(self, id_: int) -> bytes:
        spelling = super().spell(id_)
        return spelling if self._source_model or not spelling else b" " + spelling


def many_to_many_tags(pieces: Iterable[str]) -> list[str]:
    tags = [*filter(_MANY_TO_MANY_TAG.fullmatch, pieces)]
    return tags if len(tags) >= _FEWEST_TAGS else []
