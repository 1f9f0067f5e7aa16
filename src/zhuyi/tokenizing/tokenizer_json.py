"""Tokenizers that come as `tokenizer.json`, run by the `tokenizers` library."""

import ctypes
import sys
from collections.abc import Mapping

from zhuyi.errors import require
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import SPACE_MARK, Tokenizer

TOKENIZER_JSON = "tokenizer.json"

# A byte-level piece shows a printable byte as itself, and the others as the letters from U+0100.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = dict(enumerate(sorted(set(range(0x100)) - set(_PRINTABLE)), 0x100))


class JsonTokenizer(Tokenizer):
    """SentencePiece's kind of pieces, or byte-level ones. Its special tokens are the tags."""

    kind = "json"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        import tokenizers

        super().__init__(files)
        content = files[TOKENIZER_JSON]
        try:
            self._backend = backend = tokenizers.Tokenizer.from_buffer(content)
        except Exception as error:  # the library has no error class of its own
            raise ValueError(error) from None
        _return_freed_memory()
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True  # a literal </s> stays text
        self.is_byte_level = isinstance(backend.decoder, tokenizers.decoders.ByteLevel)
        added = backend.get_added_tokens_decoder()
        size = max(backend.get_vocab_size(with_added_tokens=False), max(added, default=0) + 1)
        pieces = [backend.id_to_token(id_) or "" for id_ in range(size)]
        require(
            self.is_byte_level or any(piece.startswith(SPACE_MARK) for piece in pieces),
            f"Its {TOKENIZER_JSON} has neither SentencePiece's nor byte-level pieces.",
        )
        self.source_pieces = self.target_pieces = pieces
        self.tags = {token.content: id_ for id_, token in added.items() if token.special}
        for special in ("</s>", "<unk>"):
            require(special in pieces, f"Its {TOKENIZER_JSON} has no {special}.")
        self.eos_id = self.source_eos_id = pieces.index("</s>")
        self.unk_id = pieces.index("<unk>")
        self.silent_ids = frozenset({self.eos_id, self.unk_id, *self.tags.values()})
        self._reserved = self.silent_ids - {self.unk_id}

    def encode_target(self, text: str) -> list[int]:
        ids: list[int] = self._backend.encode(text, add_special_tokens=False).ids
        if self._reserved.isdisjoint(ids):
            return ids
        # A unigram model has the special tokens among its pieces, and finds them in text.
        return [
            part for id_ in ids for part in (self._letters(id_) if id_ in self._reserved else [id_])
        ]

    encode_source = encode_target  # the file has its own normalisation

    def _letters(self, id_: int) -> list[int]:
        found = map(self._backend.token_to_id, self.target_pieces[id_])
        return [self.unk_id if letter is None else letter for letter in found]

    def encode_phrase(self, text: str, after: str = "a") -> list[int]:
        if not self.is_byte_level:
            return super().encode_phrase(text, after)
        is_spaced = after[-1:].isspace() or needs_space(after, text)
        return self.encode_target(f" {text}" if is_spaced else text)

    def spell(self, id_: int) -> bytes:
        if not self.is_byte_level or id_ in self.silent_ids or id_ >= len(self.target_pieces):
            return super().spell(id_)
        piece = self.target_pieces[id_]
        try:
            return piece.translate(_BYTES).encode("latin-1")
        except UnicodeEncodeError:  # a word that was added as it is written
            return piece.encode()


def _return_freed_memory() -> None:
    """Parsing NLLB's file takes over 200 MB for a moment, which glibc would otherwise keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class BartTokenizer(JsonTokenizer):
    """Each source starts with `<s>`."""

    kind = "bart"

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        require("<s>" in self.tags, f"Its {TOKENIZER_JSON} has no <s>.")

    def encode_input(self, prefix: str, text: str) -> list[int]:
        return [self.tags["<s>"], *super().encode_input(prefix, text)]


def byte_level_json(vocabulary: str, merges: str, add_prefix_space: bool) -> bytes:
    """The `tokenizer.json` for the paths of a BART's `vocab.json` and `merges.txt`."""
    import tokenizers

    try:
        backend = tokenizers.Tokenizer(tokenizers.models.BPE.from_file(vocabulary, merges))
    except Exception as error:
        raise ValueError(error) from None
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    backend.decoder = tokenizers.decoders.ByteLevel()
    special = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
    backend.add_special_tokens([s for s in special if backend.token_to_id(s) is not None])
    return str(backend.to_str()).encode()
