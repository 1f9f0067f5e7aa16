"""What every vocabulary offers, whoever made it."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from types import MappingProxyType
from typing import ClassVar, Self

from zhuyi.tokenizing.spacing import needs_space

SPACE_MARK = "▁"
BACK_TRANSLATED = "<back-translated>"  # the tag of a source that a model made
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
# Whatever some reader takes for the end of a line, and control characters other than the tab.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ufffd]+")


def plain_source(text: str) -> str:
    """Undo what saving or pasting does: é as two characters, and no-break spaces.

    Only a source is touched. A target is learned exactly as it was written.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def spell_piece(piece: str) -> bytes:
    """The UTF-8 bytes of one of SentencePiece's pieces, such as `▁cat` or `<0xE7>`."""
    byte = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace(SPACE_MARK, " ").encode()


class Tokenizer(ABC):
    """Text to ids and back. Encoding never adds the end token."""

    kind: ClassVar[str]
    units: str = "subwords"
    is_byte_level = False  # pieces stand for bytes, so that any text can be spelt
    eos_id: int
    source_eos_id: int
    unk_id: int
    silent_ids: frozenset[int]  # target ids that stand for no text
    banned_ids: tuple[int, ...] = ()  # target ids that the search must not choose
    source_pieces: Sequence[str]
    target_pieces: Sequence[str]
    tags: Mapping[str, int] = MappingProxyType({})  # tokens that no text encodes to

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = dict(files)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(files)

    def files(self) -> dict[str, bytes]:
        """What `from_files` needs, by file name."""
        return self._files

    @property
    def is_shared(self) -> bool:
        """Whether one vocabulary serves both sides."""
        return self.source_pieces == self.target_pieces

    @abstractmethod
    def encode_target(self, text: str) -> list[int]: ...

    def encode_source(self, text: str) -> list[int]:
        return self.encode_target(plain_source(text))

    def encode_input(self, prefix: str, text: str) -> list[int]:
        """What the encoder takes: a direction's tag or prefix, the text, and the end token."""
        if (tag := prefix.rstrip()) in self.tags:
            return [self.tags[tag], *self.encode_source(text), self.source_eos_id]
        return [*self.encode_source(prefix + text), self.source_eos_id]

    def encode_phrase(self, text: str, after: str = "a") -> list[int]:
        """Target ids for `text` in mid-sentence: after a space, unless either script has none."""
        if after and not after[-1].isspace() and not needs_space(after, text):
            lead, ids = self.encode_target("。"), self.encode_target(f"。{text}")
            if ids[: len(lead)] == lead and self.decode(ids[len(lead) :]) == text:
                return ids[len(lead) :]
        return self.encode_target(text)

    def decode(self, ids: Sequence[int]) -> str:
        """Bytes that make no character are dropped, rather than shown as replacement marks."""
        return b"".join(map(self._spelling, ids)).decode("utf-8", "ignore").removeprefix(" ")

    def decode_source(self, ids: Sequence[int]) -> str:
        """A tokenizer with two vocabularies overrides this, if it can get a source's text back."""
        return self.decode(ids)

    def decode_line(self, ids: Sequence[int]) -> str:
        """Like `decode`, but one line whatever the model emitted."""
        return _UNPRINTABLE.sub(" ", self.decode(ids)).strip()

    def continues_a_word(self, id_: int) -> bool:
        """Whether the token would join the letters or digits before it."""
        first = self._spelling(id_).decode("utf-8", "replace")[:1]
        return (first.isalnum() or first == "\ufffd") and needs_space("a", first)

    def is_blank(self, id_: int) -> bool:
        """Whether a translation made only of such tokens would be empty."""
        spelling = self._spelling(id_)
        if len(spelling) == 1 and 0x80 <= spelling[0] < 0xC0:
            return False  # the end of a character that was spelt in bytes
        return not self.decode_line([id_])

    def blank_ids(self, vocab_size: int) -> list[int]:
        pieces, silent = self.target_pieces, self.silent_ids

        def is_wordlike(id_: int) -> bool:  # far quicker to tell than to spell
            last = pieces[id_][-1:] if id_ < len(pieces) and id_ not in silent else ""
            return last.isalnum() and (last.isascii() or not self.is_byte_level)

        return [id_ for id_ in range(vocab_size) if not is_wordlike(id_) and self.is_blank(id_)]

    def spell(self, id_: int) -> bytes:
        """The UTF-8 bytes that a target id adds to the text."""
        if id_ in self.silent_ids or id_ >= len(self.target_pieces):
            return b""
        return spell_piece(self.target_pieces[id_])

    @cached_property
    def _spelling(self) -> Callable[[int], bytes]:
        """Filled as ids are met: spelling a whole vocabulary would slow the start."""
        return cache(self.spell)
