"""Tokens, grouped into the words that a reader sees."""

import re
from collections.abc import Sequence
from typing import Literal, TypedDict

from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import SPACE_MARK

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_LETTERS = re.compile(r"[\w'’]{2}")


class Word(TypedDict):
    text: str
    tokens: list[int]  # their positions
    kind: Literal["prefix", "text", "end"]


def words_of(tokens: Sequence[str], before: int, after: int) -> list[Word]:
    """The first `before` tokens are a tag or a prefix, and the last `after` end the sentence."""
    end = len(tokens) - after
    marks_spaces = any(SPACE_MARK in token for token in tokens)  # else each token is a word
    groups: list[list[int]] = []
    for position in range(before, end):
        so_far = _spelling(tokens, groups[-1]) if groups else None
        if so_far is not None and _continues(so_far, _spelling(tokens, [position]), marks_spaces):
            groups[-1].append(position)
        else:
            groups.append([position])

    def word(positions: Sequence[int], kind: Literal["prefix", "text", "end"]) -> Word:
        text = _spelling(tokens, positions).decode("utf-8", "replace").strip()
        return Word(text=text or SPACE_MARK, tokens=list(positions), kind=kind)

    prefix = [word(range(before), "prefix")] if before else []
    ending = [word([position], "end") for position in range(end, len(tokens))]
    return [*prefix, *(word(group, "text") for group in groups), *ending]


def _spelling(tokens: Sequence[str], positions: Sequence[int]) -> bytes:
    return b"".join(
        bytes.fromhex(byte[1])
        if (byte := _BYTE_TOKEN.fullmatch(tokens[position]))
        else tokens[position].replace(SPACE_MARK, " ").encode()
        for position in positions
    )


def _continues(word: bytes, token: bytes, marks_spaces: bool) -> bool:
    if token[:1] and 0x80 <= token[0] < 0xC0:  # the rest of a character that is spelt in bytes
        return True
    before, after = word.decode("utf-8", "replace"), token.decode("utf-8", "replace")
    if token[:1] and 0xC0 <= token[0] < 0xE0:  # two bytes spell a letter of an alphabet
        after = "a"
    joins_letters = _LETTERS.fullmatch(before[-1:] + after[:1]) and needs_space(before, after)
    return marks_spaces and bool(before.isspace() or joins_letters)
