"""A PDF's own fonts: what each code says, and how wide it is. pdfminer.six knows the encodings."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from statistics import median
from typing import Any

from pdfminer.cmapdb import CMap
from pdfminer.encodingdb import name2unicode
from pdfminer.pdffont import PDFCIDFont, PDFSimpleFont, PDFType3Font, PDFUnicodeNotDefined
from pdfminer.pdfinterp import PDFResourceManager
from pdfminer.pdftypes import PDFStream
from pdfminer.psparser import LIT
from pypdf import generic
from pypdf._codecs import charset_encoding  # neither library has a public table for Symbol

from zhuyi.documents.pdf.content import Font
from zhuyi.documents.pdf.opening import entry, syntax

# Flags in a font's descriptor are seldom reliable, so its name counts as well.
_BOLD = re.compile(r"(?i)bold|black|heavy|demi|-medi(?!um)|^(cm|ec|sf)(b|ssbx|sx|so)|TB$")
_ITALIC = re.compile(r"(?i)ital|obli|slant|-\w*it$|^(cm|ec|sf)(bx)?(ti|sl|ssi|si|bi)|T[BZ]?I$")
_MONOSPACED = re.compile(r"(?i)mono(?!type)|cour|consol|menlo|NimbusMon|^(cm|ec|sf|tx|t1x)\w?\w?tt")
_MATH = re.compile(
    r"(?i)math|^cm(mi|b?sy|ex)|^ms[ab]m|^eu[fsre]|^r?(n?tx|px)b?(mi|sy|ex)|^r?mt(mi|sy|ex)|symbol"
    r"|rsfs|stmary|wasy|dsrom|^bbm|^lasy|^line\d|^lcircle|^xy|dingbat|wingding|mt.?extra|awesome"
)
_HANGING = re.compile(r"(?i)^(cm|n?tx|px|mt|eu)ex|MathExtension")
_SANS = re.compile(r"(?i)sans|arial|helvet|NimbusSan|heros|biolinum|^(cm|ec|sf)s[sxio]|hei|gothic")
_SERIF = re.compile(r"(?i)serif|times|rom|georgia|cambria|garamond|palat|libertin|song|sun|min|kai")
_SERIF_FLAG, _SYMBOLIC_FLAG, _ITALIC_FLAG = 2, 4, 64

_COMPATIBILITY_FORMS = re.compile("[\ufb00-\ufb06\u2f00-\u2fdf\uf900-\ufaff]")  # such as ligatures
_MEANINGLESS = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd-\uffff]")
# What TeX's text encodings, OT1 and T1, have in common, and the ligatures and quotes of each.
_TEX_TEXT = {code: chr(code) for code in range(33, 127)} | {16: "“", 17: "”", 21: "–", 22: "—"}
_TEX_TEXT |= {n + at: text for at in (11, 27) for n, text in enumerate("ﬀﬁﬂﬃﬄ")} | {39: "’"}
_TEX_TEXT |= {code: chr(code) for code in range(192, 255)} | {96: "‘", 255: "ß"}
_OWN_CODE = re.compile(rb"dup (\d+) ?/([\w.]+) put")  # in a Type 1 font's header
_TEX_SIZE = re.compile("([Bb]igg?|display|text)$")  # as in "parenleftbig"
_TEX_SYMBOLS = {"angbracketleft": "⟨", "angbracketright": "⟩", "bardbl": "‖", "epsilon1": "ϵ"}
_TEX_SYMBOLS |= {"prime": "′", "lscript": "ℓ", "latticetop": "⊤", "phi1": "φ"}
_UNNEEDED = ("/CharProcs", "/Resources", "/FontFile3", "/CIDToGIDMap", "/CIDSet", "/Metadata")


def plain_text(text: str) -> str:
    text = _COMPATIBILITY_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _MEANINGLESS.sub("", text)


class Decoder:
    def __init__(self, dictionary: generic.DictionaryObject) -> None:
        self._font = font = PDFResourceManager().get_font(None, _for_pdfminer(dictionary))
        self.is_vertical = font.is_vertical()
        self._character = cache(self._look_up)
        if isinstance(font, PDFSimpleFont):
            self._mend(font, dictionary)
        self.em = 1.0  # a Type 3 font may draw at any scale
        if isinstance(font, PDFType3Font):
            usual = median([width for width in font.widths.values() if width] or [0]) * font.hscale
            self.em = 1.0 if 0.2 < usual < 1.3 else 2 * abs(usual)
        self.font = self._described(dictionary)

    def decode(self, string: bytes) -> Iterator[tuple[bytes, str, float]]:
        """Each code, with its text and its width at size 1."""
        font = self._font
        cmap = font.cmap if isinstance(font, PDFCIDFont) else None
        start = 0
        while start < len(string):
            end = start + (2 if cmap else 1)
            if isinstance(cmap, CMap) and cmap.code2cid:  # its codes differ in length
                ends = range(start + 1, start + 5)
                end = next((n for n in ends if list(cmap.decode(string[start:n]))), start + 1)
            yield self._character(string[start:end])
            start = end

    def _look_up(self, code: bytes) -> tuple[bytes, str, float]:
        cid, text = next(iter(self._font.decode(code)), 0), ""
        with suppress(PDFUnicodeNotDefined, ValueError):
            text = plain_text(self._font.to_unichr(cid))
        return code, text, self._font.char_width(cid)

    def _mend(self, font: PDFSimpleFont, dictionary: generic.DictionaryObject) -> None:
        """pdfminer prefers standard widths to the file's, and guesses at unknown glyphs."""
        if widths := entry(dictionary, "/Widths"):
            numbered = enumerate(widths, entry(dictionary, "/FirstChar", 0))
            font.widths = {code: float(width.get_object()) for code, width in numbered}
        encoding = entry(dictionary, "/Encoding")
        has_own_codes = entry(dictionary, "/Subtype") == "/TrueType" and font.flags & _SYMBOLIC_FLAG
        font.cid2unicode = {} if has_own_codes and not encoding else dict(font.cid2unicode)
        if entry(dictionary, "/BaseFont") == "/Symbol" and not encoding:
            font.cid2unicode = dict(enumerate(charset_encoding["/Symbol"]))
        names, code = {}, 0
        if not encoding and (file := entry(entry(dictionary, "/FontDescriptor"), "/FontFile")):
            names = {
                int(n): name.decode() for n, name in _OWN_CODE.findall(file.get_data()[:20_000])
            }
        for name in entry(encoding, "/Differences", ()):
            if isinstance(name, int):
                code = name
            else:
                names[code], code = name[1:], code + 1
        if names and all(name == f"a{code}" for code, name in names.items()):
            self._read_as_tex(font, names)
            return
        for code, name in names.items():
            plain = _TEX_SIZE.sub("", name)
            try:
                font.cid2unicode[code] = _TEX_SYMBOLS.get(plain) or name2unicode(plain)
            except (KeyError, ValueError):
                font.cid2unicode.pop(code, None)

    def _read_as_tex(self, font: PDFSimpleFont, codes: Collection[int]) -> None:
        """pdfTeX names a bitmap by its code, and Ghostscript takes those names for dingbats."""
        mapped = getattr(font.unicode_map, "cid2unichr", {}).values()
        if any("\u2700" <= text <= "\u27bf" for text in mapped):
            font.unicode_map = None
        font.cid2unicode = {code: _TEX_TEXT[code] for code in codes if code in _TEX_TEXT}

    def _described(self, dictionary: generic.DictionaryObject) -> Font:
        font = self._font
        name = re.sub(r"^/?([A-Z]{6}\+)?", "", str(entry(dictionary, "/BaseFont", font.fontname)))
        widths = {round(width, 2) for width in self._letter_widths()}
        weight = font.descriptor.get("FontWeight")
        is_bold = bool(_BOLD.search(name)) or (isinstance(weight, int) and weight >= 600)
        if isinstance(font, PDFType3Font) and "CJK" in name:
            # Chromium makes a bold by widening each outline, which shows only in the font's box.
            _, bottom, _, top = entry(dictionary, "/FontBBox", (0, 0, 0, 0))
            is_bold |= 1.025 < abs((top - bottom) * font.vscale) < 1.045
        is_like_tex = entry(dictionary, "/Subtype") == "/Type1" or name == "unknown"
        is_serif = _SERIF.search(name) or font.flags & _SERIF_FLAG or is_like_tex
        return Font(
            syntax(dictionary),
            name,
            is_bold=is_bold,
            is_italic=bool(_ITALIC.search(name) or font.italic_angle or font.flags & _ITALIC_FLAG),
            is_serif=bool(is_serif) and not _SANS.search(name),
            is_monospaced=bool(_MONOSPACED.search(name))
            or (len(widths) == 1 and 0.5 not in widths),
            is_math=bool(_MATH.search(name)),
            hangs=bool(_HANGING.search(name)),
        )

    def _letter_widths(self) -> list[float]:
        """Of a simple font's small letters, if they include a narrow and a wide one."""
        if not isinstance(self._font, PDFSimpleFont):
            return []
        codes = (code for code, width in self._font.widths.items() if width and code in range(128))
        characters = (self._character(bytes([int(code)])) for code in codes)
        widths = {text: width for _, text, width in characters if width and "a" <= text <= "z"}
        return [*widths.values()] if {*widths} & {*"ilt"} and {*widths} & {*"mwnod"} else []


def _for_pdfminer(value: Any, depth: int = 0) -> Any:
    value = value.get_object() if depth < 8 else None
    if isinstance(value, dict):
        kept = [key for key in value if key not in _UNNEEDED]
        entries = {key[1:]: _for_pdfminer(value[key], depth + 1) for key in kept}
        entries = {key: each for key, each in entries.items() if each is not None}
        if not isinstance(value, generic.StreamObject):
            return entries
        return PDFStream({k: v for k, v in entries.items() if k != "Filter"}, value.get_data())
    if isinstance(value, list):
        return [_for_pdfminer(each, depth + 1) for each in value]
    if isinstance(value, generic.NameObject):
        return LIT(value[1:])
    if isinstance(value, generic.TextStringObject | generic.ByteStringObject):
        return bytes(value.original_bytes)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return None
