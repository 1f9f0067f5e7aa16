"""What may be wrong with a translation, as far as the two texts show."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from zhuyi import languages
from zhuyi.errors import SettingSpeller, worded
from zhuyi.models.directions import Direction
from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.translation.checking.detector import language_group
from zhuyi.translation.checking.language_check import FEW_WORDS, other_language
from zhuyi.translation.checking.lengths import shortfall
from zhuyi.translation.checking.omissions import LIKELY, Omission
from zhuyi.translation.checking.quantities import Mismatch, mismatches

Kind = Literal[
    "number", "term", "span", "character", "loop", "omission", "short", "long", "language", "parts",
    "file", "memory", "edit", "placeholder",  # these four are only in reports
]  # fmt: skip

_UNIT = re.compile(rf"[{UNSPACED}](?<=\w)|[^\W{UNSPACED}]+")
_STUTTER = re.compile(r"([^\W\d]{1,6})\1{7}")
_FAR_OFF = math.log(1.93)  # a shortfall, either way
_SLACK = 20  # letters, added to both sides, since a short text's length says little


class Concern(NamedTuple):
    """A warning about one translation."""

    kind: Kind
    message: str
    text: str = ""  # the words that it concerns: the source's, or else the translation's

    def as_json(self, spell: SettingSpeller) -> dict[str, str]:
        return self._asdict() | {"message": worded(self.message, spell)}


def find_loop(text: str) -> str | None:
    """Words that come three times in a row, or a long phrase that comes twice in a row."""
    units = _UNIT.findall(text.lower())
    if len(set(pairwise(units))) < len(units) - 2:  # any loop repeats two pairs
        for size in range(1, min(len(units) // 2, 24) + 1):
            needed, run = max(2 * size, 3) if size < 6 else size, 0
            for index in range(size, len(units)):
                run = run + 1 if units[index] == units[index - size] else 0
                if run >= needed:
                    phrase = units[index - size + 1 : index + 1]
                    is_unspaced = len(phrase[0]) == 1 and not phrase[0].isascii()
                    return ("" if is_unspaced else " ").join(phrase)
    stutter = _STUTTER.search(" ".join([unit for unit in units if len(unit) > 7]))
    return stutter[1] if stutter else None


class Comparison:
    """A source and its translation. Each check is made once, when it is first needed."""

    omission: Omission | None = None  # it takes the model's attention to look for one

    def __init__(self, source: str, text: str, direction: Direction) -> None:
        self.source, self.text, self.direction = source, text, direction

    @cached_property
    def loop(self) -> str | None:
        return loop if (loop := find_loop(self.text)) and not find_loop(self.source) else None

    @cached_property
    def mismatches(self) -> Sequence[Mismatch]:
        return mismatches(self.source, self.text, self.direction)

    @cached_property
    def shortfall(self) -> float:
        return shortfall(self.source, self.text, self.direction)

    def concerns(self) -> list[Concern]:
        source, text, direction = self.source, self.text, self.direction
        found = [_worded(mismatch) for mismatch in self.mismatches if mismatch.kind != "spelt"]
        if self.loop:
            found.append(Concern("loop", "The translation repeats itself.", self.loop))
        if self.omission and self.omission.evidence > LIKELY:
            message = f"The translation may leave out “{self.omission.words}”."
            found.append(Concern("omission", message, self.omission.words))
        lack = shortfall(source, text, direction, _SLACK) if abs(self.shortfall) > _FAR_OFF else 0
        if lack > _FAR_OFF:
            found.append(Concern("short", "The translation is much shorter than its source."))
        elif lack < -_FAR_OFF:
            found.append(Concern("long", "The translation is much longer than its source."))
        if text == source and sum(word.islower() for word in source.split()) >= 3:
            found.append(Concern("language", "The sentence has come back untranslated."))
        elif direction.target and (
            other := other_language(text, direction.target, direction.source, FEW_WORDS)
        ):
            is_only_names = all(not word.islower() for word in text.split()) and text.isascii()
            if not is_only_names and language_group(other) != language_group(direction.target):
                name = languages.english_name(direction.target)
                found.append(Concern("language", f"The translation doesn't seem to be in {name}."))
        return found


def _worded(mismatch: Mismatch) -> Concern:
    wanted, found = (each.written if each else "" for each in mismatch[1:])
    if wanted and found:
        return Concern("number", f"The quantity {wanted} has become {found}.", wanted)
    if wanted:
        return Concern("number", f"The number {wanted} is lost or changed.", wanted)
    return Concern("number", f"The number {found} is not in the source.", found)
