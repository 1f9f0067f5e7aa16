"""Tokens, grouped into the words that a reader sees."""

import re
from collections.abc import Sequence
from typing import Literal, TypedDict

from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import SPACE_MARK, Tokenizer, spell_piece

_TWO_LETTERS = re.compile(r"[\w'’]{2}")

Kind = Literal["prefix", "text", "end"]


class Word(TypedDict):
    text: str
    tokens: list[int]  # their positions
    kind: Kind


def spellings(tokenizer: Tokenizer, ids: Sequence[int], tokens: Sequence[str]) -> list[bytes]:
    """The UTF-8 bytes of each token of either side. One that stands for no text keeps its name."""
    if not tokenizer.is_byte_level:
        return [spell_piece(token) for token in tokens]
    return [tokenizer.spell(id_) or token.encode() for id_, token in zip(ids, tokens, strict=True)]


def words_of(tokens: Sequence[bytes], before: int) -> list[Word]:
    """The first `before` tokens are a tag or a prefix, and the last one ends the sentence."""

    def text_of(positions: Sequence[int]) -> str:
        return b"".join(tokens[position] for position in positions).decode("utf-8", "replace")

    def word(positions: Sequence[int], kind: Kind) -> Word:
        return Word(
            text=text_of(positions).strip() or SPACE_MARK, tokens=list(positions), kind=kind
        )

    end = len(tokens) - 1
    marks_spaces = any(b" " in token for token in tokens)  # else each token is a word
    groups: list[list[int]] = []
    for position in range(before, end):
        if groups and _continues(text_of(groups[-1]), tokens[position], marks_spaces):
            groups[-1].append(position)
        else:
            groups.append([position])
    prefix = [word(range(before), "prefix")] if before else []
    return [*prefix, *(word(group, "text") for group in groups), word([end], "end")]


def _continues(word: str, token: bytes, marks_spaces: bool) -> bool:
    if b"\x80" <= token < b"\xc0":  # the rest of a character that is spelt in bytes
        return True
    starts_a_letter = b"\xc0" <= token < b"\xe0"  # alphabets take two bytes, and Chinese three
    first = "a" if starts_a_letter else token.decode("utf-8", "replace")[:1]
    joins_letters = _TWO_LETTERS.fullmatch(word[-1:] + first) and needs_space(word, first)
    return marks_spaces and bool(word.isspace() or joins_letters)
