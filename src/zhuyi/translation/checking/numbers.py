"""Whether a translation has its source's numbers, in whichever form its language gives them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from zhuyi import languages
from zhuyi.translation.checking.numerals import MAX_DIGITS, Number, find_numbers
from zhuyi.translation.checking.units import cldr

MIGHT_HOLD_A_NUMBER = re.compile(r"[\d十百千万萬亿億拾佰仟折成元镑块]|分之")

_WRITTEN_SCALES = {
    "zh": {8: "亿", 4: "万"},
    "ja": {8: "億", 4: "万"},
    "en": {9: " billion", 6: " million"},
    "de": {9: " Milliarden", 6: " Millionen"},
}
_LANGUAGES_WITH_SCALES = ("en", "de", "fr", "es", "it", "pt", "ro", "zh", "ja", "ko")
_CLOCK = re.compile(r"\s?(?:[ap]\.?m\b|uhr|h\b|o.clock|[点點时時])", re.I)
_HOURS_OR_MINUTES = re.compile(r"(?<![\d.,])\d{1,2}(?=\.\d\d\b)|(?<=\d[.:])\d\d\b")
_IN_A_DATE = re.compile(r"\s?(?:月|年代|世[纪紀])|[/.:-]\d|['’]?s\b|er\b|st\b|nd\b|rd\b|th\b")
_MOST_SPELT = 10**15
_ONE = re.compile("^(?:one |ein(?=hundert|tausend)|eine )")
_ENDING = re.compile(r"(?:e[mnrs]?|[mnrs]|fold|mal|jährig\w*|tägig\w*)?")
_LARGER = frozenset({"hundred", "thousand", "million", "billion"})
_OTHER_WORDS = {
    2: "twice,both,double,beide,half,hälfte",
    4: "quarter,viertel",
    12: "dozen,noon,midnight",
    500_000: "half a million",
}


def missing_numbers(source: str, output: str, language: str | None) -> list[Number]:
    """The numbers of `source` that `output`, which is in `language`, has in no form."""
    if not MIGHT_HOLD_A_NUMBER.search(source):
        return []
    present = find_numbers(output, is_sure=False)
    return missing_among(find_numbers(source), source, present, output, language)


def missing_among(
    wanted: Sequence[Number],
    source: str,
    present: Sequence[Number],
    output: str,
    language: str | None,
) -> list[Number]:
    """As `missing_numbers`, for texts whose numbers have been read."""
    values = {value for number in present for value in number.values}
    if not (wanted := [number for number in wanted if not number.values & values]):
        return []
    code = languages.base_code(language or "en")
    values.update(map(Decimal, _HOURS_OR_MINUTES.findall(output)))
    values.update(min(number.values).to_integral_value() for number in present if number.fraction)
    lenient = set() if code in _LANGUAGES_WITH_SCALES else {v for n in present for v in n.unscaled}
    return [
        number
        for number in wanted
        if not (number.values & values or number.unscaled & lenient)
        and not _is_there_in_another_form(number, source, output, values, code)
    ]


def is_in_a_date(number: Number, text: str) -> bool:
    return bool(_IN_A_DATE.match(text, number.end)) or text.endswith(("/", "-"), 0, number.start)


def _stands_alone(pattern: str, text: str) -> bool:
    """Whether `text` has it other than as a part of a longer number."""
    return bool(re.search(rf"(?<!\d)(?<!\d[.,]){pattern}(?![.,]?\d)", text))


def _has_the_same_digits(number: Number, after: str, output: str, values: set[Decimal]) -> bool:
    """As a version, a date or a time does, or as numbers do that only stand side by side."""
    if number.values != number.unscaled or not (parts := re.findall(r"\d+", number.written)):
        return False
    pattern = "0?" + (parts[0].lstrip("0") or "0")
    for part in parts[1:]:
        # 9.05 may be 9点5分, and 1.5.2020 may be 01.05.2020, but 1.05 is not 1.5.
        padded = f"0?{part.removeprefix('0') or '0'}" if len(part) < 3 else part
        pattern += rf"(?:[.,]{part if number.values else padded}|(?![.,])[\W点點時]{padded})"
    if len(parts) > 1 and _stands_alone(pattern, output):
        return True
    if not (not number.values or " " in number.written or _CLOCK.match(after)):
        return False
    short = [int(part) for part in parts if len(part) < MAX_DIGITS]
    is_there = all(not part or {part, part + 12} & values for part in short)
    is_copied = _stands_alone(re.escape(number.written), output)
    return is_copied or (len(short) == len(parts) > 1 and is_there)


def _equivalents(value: int, before: str, after: str) -> set[int]:
    """Other numbers by which a translation says the same."""
    if value <= 24 and (_CLOCK.match(after) or re.match(r"[:.]\d\d", after)):
        return {value + 12, value - 12}
    if re.match(r"['’]?s\b|\s?年代|er", after):  # a decade
        if value < 100:
            return {1800 + value, 1900 + value, 2000 + value}
        return {value % 100, value // 100 + 1}
    if re.match(r"\s?世[纪紀]", after):
        return set(range(100 * value - 100, 100 * value)) if value < 30 else set()
    if value < 100 and re.search(r"(?:\d{4}[-/–]|['’])$", before):  # 2018-19
        return {1900 + value, 2000 + value}
    return set()


def _is_there_in_another_form(
    number: Number, source: str, output: str, values: set[Decimal], code: str
) -> bool:
    before, after = source[: number.start], source[number.end :]
    if number.fraction:
        return _has_the_share(number, output, values, code)
    if _has_the_same_digits(number, after, output, values):
        return True
    for value in (int(v) for v in number.values if v == v.to_integral_value() and v < _MOST_SPELT):
        # 1 is often "a", and the minutes of 9:00 and 9:30 are "o'clock" and "half past".
        if value == 1 or (before[-1:] == ":" and value in (0, 30)):
            return True
        if values & _equivalents(value, before, after):
            return True
        if _is_spelt(value, output.casefold(), code):
            return True
    return False


def _has_the_share(share: Number, output: str, values: set[Decimal], code: str) -> bool:
    """As a rounded percentage, as two numbers ("two thirds", "5 in 1,000"), or as a price."""
    assert share.fraction
    percent, (part, whole) = min(share.values), share.fraction
    if {Decimal(f"{percent:.0f}"), Decimal(f"{percent:.1f}"), percent / 100} & values:
        return True
    if share.is_discount and re.search(rf"\b{100 - percent:.0f} ?(?:%|percent) of\b", output):
        return True

    def is_there(n: Decimal | int) -> bool:
        is_whole = n == int(n) and n < _MOST_SPELT
        return n == 1 or n in values or (is_whole and _is_spelt(int(n), output.casefold(), code))

    if re.search(r"(?i)per ?cent|prozent|%", output) and is_there(percent):
        return True
    lowest_terms = (percent / 100).as_integer_ratio()
    return all(map(is_there, (part, whole))) or all(map(is_there, lowest_terms))


def _as_words(text: str) -> str:
    return " ".join(re.sub(r"\b(?:and|und|et)\b|[\W_]", " ", text.replace("\xad", "")).split())


def _is_spelt(value: int, output: str, code: str) -> bool:
    if code in ("zh", "ja"):  # `find_numbers` has read their numerals
        return value == 2 and bool(re.search("[双雙俩]", output))
    words = f" {_as_words(output).replace('ties', 'ty')} "
    tens, ones = _number_words(code)
    larger = _LARGER | ones if value % 10 == 0 else _LARGER
    for spelling in _spellings(value, code):
        core = _ONE.sub("", spelling)  # "one hundred" may be "a hundred"
        articles = ("",) if core == spelling else ("", "ein", "eine")
        for form in (f" {article}{core}" for article in articles):
            for before, after in pairwise(words.split(form)):
                ending, following, *_ = (*after.split(" ", 2), "")
                # It must not be a part of "twenty three" or of "three hundred".
                is_part = following in larger or before.rpartition(" ")[2] in tens
                if _ENDING.fullmatch(ending) and not is_part:
                    return True
    return False


@cache
def _number_words(code: str) -> tuple[set[str], set[str]]:
    """Those that may stand before another, and those that may follow a multiple of ten."""
    tens = {each for n in range(20, 100, 10) for each in _spellings(n, code)[:1]}
    return tens | {"hundred"}, {each for n in range(1, 10) for each in _spellings(n, code)[:1]}


@cache
def _speller(code: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


@lru_cache(maxsize=4096)
def _spellings(value: int, code: str) -> list[str]:
    """As a cardinal, an ordinal or a year, and as the name of a month."""
    from unicode_rbnf import FormatPurpose

    found: list[str] = []
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
        with suppress(Exception):  # a language may have no rule for this; the errors share no base
            found += _speller(code).format_number(value, purpose).text_by_ruleset.values()
    for width in ("wide", "abbreviated") if 1 <= value <= 12 else ():
        found.append(cldr(code)["months"]["format"][width][value])
    found += _OTHER_WORDS.get(value, "").split(",")
    return [*dict.fromkeys(_as_words(each.casefold()) for each in found if each[:1].isalpha())]


def month_name(number: Number, code: str) -> str | None:
    """None for a number that is no month's, and for a language that numbers its months."""
    name = cldr(code)["months"]["format"]["wide"].get(min(number.values, default=0), "月")
    return None if "月" in name or any(map(str.isdigit, name)) else str(name)


def spell_for(number: Number, language: str | None) -> str:
    """The number as a translation into `language` would write it."""
    if number.fraction:
        part, whole = number.fraction
        if number.is_discount or whole.normalize().as_tuple().digits == (1,):  # 10, 100, 1,000
            return _in_digits(min(number.values), language) + "%"
        return f"{part:f}/{whole:f}"
    if (
        number.values >= number.unscaled
        and number.written[:1].isdigit()
        and "，" not in number.written
    ):
        return number.written
    code, value = languages.base_code(language or "und"), min(number.values, default=None)
    if value is None:
        return number.written
    for power, word in _WRITTEN_SCALES.get(code, {}).items():
        if value >= 10**power and (short := value.scaleb(-power)) == Decimal(f"{short:.3f}"):
            return _in_digits(short, language) + word
    return _in_digits(value, language)


def _in_digits(value: Decimal, language: str | None) -> str:
    code = languages.base_code(language or "und")
    if code == "en":
        return f"{value.normalize():,f}"
    has_comma = code in _LANGUAGES_WITH_SCALES and code not in ("zh", "ja", "ko")
    return f"{value.normalize():f}".replace(".", "," if has_comma else ".")
