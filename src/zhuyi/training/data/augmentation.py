"""Variations on a pair, which teach a model to copy, and to take text as people type it."""

import random
import re
from collections.abc import Sequence
from functools import cached_property

from zhuyi import languages
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.chinese import to_traditional
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import SPACE_MARK
from zhuyi.training.data.corpus import Pair
from zhuyi.training.data.dataset import Example, encode_pair
from zhuyi.translation.segmenting.segments import STAND_IN_LETTERS

# Each is a share of the pairs to which it applies.
JOINED, SWAPPED, NOISY, TRADITIONAL = 0.03, 0.4, 0.08, 0.08
_STAND_INS = 0.15  # of the swaps

# Not the 2 of "2nd", whose ending would no longer fit, nor that of a name such as "H2O".
_NUMBER = re.compile(r"(?<![A-Za-z0-9])[0-9]+(?:[.,][0-9]+)*(?![0-9]|st|nd|rd|th|[.,][0-9])")
_NAME = re.compile(r"(?<![A-Za-zÀ-ɏ0-9])[A-Z][A-Za-z]+(?![A-Za-zÀ-ɏ0-9])")
_SENTENCE_END = re.compile(r"[.!?。！？][\"”’」]?$")


class Augmenter:
    def __init__(self, model: StoredModel) -> None:
        self._model, self._tokenizer = model, model.tokenizer

    def vary(
        self, example: Example, direction: Direction, other: Example, chance: random.Random
    ) -> Example:
        """`other` is a pair of the same corpus. Most pairs come back as they are."""
        is_chinese = languages.base_code(direction.source or "und") == "zh"
        join, swap, noise = (chance.random() < share for share in (JOINED, SWAPPED, NOISY))
        convert = chance.random() < TRADITIONAL and is_chinese
        if not (join or swap or noise or convert) or not (plain := self._text(example, direction)):
            return example
        pair = plain
        if join and (second := self._text(other, direction)):
            pair = _joined(pair, second)
        if swap:
            pair = self._swap_names(_swap_numbers(pair, chance), chance)
        if noise:
            pair = _as_typed(pair, chance)
        if convert:
            pair = to_traditional(pair[0], taiwan=chance.random() < 0.7), pair[1]
        return example if pair == plain else encode_pair(pair, self._model, direction)

    def _text(self, example: Example, direction: Direction) -> Pair | None:
        """None if the tokenizer has lost a part of the pair."""
        tokenizer, (source, target) = self._tokenizer, example
        if tokenizer.unk_id in source or tokenizer.unk_id in target:
            return None
        text = tokenizer.decode_source(source).removeprefix(direction.prefix)
        return text, tokenizer.decode(target)

    def _swap_names(self, pair: Pair, chance: random.Random) -> Pair:
        replacements = {}
        for name in _shared(*(_NAME.findall(side) for side in pair)):
            # A capital at the start of both sentences is no sign of a name.
            if all(side.startswith(name) for side in pair) and needs_space("a", pair[0][-1:]):
                continue
            if chance.random() < _STAND_INS:
                replacements[name] = chance.choice(STAND_IN_LETTERS)
            elif chance.random() < 0.5:
                word = "".join(chance.choices(self._syllables, k=chance.randint(1, 3)))
                replacements[name] = word[: len(name)].upper() if name.isupper() else word.title()
        source, target = (_NAME.sub(lambda m: replacements.get(m[0], m[0]), side) for side in pair)
        return source, target

    @cached_property
    def _syllables(self) -> list[str]:
        pieces = (piece.lstrip(SPACE_MARK) for piece in self._tokenizer.target_pieces)
        return sorted({p for p in pieces if re.fullmatch("[a-z]{2,4}", p)} | {"an", "ko", "mi"})


def _shared(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return [item for item in dict.fromkeys(first) if first.count(item) == second.count(item)]


def _joined(first: Pair, second: Pair) -> Pair:
    if not all(map(_SENTENCE_END.search, (*first, *second))):
        return first
    sides = zip(first, second, strict=True)
    source, target = (f"{a} {b}" if needs_space(a, b) else a + b for a, b in sides)
    return source, target


def _swap_numbers(pair: Pair, chance: random.Random) -> Pair:
    """Each side keeps its own separators, so `1,200` and `1200` stay the same number."""

    def digits(number: str) -> str:
        return number.replace(",", "").replace(".", "")

    if not (in_source := _NUMBER.findall(pair[0])):
        return pair
    replacements = {}
    for old in _shared([*map(digits, in_source)], [*map(digits, _NUMBER.findall(pair[1]))]):
        if old not in ("0", "1"):  # these take other word forms
            first = "0" if old[0] == "0" else chance.choice("123456789"[len(old) == 1 :])
            replacements[old] = first + "".join(chance.choices("0123456789", k=len(old) - 1))

    def replaced(number: re.Match[str]) -> str:
        new = iter(replacements.get(digits(number[0]), digits(number[0])))
        return "".join(next(new) if c.isdigit() else c for c in number[0])

    return _NUMBER.sub(replaced, pair[0]), _NUMBER.sub(replaced, pair[1])


def _as_typed(pair: Pair, chance: random.Random) -> Pair:
    source, target = pair
    draw = chance.random()
    if draw < 0.45 and len(source) > 1 and source[-1] in ".!?。！？":
        # A question stays one. A full stop goes on both sides, or headings would gain one.
        if source[-1] in ".。" and len(target) > 1 and target[-1] in ".。":
            target = target[:-1].rstrip()
        return source[:-1].rstrip(), target
    if 0.45 <= draw < 0.75 and source != source.lower():  # a lowercased corpus stays so
        return chance.choice((str.upper, str.lower, str.lower, str.title))(source), target
    words = [m for m in re.finditer(r"\b[a-zà-ÿа-я]{5,}\b", source) if m[0] not in target]
    if draw >= 0.75 and words and source.count(" ") > 3:
        start, end = chance.choice(words).span()
        at = chance.randrange(start + 1, end - 1)
        this, following = source[at], source[at + 1]
        typo = chance.choice((following + this, following, this + this + following))
        return source[:at] + typo + source[at + 2 :], target
    return pair
