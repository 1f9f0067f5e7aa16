"""The SentencePiece tokenizers of mBART-50, M2M-100 and NLLB, with a token for each language."""

import json
from collections.abc import Mapping

from zhuyi.errors import require
from zhuyi.tokenizing.pretrained import by_id, read_vocabulary, require_same_pieces
from zhuyi.tokenizing.subwords import all_pieces, open_sentencepiece
from zhuyi.tokenizing.tokenizer import Tokenizer

MODEL, VOCABULARY, ADDED = "sentencepiece.bpe.model", "vocab.json", "added_tokens.json"

_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


class FairseqTokenizer(Tokenizer):
    """M2M-100 looks each piece up in `vocab.json`. The others add 1 to SentencePiece's id, since
    they start with four special tokens where it has three. `ADDED` gives the tags' ids."""

    kind = "fairseq"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self._processor = open_sentencepiece(files[MODEL])
        self._ids = read_vocabulary(files, VOCABULARY) if VOCABULARY in files else None
        if self._ids:
            require_same_pieces(self._processor, self._ids, MODEL)
        pieces = by_id(self._ids) if self._ids else _SPECIAL + all_pieces(self._processor)[3:]
        require(pieces[:4] == _SPECIAL, f"{VOCABULARY} doesn't start with {' '.join(_SPECIAL)}.")
        self.source_pieces = self.target_pieces = pieces
        self.eos_id = self.source_eos_id = _SPECIAL.index("</s>")
        self.unk_id = _SPECIAL.index("<unk>")
        self.add_tags(json.loads(files.get(ADDED, "{}")))

    def add_tags(self, tags: Mapping[str, int]) -> None:
        """Their ids follow those of the pieces."""
        pieces = list(self.target_pieces)
        for tag, id_ in sorted(tags.items(), key=lambda entry: entry[1]):
            require(id_ - len(pieces) in range(2**16), f"The token {tag} can't have the id {id_}.")
            pieces += [*[""] * (id_ - len(pieces)), tag]
        self.source_pieces = self.target_pieces = pieces
        self.tags, self._files[ADDED] = tags, json.dumps(tags).encode()
        self.silent_ids = frozenset({*range(len(_SPECIAL)), *tags.values()})

    def encode_target(self, text: str) -> list[int]:
        if ids := self._ids:
            return [ids.get(p, self.unk_id) for p in self._processor.encode(text, out_type=str)]
        return [id_ + 1 if id_ else self.unk_id for id_ in self._processor.encode(text)]

    encode_source = encode_target  # the model file has its own normalisation
