"""Write a formula on one line, for the text alone: 10³ must not become 103, nor ¼ become 14."""

from collections.abc import Sequence
from itertools import groupby

from zhuyi.documents.pdf.content import Glyph
from zhuyi.documents.pdf.reading.lines import Line

UNKNOWN = "\ufffd"
_DIGITS = "0123456789+-−"
_SCRIPTS = {
    "^": str.maketrans(_DIGITS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"),
    "_": str.maketrans(_DIGITS, "₀₁₂₃₄₅₆₇₈₉₊₋₋"),
}
_ALWAYS_RAISED = "′″*∗†‡§¶◦°™®"


def formula_text(glyphs: Sequence[Glyph], line: Line) -> str:
    def level(glyph: Glyph) -> str:
        rise = (glyph.y - line.baseline) / line.size
        is_script = glyph.size < 0.9 * line.size and abs(rise) > 0.08
        return "" if not is_script else "^" if rise > 0 else "_"

    bars = [shape.box for glyph in glyphs for shape in glyph.shapes]
    parts = [(sign, list(group)) for sign, group in groupby(glyphs, level)]
    written = []
    while parts:
        sign, part = parts.pop(0)
        first, text = part[0], _text(part)
        is_over_bar = any(b.left <= first.x + 0.1 < b.right and b.top < first.y for b in bars)
        if sign == "^" and is_over_bar and parts and parts[0][0] == "_":
            text = f" {_bracketed(text)}/{_bracketed(_text(parts.pop(0)[1]))}"
        elif sign and not text.strip(_DIGITS):
            text = text.translate(_SCRIPTS[sign])
        elif sign and text.strip(_ALWAYS_RAISED):
            text = sign + _bracketed(text)
        elif first.follows_space:
            text = f" {text}"
        written.append(text)
    return "".join(written).lstrip().replace("L^ATEX", "LaTeX")


def _text(glyphs: Sequence[Glyph]) -> str:
    """A symbol that its font doesn't name leaves a mark."""
    texts = (f"{' ' if each.follows_space else ''}{each.text or UNKNOWN}" for each in glyphs)
    return "".join(texts).lstrip()


def _bracketed(text: str) -> str:
    return text if len(text) == 1 or text.isdecimal() else f"({text})"
