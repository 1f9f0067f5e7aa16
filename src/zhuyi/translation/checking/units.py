"""The currency, percent sign or unit of measure beside a number, by CLDR's names for them.

A name has a set of meanings, such as `currency-GBP` and `mass-pound` for "pounds".
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from zhuyi.tokenizing.spacing import needs_space

Meanings = frozenset[str]

PERCENT = frozenset({"concentr-percent"})

_MEASURES = re.compile(
    "(?:length|mass|area|volume|speed|digital)-(?!point|stone|grain|drop|.*-jp)|concentr-per[cm]"
    "|temperature-[cf]|duration-(?:year|month|week|day|hour|minute|second)$"
)
_VARIANT = re.compile("(?<=ton)ne|-(?:imperial|metric|troy|scandinavian)")  # one word serves both
# Only these go by their code or by one word: "TOP 10" and "5 won" are no sums of money.
_MAJOR = ("USD", "EUR", "GBP", "CNY", "JPY", "CHF", "INR", "RUB", "MXN", "HKD", "AUD", "TWD", "BRL")
_SIGN = re.compile(r"(?:(?<![A-Za-z])[A-Z]{1,3})?[$£¥￥€₠-₿]|(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
_LAST_SIGN = re.compile(rf"(?:{_SIGN.pattern})$")
_GAP = re.compile(r"[多余]?[\s-]?")
_LONGEST_NAME = 30
_EVERYDAY_NAMES = {  # which CLDR lacks, in some language
    "currency-CNY": "元 圆 块 块钱 rmb renminbi",
    "currency-USD": "美金 块美元 块美金 bucks",
    "currency-HKD": "港币",
    "currency-TWD": "台币",
    "currency-JPY": "円 日币 日圆",
    "currency-GBP": "镑 quid",
    "currency-cent": "¢ cent cents 美分 欧分",
    "concentr-percent": "% ％ per·cent pct pc 个百分点 percentage·point percentage·points prozentpunkte",
    "mass-jin": "斤 jin catties",
    "mass-kilogram": "kg 公斤 kilo kilos",
    "length-kilometer": "km 千米",
    "length-meter": "公尺",
    "length-micrometer": "µm μm micron microns",
    "other-word": "块 元旦 元素 元月 元宵 圆形 pc 年级 年代 节",
}


class Unit(NamedTuple):
    start: int
    end: int
    meanings: Meanings


def kinds(meanings: Meanings) -> set[str]:
    """Such as `currency` or `length`."""
    return {meaning.partition("-")[0] for meaning in meanings}


def unit_after(text: str, place: int, language: str) -> Unit | None:
    start = gap.end() if (gap := _GAP.match(text, place)) else place
    if (sign := _SIGN.match(text, start)) and (meanings := _of_sign(sign[0])):
        is_the_next_numbers = start > place and re.match(r"\s?\d", text[sign.end() :][:2])
        return None if is_the_next_numbers else Unit(start, sign.end(), meanings)
    names, lengths = _names(language)
    following = text[start : start + _LONGEST_NAME + 1].lower()
    for length in lengths.get(following[:1], ()):
        name, after = following[:length], following[length : length + 1]
        if name in names and not (
            after.isalnum() and name[-1].isalpha() and needs_space(name, after)
        ):
            return Unit(start, start + len(name), names[name])
    return None


def currency_before(text: str, place: int, language: str) -> Unit | None:
    before = text[max(place - 8, 0) : place].removesuffix(" ").removesuffix("\xa0")
    end = max(place - 8, 0) + len(before)
    if before[-1:].islower():  # the usual case
        return None
    if (sign := _LAST_SIGN.search(before)) and (meanings := _of_sign(sign[0])):
        return Unit(end - len(sign[0]), end, meanings)
    if not before.endswith(("币", "金")):  # 人民币5000元
        return None
    names, _ = _names(language)
    name = next((before[i:] for i in range(len(before)) if before[i:] in names), None)
    return Unit(end - len(name), end, names[name]) if name else None


def is_mentioned(meanings: Meanings, text: str, language: str) -> bool:
    """Anywhere in the text, and perhaps with an ending."""
    signs = (_of_sign(sign) or {f"currency-{sign}"} for sign in _SIGN.findall(text))
    if any(meanings & found for found in signs):
        return True
    names = [name for name, found in _names(language)[0].items() if found & meanings]
    names += [head for meaning in meanings for head in _heads(meaning[9:], language)]
    lower = text.lower()
    return any((name[:-1] if len(name) > 5 else name) in lower for name in names if name != "pc")


def with_unit(number: str, meanings: Meanings, language: str) -> str:
    """The number with the unit's name. Of several currencies, the best known one is taken."""
    meaning = next((m for code in _MAJOR if (m := f"currency-{code}") in meanings), min(meanings))
    kind, _, name = meaning.partition("-")
    form, data = "one" if number == "1" else "other", cldr(language)
    if patterns := data["unit_patterns"].get(meaning):
        pattern = patterns.get("short" if meanings == PERCENT else "long", {})
        return str(pattern.get(form) or pattern.get("other", f"{{0}} {name}")).format(number)
    if kind == "currency" and name in data["currency_names"]:
        name = data["currency_names_plural"].get(name, {}).get(form) or data["currency_names"][name]
        head = _head(name, language)
        if meanings >= _names(language)[0].get(head.lower(), frozenset(["unknown"])):
            name = head  # "yuan" needs no "Chinese"
    return f"{number} {name}" if needs_space(number, name) else number + name


