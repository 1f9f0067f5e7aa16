"""Numbers by their value, however a language writes them."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

from zhuyi import languages

_SCALES = {
    3: "thousand|tausend|mille|mil|mii|千",
    4: "万|萬|만",
    6: r"million(?:s|en)?|mio|mill[oó]n(?:es)?|milion[ei]|milioane|milh(?:ão|ões)|mn|mln|百万|百萬",
    7: "千万|千萬",
    8: "亿|億|억",
    9: r"billions?|bn|milliard(?:s|en?)?|mrd|miliard[eio]?|bilh(?:ão|ões)|十亿",
    12: "trillions?|billionen|万亿|萬億|兆",
    2: "hundred|hundert|百",
}
_SCALE = "|".join(
    f"(?P<e{power}>{words})" for power, words in sorted(_SCALES.items(), reverse=True)
)
_WRITTEN_SCALES = {
    "zh": {8: "亿", 4: "万"},
    "ja": {8: "億", 4: "万"},
    "en": {9: " billion", 6: " million"},
    "de": {9: " Milliarden", 6: " Millionen"},
}
_LANGUAGES_WITH_SCALES = ("en", "de", "fr", "es", "it", "pt", "ro", "zh", "ja", "ko")
_DIGITS = re.compile(
    r"(?P<digits>\d{1,3}(?:[ \xa0\u202f\u2009'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+|，\d{3}(?!\d))*)"
    rf"(?:[多余餘]?[\s-]?(?:{_SCALE})(?![a-zà-ÿ米克瓦卡])|(?P<letter>[kmb])(?![a-z]))?",
    re.I,
)
_CHINESE_DIGITS = dict(zip("零一二三四五六七八九〇两兩", [*range(10), 0, 2, 2], strict=True))
_CHINESE_POWERS = {"亿": 8, "億": 8, "万": 4, "萬": 4, "千": 3, "百": 2, "十": 1}  # largest first
_CHINESE = re.compile(
    "(?<![0-9])[零一二三四五六七八九〇两兩十][零一二三四五六七八九〇两兩十百千万萬亿億]{0,19}"
)
# One that surely is a number: not 十分, 三四十 (thirty or forty), 十几, nor a part of an idiom.
_CHINESE_QUANTITY = re.compile(
    "(?<![几数第点分之一二三四五六七八九十])(?:十[一-九]|[一二三四五六七八九两兩][十百千万萬亿億])"
    "(?:[零十百千万萬亿億]|(?<![一二三四五六七八九两兩])[一二三四五六七八九两兩])*(?![几多余点分一二三四五六七八九])"
)
_HAS_DIGIT = re.compile(r"[\d十百千万萬亿億]")
_CLOCK = re.compile(r"\s?(?:[ap]\.?m\b|uhr|h\b|o.clock|[点點时時])", re.I)
_HOURS_OR_MINUTES = re.compile(r"(?<![\d.,])\d{1,2}(?=\.\d\d\b)|(?<=\d[.:])\d\d\b")
_IN_A_DATE = re.compile(r"\s?(?:月|年代|世[纪紀])|[/.:-]\d|['’]?s\b|er\b|st\b|nd\b|rd\b|th\b")
_OTHER_WORDS = {2: "twice,both,double,beide", 12: "dozen,noon,midnight", 500_000: "half a million"}
_MAX_DIGITS = 60


class Number(NamedTuple):
    start: int
    end: int
    written: str
    values: frozenset[Decimal]  # 1.234 may be read in two ways
    unscaled: frozenset[Decimal]  # without its "million" or 万


def _readings(digits: str) -> set[Decimal]:
    if len(digits) > _MAX_DIGITS:
        return set()
    digits, found = re.sub(r"[\s'’，]", "", digits), set()
    for group, point in (",.", ".,"):
        whole = rf"\d+|[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}"
        if re.fullmatch(rf"(?:{whole})(?:\{point}\d+)?", digits):
            found.add(Decimal(digits.replace(group, "").replace(point, ".")))
    if len(found) == 2 and digits.endswith("0"):  # nobody writes 1.2 as 1.200
        found.remove(min(found))
    return found


def _chinese_value(written: str) -> int:
    unit = next((unit for unit in _CHINESE_POWERS if unit in written), None)
    if unit is None:  # digit by digit, as a year is
        return int("".join(str(_CHINESE_DIGITS[character]) for character in written))
    head, _, rest = written.rpartition(unit)
    size: int = 10 ** _CHINESE_POWERS[unit]
    tail = _chinese_value(rest) if rest else 0
    if rest in _CHINESE_DIGITS:  # 三万五 is 35,000
        tail *= size // 10
    return (_chinese_value(head) if head else 1) * size + tail


def find_numbers(text: str, chinese: re.Pattern[str] = _CHINESE_QUANTITY) -> list[Number]:
    found: list[Number] = []
    for match in _DIGITS.finditer(text):
        plain = frozenset(_readings(match["digits"]))
        powers = [power for power in _SCALES if match[f"e{power}"]] or [0]
        powers += [{"k": 3, "m": 6, "b": 9}[match["letter"].lower()]] if match["letter"] else []
        values = frozenset(value.scaleb(power) for value in plain for power in powers)
        start = match.start()
        if found and found[-1].end == start and found[-1].written[-1] in "万萬亿億":  # 16万8千
            start, earlier = found[-1].start, found.pop().values
            values = frozenset(a + b for a in earlier for b in values)
        end = match.end("digits") if match["letter"] else match.end()
        is_near = found and match.start() - found[-1].end <= 5
        if powers[0] and is_near and found[-1].values == found[-1].unscaled:
            earlier = found[-1].values  # "5 to 10 million"
            found[-1] = found[-1]._replace(values=earlier | {v.scaleb(powers[0]) for v in earlier})
        found.append(Number(start, end, text[start:end], values, plain))
    for match in () if text.isascii() else chinese.finditer(text):
        with suppress(KeyError):
            value = frozenset({Decimal(_chinese_value(match[0]))})
            found.append(Number(*match.span(), match[0], value, value))
    return found


def missing_numbers(
    source: str, output: str, language: str | None, *, keeps_digits: bool = False
) -> list[Number]:
    """The numbers of `source` that `output`, which is in `language`, has in no form.

    With `keeps_digits`, words don't do for a number that `source` wrote in two or more digits.
    """
    if not _HAS_DIGIT.search(source) or not (wanted := find_numbers(source)):
        return []
    code = languages.base_code(language or "en")
    present = find_numbers(output, _CHINESE)
    values = {value for number in present for value in number.values}
    values.update(map(Decimal, _HOURS_OR_MINUTES.findall(output)))
    lenient = set() if code in _LANGUAGES_WITH_SCALES else {v for n in present for v in n.unscaled}
    return [
        number
        for number in wanted
        if not (number.values & values or number.unscaled & lenient)
        and not _is_there_in_another_form(number, source, output, values, code, keeps_digits)
    ]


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
    short = [int(part) for part in parts if len(part) < _MAX_DIGITS]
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
    if re.match(r"\s?折", after):  # 8折 is 20% off
        return {100 - value, 100 - 10 * value}
    if value < 100 and re.search(r"(?:\d{4}[-/–]|['’])$", before):  # 2018-19
        return {1900 + value, 2000 + value}
    return set()


def _is_there_in_another_form(
    number: Number, source: str, output: str, values: set[Decimal], code: str, keeps_digits: bool
) -> bool:
    before, after = source[: number.start], source[number.end :]
    is_a_date = _IN_A_DATE.match(after) or before.endswith(("/", "-"))  # 12月 is December
    needs_digits = keeps_digits and re.fullmatch(r"\d{2,}", number.written) and not is_a_date
    if _has_the_same_digits(number, after, output, values):
        return True
    for value in (int(v) for v in number.values if v == v.to_integral_value() and v < 10**15):
        # 1 is often "a", and the minutes of 9:00 and 9:30 are "o'clock" and "half past".
        if value == 1 or (before[-1:] == ":" and value in (0, 30)):
            return True
        if values & _equivalents(value, before, after):
            return True
        if not needs_digits and _is_spelt(value, output.casefold(), code):
            return True
    return False


def _as_words(text: str) -> str:
    return " ".join(re.sub(r"\b(?:and|und|et)\b|[\W_]", " ", text.replace("\xad", "")).split())


def _is_spelt(value: int, output: str, code: str) -> bool:
    if code in ("zh", "ja"):  # `find_numbers` has read their numerals
        return value == 2 and bool(re.search("[双雙俩]", output))
    output = _as_words(output).replace("ties", "ty")
    tens = "|".join(each for n in range(20, 100, 10) for each in _spellings(n, code)[:1]) or "#"
    ones = "|".join(each for n in range(1, 10) for each in _spellings(n, code)[:1]) or "#"
    larger = "hundred|thousand|[mb]illion" + (f"|{ones}" if value % 10 == 0 else "")
    for spelling in _spellings(value, code):
        spelling = re.sub(
            "^(?:one |ein(?=hundert|tausend)|eine )", "(?:one |a |eine? ?)?", spelling
        )
        ending = r"(?:e[mnrs]?|[mnrs]|fold|mal|jährig\w*|tägig\w*)?"
        # It must not be a part of "twenty three" or of "three hundred".
        for match in re.finditer(rf"\b{spelling}{ending}\b(?! (?:{larger})\b)", output):
            if not re.search(rf"\b(?:{tens}|hundred) $", output[: match.start()]):
                return True
    return False


@cache
def _speller(code: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


@lru_cache(maxsize=4096)
def _spellings(value: int, code: str) -> list[str]:
    """As a cardinal, an ordinal or a year, and as the name of a month."""
    from babel import UnknownLocaleError
    from babel.dates import get_month_names
    from unicode_rbnf import FormatPurpose

    found: list[str] = []
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
        with suppress(Exception):  # a language may have no rule for this; the errors share no base
            found += _speller(code).format_number(value, purpose).text_by_ruleset.values()
    for width in ("wide", "abbreviated") if 1 <= value <= 12 else ():
        with suppress(UnknownLocaleError, ValueError):
            found.append(get_month_names(width, locale=code)[value])
    found += _OTHER_WORDS.get(value, "").split(",")
    return [*dict.fromkeys(_as_words(each.casefold()) for each in found if each[:1].isalpha())]


def spell_for(number: Number, language: str | None) -> str:
    """The number as a translation into `language` would write it."""
    if number.values >= number.unscaled and number.written[:1].isdigit():
        return number.written
    code, value = languages.base_code(language or "und"), min(number.values, default=None)
    if value is None:
        return number.written
    for power, word in _WRITTEN_SCALES.get(code, {}).items():
        if value >= 10**power and (short := value.scaleb(-power)) == round(short, 3):
            return f"{short.normalize():f}".replace(".", "," if code == "de" else ".") + word
    return format(value.normalize(), ",f" if code == "en" and value > 9999 else "f")
