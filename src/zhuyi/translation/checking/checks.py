"""What may be wrong with a translation, as far as the two texts show."""

import math
import re
from collections.abc import Sequence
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
_SHORTEST, _LONGEST = 0.52, 1.95  # of the source's length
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
    if len(set(units)) < len(units) - 1:
        for size in range(1, min(len(units) // 2, 24) + 1):
            needed, run = max(2 * size, 3) if size < 6 else size, 0
            for index in range(size, len(units)):
                run = run + 1 if units[index] == units[index - size] else 0
                if run >= needed:
                    phrase = units[index - size + 1 : index + 1]
                    is_unspaced = len(phrase[0]) == 1 and not phrase[0].isascii()
                    return ("" if is_unspaced else " ").join(phrase)
    return stutter[1] if (stutter := _STUTTER.search(text)) else None


def new_loop(source: str, output: str) -> str | None:
    return loop if (loop := find_loop(output)) and not find_loop(source) else None


def check(source: str, output: str, direction: Direction) -> list[Concern]:
    """With no model to ask, and so with no search for omissions."""
    found = mismatches(source, output, direction), new_loop(source, output)
    return concerns_about(source, output, direction, *found)


def concerns_about(
    source: str,
    output: str,
    direction: Direction,
    quantities: Sequence[Mismatch],
    loop: str | None,
    omission: Omission | None = None,
) -> list[Concern]:
    found = [_worded(mismatch) for mismatch in quantities if mismatch.kind != "spelt"]
    if loop:
        found.append(Concern("loop", "The translation repeats itself.", loop))
    if omission and omission.evidence > LIKELY:
        message = f"The translation may leave out “{omission.words}”."
        found.append(Concern("omission", message, omission.words))
    ratio = math.exp(-shortfall(source, output, direction, _SLACK))
    if ratio < _SHORTEST:
        found.append(Concern("short", "The translation is much shorter than its source."))
    elif ratio > _LONGEST:
        found.append(Concern("long", "The translation is much longer than its source."))
    if output == source and sum(word.islower() for word in source.split()) >= 3:
        found.append(Concern("language", "The sentence has come back untranslated."))
    elif direction.target and (
        other := other_language(output, direction.target, direction.source, FEW_WORDS)
    ):
        is_only_names = all(not word.islower() for word in output.split()) and output.isascii()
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
