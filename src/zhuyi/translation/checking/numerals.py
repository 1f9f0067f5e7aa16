"""Reading numbers by their value, in digits or in Chinese numerals."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

MAX_DIGITS = 60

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
_DIGITS = re.compile(
    r"(?P<digits>\d{1,3}(?:[ \xa0\u202f\u2009'’]\d{3}(?!\d))+(?:[.,]\d+)?"
    r"|\d{1,3}(?:，\d{3}(?!\d))+(?:\.\d+)?|\d+(?:[.,]\d+)*"
    r"|(?<![^\s(])\.\d+)"
    rf"(?:[多余餘]?[\s-]?(?:{_SCALE})(?![a-zà-ÿ米克瓦卡])|(?P<letter>[kmb])(?![a-z]))?",
    re.I,
)
_LETTER_SCALES = {"k": 3, "m": 6, "b": 9}
_CHINESE_DIGITS = dict(zip("零一二三四五六七八九〇两", [*range(10), 0, 2], strict=True))
_CHINESE_POWERS = {"亿": 8, "万": 4, "千": 3, "百": 2, "十": 1}  # largest first
_USUAL_FORMS = str.maketrans(
    "壹贰貳叁參肆伍陆陸柒捌玖拾佰仟萬億兩點", "一二二三三四五六六七八九十百千万亿两点"
)
_ONES = "一二三四五六七八九"
_WHOLE = f"[零〇两十{_ONES}][零〇两十百千万亿{_ONES}]{{0,19}}"
_DECIMAL = f"{_WHOLE}点[零〇{_ONES}]{{1,9}}"
_ANY_CHINESE = re.compile(rf"(?<![0-9])(?:{_DECIMAL}[万亿]|{_WHOLE})")
# One that surely is a number: not 十分, 三四十 (thirty or forty), 十几, nor a part of an idiom.
_SURE_CHINESE = re.compile(
    f"(?<![0-9几数第点十两{_ONES}])(?:{_DECIMAL}[万亿]"
    f"|(?:十[{_ONES}万亿]|[两{_ONES}][十百千万亿])(?:[零十百千万亿]|(?<![两{_ONES}])[两{_ONES}])*(?![几多余点分{_ONES}]|进制)"
    f"|[两十{_ONES[1:]}](?=[美欧日港]?元(?![素论化])|英镑|块钱))"
)
_PART = rf"\d{{1,9}}(?:\.\d{{1,9}})?|{_DECIMAL}|{_WHOLE}"
_SHARE = re.compile(
    rf"(?P<whole>[十百千]?万|[百千]|\d{{1,9}}|{_WHOLE})分之(?P<part>{_PART}|百)"
    rf"|(?<![\d.十百{_ONES}])(?P<price>[1-9{_ONES}](?:[.点]?[1-9{_ONES}])?) ?折(?![叠断磨腾射算合扇线纸返起不])"
    rf"|(?<![\d.十百第{_ONES}])(?P<tenths>[2-9两{_ONES[1:]}])成(?![不功为员立本长绩就果分群年都人交熟新])"
)
_HAS_SHARE = re.compile("分之|[折成]")
_FINANCIAL = "壹贰貳叁參肆伍陆陸柒捌玖拾"
_UNUSUAL = re.compile(f"[{_FINANCIAL}佰仟萬億兩點]")
_UNUSUAL_ALONE = re.compile(
    f"(?<![零佰仟万萬亿億{_FINANCIAL}])(?:[壹贰貳叁肆柒捌玖拾](?![佰仟万萬亿億{_FINANCIAL}])|[參伍陆陸](?![拾佰仟]))"
)
_FINANCIAL_SUM = re.compile(
    f"(?P<yuan>[{_FINANCIAL}][零佰仟万萬亿億{_FINANCIAL}]{{0,19}})(?P<unit>[美欧日港]?[元圆圓])(?:零?(?P<jiao>.)角)?(?:零?(?P<fen>.)分)?[整正]?"
)
_RARE_FORM = re.compile(
    f"[{_FINANCIAL}][万萬亿億佰仟拾元圆圓美欧日港]|[千万萬]分之|[币幣]|世[纪紀]"
)
_DECADE = re.compile(f"(?<![\\d前])([12]\\d|二?十[{_ONES}]?)世[纪紀]([1-9]0|[{_ONES}]十)年代")
_NAMED_SUM = re.compile(  # 人民币5000元 and 5000元人民币
    rf"(?:(?P<before>人民|港)[币幣] ?)?(?P<sum>\d[\d.,]{{0,20}}[万萬亿億]?|{_WHOLE})元(?(before)|(?P<after>人民|港)[币幣])"
)


class Number(NamedTuple):
    start: int
    end: int
    written: str
    values: frozenset[Decimal]  # 1.234 may be read in two ways; a share is in percent
    unscaled: frozenset[Decimal]  # without its "million" or 万
    fraction: tuple[Decimal, Decimal] | None = None  # of a share, such as 三分之一, 三成 or 八折

    @property
    def is_discount(self) -> bool:
        return self.written.endswith("折")


def find_numbers(text: str, is_sure: bool = True) -> list[Number]:
    """In order. Unless `is_sure`, also the Chinese numerals that may be parts of other words."""
    if text.isascii():
        return _in_digits(text)
    shares = [*_shares(text)] if _HAS_SHARE.search(text) else []
    others = _in_digits(text)
    for match in (_SURE_CHINESE if is_sure else _ANY_CHINESE).finditer(_usual(text, is_sure)):
        with suppress(KeyError):
            value = frozenset({_value(match[0])})
            others.append(Number(*match.span(), text[slice(*match.span())], value, value))
    if is_sure:
        others = [n for n in others if not any(s.start < n.end and n.start < s.end for s in shares)]
    return sorted([*shares, *others], key=lambda number: number.start)


def in_usual_numerals(text: str) -> str:
    """With plainer forms for 人民币壹拾贰万元整, 万分之五, 20世纪90年代."""
    if text.isascii() or not _RARE_FORM.search(text):
        return text

    def sum_in_digits(match: re.Match[str]) -> str:
        with suppress(KeyError):
            parts = (_value(_usual(match[name] or "零")) for name in ("yuan", "jiao", "fen"))
            total = sum((part.scaleb(-place) for place, part in enumerate(parts)), Decimal())
            if len(match[0]) > 2 or match["yuan"] not in "陆陸伍參":  # these are also in names
                return f"{total.normalize():f}" + re.sub("[圆圓]", "元", match["unit"])
        return match[0]

    text = _FINANCIAL_SUM.sub(sum_in_digits, text)
    text = _DECADE.sub(lambda m: f"{100 * _value(m[1]) - 100 + _value(m[2]):.0f}年代", text)
    text = _NAMED_SUM.sub(lambda m: m["sum"] + ("港元" if "港" in m[0] else "元"), text)
    for share in reversed([*_shares(text)]):
        if re.match("[千万萬]分之", share.written):
            text = f"{text[: share.start]}{min(share.values).normalize():f}%{text[share.end :]}"
    return text


def _usual(text: str, is_sure: bool = False) -> str:
    """A financial numeral alone is mostly a word, as 陆 is in 大陆 and 拾 in 收拾."""
    if not _UNUSUAL.search(text):
        return text
    return (_UNUSUAL_ALONE.sub("_", text) if is_sure else text).translate(_USUAL_FORMS)


def _readings(digits: str) -> set[Decimal]:
    if len(digits) > MAX_DIGITS:
        return set()
    if digits.isdecimal():
        return {Decimal(digits)}
    digits, found = re.sub(r"[\s'’，]", "", "0" + digits if digits[0] == "." else digits), set()
    for group, point in (",.", ".,"):
        whole = rf"\d+|[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}"
        if re.fullmatch(rf"(?:{whole})(?:\{point}\d+)?", digits):
            found.add(Decimal(digits.replace(group, "").replace(point, ".")))
    if len(found) == 2 and digits.endswith("0"):  # nobody writes 1.2 as 1.200
        found.remove(min(found))
    return found


def _value(written: str) -> Decimal:
    """Of plain digits, or of Chinese numerals."""
    if written[0].isdecimal():
        return Decimal(written)
    whole, _, decimals = written.partition("点")
    power = _CHINESE_POWERS.get(decimals[-1:], 0)
    digits = "".join(str(_CHINESE_DIGITS[each]) for each in decimals.rstrip("万亿"))
    return Decimal(f"{_whole_value(whole)}.{digits}").scaleb(power)


def _whole_value(written: str) -> int:
    unit = next((unit for unit in _CHINESE_POWERS if unit in written), None)
    if unit is None:  # digit by digit, as a year is
        return int("".join(str(_CHINESE_DIGITS[character]) for character in written))
    head, _, rest = written.rpartition(unit)
    size: int = 10 ** _CHINESE_POWERS[unit]
    tail = _whole_value(rest) if rest else 0
    if rest in _CHINESE_DIGITS:  # 三万五 is 35,000
        tail *= size // 10
    return (_whole_value(head) if head else 1) * size + tail


def _shares(text: str) -> Iterator[Number]:
    for match in _SHARE.finditer(_usual(text)):
        with suppress(KeyError, ArithmeticError):
            if match["whole"]:
                part, whole = _value(match["part"]), _value(match["whole"])
            elif match["tenths"]:
                part, whole = _value(match["tenths"]), Decimal(10)
            else:  # 八折 and 八五折 are what is left to pay: 20% and 15% off
                price = re.sub("[.点]", "", match["price"])
                part, whole = 10 ** len(price) - _value(price), Decimal(10 ** len(price))
            percent = frozenset({100 * part / whole})
            yield Number(*match.span(), text[slice(*match.span())], percent, percent, (part, whole))


def _in_digits(text: str) -> list[Number]:
    found: list[Number] = []
    for match in _DIGITS.finditer(text):
        plain = frozenset(_readings(match["digits"]))
        powers = [int(name[1:]) if (name := match.lastgroup or "")[:1] == "e" else 0]
        start, end = match.span()
        if letter := match["letter"]:  # $5m is millions, but 5m may be metres
            is_money = text.endswith(tuple("$£€¥"), 0, start)
            powers = [*([] if is_money else powers), _LETTER_SCALES[letter.lower()]]
            end = end if is_money else match.end("digits")
        values = frozenset(value.scaleb(power) for value in plain for power in powers)
        if found and found[-1].end == start and found[-1].written[-1] in "万萬亿億":  # 16万8千
            start, earlier = found[-1].start, found.pop().values
            values = frozenset(a + b for a in earlier for b in values)
        is_near = found and match.start() - found[-1].end <= 5
        if powers[0] and is_near and found[-1].values == found[-1].unscaled:
            earlier = found[-1].values  # "5 to 10 million"
            found[-1] = found[-1]._replace(values=earlier | {v.scaleb(powers[0]) for v in earlier})
        found.append(Number(start, end, text[start:end], values, plain))
    return found