@cache
def cldr(language: str) -> Any:
    """Babel's data for a language, or for English if it has none."""
    from babel import localedata

    data: Any = localedata.load(language if localedata.exists(language) else "en")
    return localedata.LocaleDataDict(data)


@cache
def _currencies() -> list[str]:
    """Those in use."""
    from babel.core import get_global

    everywhere = (each for known in get_global("territory_currencies").values() for each in known)
    return sorted({code for code, _, ended, is_tender in everywhere if is_tender and not ended})


@cache
def _currency_names(code: str, language: str) -> list[str]:
    data = cldr(language)
    names = data["currency_names"].get(code), *data["currency_names_plural"].get(code, {}).values()
    return [name for name in names if name]


@cache
def _starts_with_noun(language: str) -> bool:
    """As "dollar canadien" does."""
    names = cldr(language)["currency_names"]
    return bool(names.get("AUD", "a").split()[0] == names.get("CAD", "b").split()[0])


def _head(name: str, language: str) -> str:
    return name.replace("-", " ").split()[0 if _starts_with_noun(language) else -1]


def _heads(code: str, language: str) -> set[str]:
    return {_head(name, language).lower() for name in _currency_names(code, language)}


@cache
def _of_sign(sign: str) -> Meanings:
    """Of a symbol such as `R$`, or of a code such as `EUR`."""
    if sign.isalpha():
        code = "CNY" if sign == "RMB" else sign
        return frozenset({f"currency-{code}"} if code in _MAJOR else ())
    nouns = {"$": {"dollar", "peso"}, "£": {"pound"}, "¥": {"yen", "yuan"}, "￥": {"yen", "yuan"}}
    if sign in nouns:
        codes = [code for code in _currencies() if _heads(code, "en") & nouns[sign]]
    else:
        symbols = {**cldr("en")["currency_symbols"], "USD": "US$", "RUB": "₽", "TRY": "₺"}
        codes = [code for code, symbol in symbols.items() if symbol == sign]
    if not codes and len(sign) > 1:
        return _of_sign(sign[-1])
    return frozenset(f"currency-{code}" for code in codes)


@cache
def _names(language: str) -> tuple[dict[str, Meanings], dict[str, list[int]]]:
    """The meanings of each name, and the lengths of the names by first letter, longest first."""
    meanings: dict[str, set[str]] = defaultdict(set)
    for name, meaning in _all_names(language):
        meanings[" ".join(name.lower().split())].add(meaning)
    lengths: dict[str, set[int]] = defaultdict(set)
    for name in meanings:
        lengths[name[0]].add(len(name))
    names = {name: frozenset(found) for name, found in meanings.items()}
    return names, {first: sorted(found, reverse=True) for first, found in lengths.items()}


def _all_names(language: str) -> Iterator[tuple[str, str]]:
    for meaning, names in _EVERYDAY_NAMES.items():
        for name in names.split():
            yield name.replace("·", " "), meaning
    well_known = {head for code in _MAJOR[:9] for head in _heads(code, language)}
    for code in _currencies():
        for name in (*_currency_names(code, language), *_heads(code, language) & well_known):
            yield name, f"currency-{code}"
            if name.endswith("币"):
                yield f"元{name}", f"currency-{code}"
    for unit, by_width in cldr(language)["unit_patterns"].items():
        for width in ("long", "short") if _MEASURES.match(unit) else ():
            for pattern in by_width.get(width, {}).values():
                with suppress(AttributeError):  # a pattern for each grammatical case
                    name = pattern.removeprefix("{0}").strip()
                    is_a_word = (
                        name.isascii() and name.isalpha() and (len(name) < 2 or name == "in")
                    )
                    if name and "{" not in name and not is_a_word:
                        yield name, (meaning := _VARIANT.sub("", unit))
                        yield name.replace("meter", "metre").replace("liter", "litre"), meaning
