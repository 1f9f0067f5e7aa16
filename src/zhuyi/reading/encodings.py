"""Tell how a file's bytes spell its text, or say that it can't be told."""

import codecs
import re
import unicodedata
from collections.abc import Callable

from zhuyi.errors import UserError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",  # French
    "äöüßé",  # German
    "áéíñóúü",  # Spanish
    "áàâãçéêíóôõúü",  # Portuguese
    "àèéìíîòóùú",  # Italian
    "àçéèíïóòúü",  # Catalan
    "åäöæøé",  # Nordic
    "áéèëíïóöúü",  # Dutch
)
_WESTERN_SIGNS = "‘’‚“”„«»‹›–—…•·€£¥¢§©®™°±×÷½¼¾²´¿¡ªºµ\xa0\xad"
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


def check_name(encoding: str) -> str:
    try:
        b"\x00\x00\x00\x00".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UserError(f"Unknown --encoding '{encoding}'. Try utf-8, gb18030 or cp1252.") from None
    return codecs.lookup(encoding).name


def from_start(head: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's zero bytes, give away."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\x00" in head:
        for encoding in ("utf-16-le", "utf-16-be"):
            text = _try_decoding(head, encoding)
            readable = text and text.translate({9: None, 10: None, 13: None}).isprintable()
            if text and readable and sum(map(str.isascii, text)) >= head.count(0) / 2:
                return encoding
    return None


def from_content(sample: bytes, name: str, complete: bool) -> str:
    """The encoding of `sample`, which holds a file's first bytes outside ASCII."""
    if _try_decoding(sample, "utf-8", complete) is not None:
        return "utf-8"
    lenient = sample.decode("utf-8", "replace")
    if len(_NON_ASCII.findall(lenient)) > 2 * lenient.count("\ufffd"):
        return "utf-8"  # damaged UTF-8: the reader names the line
    fitting = [
        encoding
        for encoding, is_plausible in _LEGACY.items()
        if (text := _try_decoding(sample, encoding, complete)) and is_plausible(text)
    ]
    if len(fitting) == 1:
        return fitting[0]
    raise UserError(
        f"{name} is not UTF-8, and its encoding can't be told for sure. Save it as UTF-8, or "
        f"name the encoding with --encoding{_suggestion(sample, fitting)}."
    )


def if_not_utf8(content: bytes, declared: str) -> str | None:
    """A document's own word counts only if it fits: editors save as UTF-8 and leave it stale."""
    wider = {"gb2312": "gb18030", "gbk": "gb18030", "iso-8859-1": "cp1252", "shift_jis": "cp932"}
    declared = wider.get(declared.lower(), declared)
    try:
        fits = _try_decoding(content, check_name(declared), complete=True) is not None
    except (UserError, UnicodeError):
        return None
    return declared if fits and _try_decoding(content, "utf-8", complete=True) is None else None


def _suggestion(sample: bytes, fitting: list[str]) -> str:
    import charset_normalizer

    guesses = fitting or [match.encoding for match in charset_normalizer.from_bytes(sample)][:2]
    return f" (perhaps {' or '.join(guesses)})" if guesses else ""


def _try_decoding(sample: bytes, encoding: str, complete: bool = False) -> str | None:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(sample, complete)
    except UnicodeDecodeError:
        return None


def _mostly_in(encoding: str, *ranges: tuple[int, int], share: float) -> Callable[[str], bool]:
    """A test that a text keeps to the byte ranges of an encoding's everyday characters."""

    def is_plausible(text: str) -> bool:
        characters = _NON_ASCII.findall(text)
        codes = [int.from_bytes(c.encode(encoding, "replace")) for c in characters]
        everyday = sum(any(low <= code <= high for low, high in ranges) for code in codes)
        # An accented letter and its ASCII neighbour can pass for one character, but not for a run.
        return everyday >= share * len(codes) and bool(re.search(r"[^\x00-\x7f]{2}", text))

    return is_plausible


def _is_western(text: str) -> bool:
    """Text in another one-byte encoding decodes too, but fits no single Western alphabet."""
    letters = [c.lower() for c in _NON_ASCII.findall(text) if c not in _WESTERN_SIGNS]
    if any(unicodedata.category(c)[0] != "L" for c in letters) and len(letters) < 50:
        return False
    in_runs = sum(map(len, re.findall(r"[À-ÿ]{3,}", text)))
    # The two languages of a table may each bring an alphabet, but only French, German or Spanish.
    alphabets = (*_WESTERN_ALPHABETS, "".join(_WESTERN_ALPHABETS[:3]))
    fitting = max(sum(c in alphabet for c in letters) for alphabet in alphabets)
    return in_runs <= 0.05 * len(letters) and fitting >= 0.97 * len(letters)


_LEGACY: dict[str, Callable[[str], bool]] = {
    "gb18030": _mostly_in("gb2312", (0xA1A1, 0xA3FE), (0xB0A1, 0xD7FE), share=0.85),
    "cp950": _mostly_in("cp950", (0xA140, 0xC67E), share=0.92),  # Big5
    "cp932": _mostly_in("cp932", (0x8140, 0x8396), (0x889F, 0x9872), share=0.92),  # Shift-JIS
    "cp949": _mostly_in("cp949", (0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE), share=0.97),  # EUC-KR
    "cp1252": _is_western,
}
