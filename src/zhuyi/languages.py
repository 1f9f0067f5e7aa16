"""Language codes and names, as people and other toolkits write them."""

import re
from functools import lru_cache

# Two-letter code, three-letter codes, English name, then other names.
_TABLE = """
af afr afrikaans; ar ara arabic العربية; bg bul bulgarian; bn ben bengali; ca cat catalan;
cs ces cze czech; cy cym welsh; da dan danish; de deu ger german deutsch 德语 德文; el ell greek;
en eng english englisch anglais 英语 英文; eo epo esperanto; es spa spanish español 西班牙语;
et est estonian; eu eus basque; fa fas persian; fi fin finnish;
fr fra fre french français 法语 法文; ga gle irish; gl glg galician; he heb hebrew; hi hin hindi;
hr hrv croatian; hu hun hungarian; hy hye armenian; id ind indonesian; is isl icelandic;
it ita italian italiano; ja jpn jap japanese 日本語 日语 日文; ka kat georgian; km khm khmer;
ko kor korean 한국어 韩语; la lat latin; lt lit lithuanian; lv lav latvian; mk mkd macedonian;
ms msa malay; mt mlt maltese; nl nld dut dutch nederlands; no nor norwegian; pl pol polish;
pt por portuguese português; ro ron rum romanian; ru rus russian русский 俄语; sk slk slovak;
sl slv slovenian; sq sqi albanian; sr srp serbian; sv swe swedish; sw swa swahili; ta tam tamil;
th tha thai; tl tgl tagalog; tr tur turkish; uk ukr ukrainian; ur urd urdu; vi vie vietnamese;
zh zho chi cmn chinese 中文 汉语 简体中文
"""
_ROWS = [row.split() for row in _TABLE.split(";")]
_CODES = {alias: row[0] for row in _ROWS for alias in row}
_NAMES = {row[0]: next(alias for alias in row if len(alias) > 3).title() for row in _ROWS}
_CHINESE_SCRIPTS = {"cn": "", "sg": "", "hans": "", "tw": "hant", "hk": "hant"}


@lru_cache(maxsize=512)
def canonical(language: str) -> str:
    """`deu`, `German` and `DE` are `de`; `zh-Hans` and `zh_CN` are `zh`; `pt_BR` is `pt-br`."""
    base, _, variety = re.sub(r"[_ ]", "-", language.strip().lower()).partition("-")
    base = _CODES.get(base, base)
    if base == "zh":
        variety = _CHINESE_SCRIPTS.get(variety, variety)
    return f"{base}-{variety}" if variety else base


def base_code(language: str) -> str:
    return canonical(language).partition("-")[0]


def is_known(language: str) -> bool:
    return bool(re.fullmatch(r"\w+([-_]\w{2,4})?", language)) and base_code(language) in _NAMES


def english_name(language: str) -> str:
    return _NAMES.get(base_code(language), language)
