"""Numbers with their units: which of a source's are lost or changed, and which are added."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from zhuyi import languages
from zhuyi.models.directions import Direction
from zhuyi.translation.checking import units
from zhuyi.translation.checking.numbers import (
    MIGHT_HOLD_A_NUMBER,
    is_in_a_date,
    missing_among,
    month_name,
    spell_for,
)
from zhuyi.translation.checking.numerals import Number, find_numbers
from zhuyi.translation.checking.units import PERCENT, Meanings

_DIGIT = re.compile(r"\d")
_NEVER_IMPLIED = {"currency", "concentr"}  # the kinds of unit that a translation can't do without
_MEASURES = {"length", "mass", "area", "volume", "speed"}  # these may be added, but not lost
_MONTH = re.compile(r"\s?月")


class Quantity(NamedTuple):
    start: int  # its unit included
    end: int
    written: str
    number: Number
    unit: Meanings


class Mismatch(NamedTuple):
    """`spelt` is a number of several digits that has become words, which is no mistake."""

    kind: Literal["lost", "unit", "added", "spelt"]
    wanted: Quantity | None  # in the source
    found: Quantity | None  # in the translation


def find_quantities(text: str, language: str | None, is_sure: bool = True) -> list[Quantity]:
    code, found = languages.base_code(language or "en"), list[Quantity]()
    named: Meanings = frozenset()  # in 港币100元至200元, 元 is the currency that was named
    for number in find_numbers(text, is_sure):
        start, end, unit = number.start, number.end, PERCENT if number.fraction else frozenset()
        after = None if unit else units.unit_after(text, end, code)
        before = None if unit else units.currency_before(text, start, code)
        if before and not (found and found[-1].start < before.start < found[-1].end):
            start, unit = before.start, before.meanings
            named = unit
            end = after.end if after and "currency" in units.kinds(after.meanings) else end
        elif after:
            end = after.end
            unit = named if named and text[after.start : end] == "元" else after.meanings
        found.append(Quantity(start, end, text[start:end], number, unit))
    return found


def mismatches(source: str, output: str, direction: Direction) -> Sequence[Mismatch]:
    if not MIGHT_HOLD_A_NUMBER.search(source) and not _DIGIT.search(output):
        return ()
    wanted = find_quantities(source, direction.source)
    present = find_quantities(output, direction.target, is_sure=False)
    numbers = [each.number for each in wanted], [each.number for each in present]
    lost = missing_among(numbers[0], source, numbers[1], output, direction.target)
    found = []
    for quantity in wanted:
        same = [each for each in present if each.number.values & quantity.number.values]
        if quantity.number in lost:
            found.append(Mismatch("lost", quantity, None))
        elif same and all(_differ(quantity, source, each, output, direction) for each in same):
            taken = [mismatch.found for mismatch in found]
            found.append(Mismatch("unit", quantity, min(same, key=taken.__contains__)))
        elif not same and re.fullmatch(r"\d{2,}", quantity.number.written):
            is_hour = min(quantity.number.values, default=0) <= 24 and re.search(
                r"\d:|:\d|[点时]|[ap]\.?m", source
            )
            is_digits = quantity.number.written in output
            if not (is_hour or is_digits or is_in_a_date(quantity.number, source)):
                found.append(Mismatch("spelt", quantity, None))
    added = _added(present, output, numbers[0], source, direction)
    return [*found, *(Mismatch("added", None, quantity) for quantity in added)]


def _differ(
    wanted: Quantity, source: str, found: Quantity, output: str, direction: Direction
) -> bool:
    """Whether two equal numbers have different units."""
    if wanted.unit & found.unit or wanted.unit == found.unit:
        return False
    ours, theirs = units.kinds(wanted.unit), units.kinds(found.unit)
    if ours & theirs - {"other"}:
        return True
    if ours and ours <= _NEVER_IMPLIED | _MEASURES:
        target = languages.base_code(direction.target or "en")
        return not units.is_mentioned(wanted.unit, output, target)
    if theirs and theirs <= _NEVER_IMPLIED:
        return not units.is_mentioned(
            found.unit, source, languages.base_code(direction.source or "en")
        )
    return False


def _added(
    present: Sequence[Quantity],
    output: str,
    sure: Sequence[Number],
    source: str,
    direction: Direction,
) -> Iterator[Quantity]:
    values = {value for number in sure for value in number.values}
    new = [q for q in present if not q.number.values & values and _DIGIT.match(q.number.written)]
    if new:
        possible = find_numbers(source, is_sure=False)
        unfounded = missing_among(
            [q.number for q in new], output, possible, source, direction.source
        )
        yield from (quantity for quantity in new if quantity.number in unfounded)


def spelt(quantity: Quantity, source: str, language: str | None, kind: str | None = None) -> str:
    """As a translation would write it: with a currency or a percent sign, or a unit of `kind`."""
    code, number = languages.base_code(language or "en"), quantity.number
    if _MONTH.match(source, number.end) and (month := month_name(number, code)):
        return month
    digits = spell_for(number, language)
    if number.fraction:
        return digits + (" off" if number.is_discount and code == "en" else "")
    before, after = source[quantity.start : number.start], source[number.end : quantity.end]
    if not re.search(r"[^\W\dA-Z]", before + after) and (before or after):  # signs serve anywhere
        return before + digits + after
    if not kind and not units.kinds(quantity.unit) <= _NEVER_IMPLIED:
        return digits
    meanings = frozenset(meaning for meaning in quantity.unit if meaning.startswith(kind or ""))
    return units.with_unit(digits, meanings, code) if meanings else digits
