"""Tell a line's prose from what must stay as it is: formulas, code, citations and note marks."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Literal

from zhuyi.documents.pdf.content import Decoration, Glyph, Shape
from zhuyi.documents.pdf.geometry import Box, BoxIndex
from zhuyi.documents.pdf.layout import Role
from zhuyi.documents.pdf.reading.lines import Line
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC, NEEDS_SHAPING

_Kind = Literal["word", "ideographs", "number", "sign", "math", "raised", "code"]

_FUNCTIONS = re.compile(
    "(arc)?(sin|cos|tan|cot)h?|log|ln|exp|lim|(arg|soft)?(max|min)|sup|inf|det|dim|ker|mod|arg|gcd"
)
_OPERATOR = re.compile("[-=+<>:×÷±·∗−←-⋿]")
_NOTE_MARK = re.compile(r"[\d*∗†‡§¶,–\-\[\]()]+|[a-z]")
_CITATION = re.compile(r"\[(\d{1,3}|[A-Z][A-Za-z+]{1,4}\d\d[a-z]?)([,;–-][A-Za-z+]{0,5}\d{1,3})*\]")
_SENTENCE_SIGNS = ".,;:!?“”‘’\"'–—-"
_OPENING, _CLOSING = "([{", ")]}"


@dataclass
class _Word:
    kind: _Kind
    glyphs: list[Glyph]
    role: Role = "text"

    @property
    def text(self) -> str:
        return "".join([glyph.text for glyph in self.glyphs])

    @property
    def follows_space(self) -> bool:
        return self.glyphs[0].follows_space


def assign_roles(line: Line, shapes: BoxIndex[Shape], monospaced_is_code: bool) -> list[Shape]:
    """Returns the shapes that turn out to belong to the line."""
    words = _words(line, monospaced_is_code)
    _mark_formulas(words)
    line.roles = [word.role for word in words for _ in word.glyphs]
    for found in _CITATION.finditer("".join([glyph.text[:1] or " " for glyph in line.glyphs])):
        if line.roles[found.start()] == "text":
            line.roles[found.start() : found.end()] = ["citation"] * len(found[0])
    room = line.box.padded(0.35 * line.size, 0.35 * line.size)
    near = [shape for shape in shapes.touching(room) if shape.path and room.contains(shape.box)]
    owned = [shape for shape in near if _attach(shape, line)]
    if any(glyph.shapes for glyph in line.glyphs):
        line.measure()
    return owned


@cache
def _kind_of_text(text: str) -> _Kind:
    category = unicodedata.category(text[:1] or "\0")
    is_symbol = category[0] == "C" or (category[0] == "S" and text >= "\u2100")
    if text == "\xad":
        return "sign"
    if is_symbol or "\U0001d400" <= text <= "\U0001d7ff" or NEEDS_SHAPING.match(text):
        return "math"
    if IDEOGRAPHIC.match(text):
        return "ideographs"
    return "word" if category[0] in "LM" else "number" if category[0] == "N" else "sign"


def _words(line: Line, monospaced_is_code: bool) -> list[_Word]:
    words: list[_Word] = []
    # Chinese in a string of code has a font of its own, so only the quotes show what it is.
    quotes = [n for n, g in enumerate(line.glyphs) if g.text == '"' and g.font.is_monospaced]
    quoted = {n for ends in zip(quotes[::2], quotes[1::2], strict=False) for n in range(*ends)}
    for index, glyph in enumerate(line.glyphs):
        kind, rise = _kind_of_text(glyph.text), (glyph.y - line.baseline) / line.size
        if rise > 0.15 and glyph.size < 0.9 * line.size:
            kind = "raised"
        elif glyph.font.is_math or (abs(rise) > 0.1 and kind in ("word", "number")):
            kind = "math"
        elif monospaced_is_code and (
            index in quoted or (glyph.font.is_monospaced and kind != "ideographs")
        ):
            kind = "code"
        if words and words[-1].kind == kind != "sign" and not glyph.follows_space:
            words[-1].glyphs.append(glyph)
        else:
            words.append(_Word(kind, [glyph]))
    return words


def _mark_formulas(words: list[_Word]) -> None:
    long_words = [word for word in words if word.kind == "word" and word.glyphs[1:]]
    for index, word in enumerate(words):
        before = words[index - 1] if index and not word.follows_space else None
        if word.kind == "code":
            word.role = "code"
        elif word.kind == "raised" and before and before.kind == "number":
            word.role = "text" if word.text in ("st", "nd", "rd", "th") else "formula"
        elif word.kind == "raised" and _NOTE_MARK.fullmatch(word.text):
            is_power = before and (before.role == "formula" or before.text in _CLOSING)
            is_power = is_power or (before and before.kind == "word" and len(before.text) < 3)
            word.role = "formula" if is_power or _is_stacked(word, words[index + 1 :]) else "note"
        elif word.kind in ("math", "raised") or _is_variable(word, long_words):
            word.role = "formula"
    for order in (words, words[::-1], words):
        for index in range(1, len(order)):
            known, word = order[index - 1], order[index]
            is_spaced = (word if order is words else known).follows_space
            if known.role == "formula" and word.role == "text":
                word.role = (
                    "formula" if _extends(known, word, is_spaced, order is words) else "text"
                )
    start = 0
    for end in range(len(words) + 1):
        if end == len(words) or words[end].role != "formula":
            _release_punctuation(words[start:end])
            start = end + 1


def _is_stacked(word: _Word, rest: list[_Word]) -> bool:
    """As a numerator is on its denominator."""
    last = word.glyphs[-1]
    return bool(rest) and rest[0].glyphs[0].x < (last.x + last.right) / 2


def _is_variable(word: _Word, long_words: list[_Word]) -> bool:
    """A single letter that is Greek, italic or bold where the words beside it are not."""
    letter, *rest = list(unicodedata.normalize("NFD", word.text) or " ")
    if word.kind != "word" or not all(map(unicodedata.combining, rest)):
        return False
    font, others = word.glyphs[0].font, [each.glyphs[0] for each in long_words]
    if "Α" <= letter <= "ω":
        return not any("Α" <= glyph.text <= "ω" for glyph in others)
    return (font.is_italic and not any(glyph.font.is_italic for glyph in others)) or (
        font.is_bold and not any(glyph.font.is_bold for glyph in others)
    )


def _extends(formula: _Word, word: _Word, is_spaced: bool, is_after: bool) -> bool:
    """Whether a word beside a formula is part of it."""
    if word.kind == "ideographs":
        return False
    if word.kind == "word":
        if _FUNCTIONS.fullmatch(word.text):
            return True
        return not is_spaced and formula.text not in (*_SENTENCE_SIGNS, "/")
    if not is_spaced:
        return True
    edge = formula.text[-1:] if is_after else formula.text[:1]
    is_math_comma = is_after and edge == "," and formula.kind == "math"
    if word.kind == "sign" and word.text not in _OPENING + _CLOSING:
        return bool(_OPERATOR.match(word.text)) and word.text != "-"
    return is_math_comma or (bool(_OPERATOR.match(edge)) and edge not in ":-")


def _release_punctuation(formula: list[_Word]) -> None:
    """Punctuation at a formula's ends is the sentence's, as is a bracket without its partner."""
    while formula:
        text = "".join([word.text for word in formula])
        unclosed = sum(map(text.count, _OPENING)) - sum(map(text.count, _CLOSING))
        loose = _SENTENCE_SIGNS + (_OPENING if unclosed > 0 else _CLOSING if unclosed else "")
        ends = [
            end for end in (-1, 0) if formula[end].kind == "sign" and formula[end].text in loose
        ]
        if not ends:
            return
        formula.pop(ends[0]).role = "text"


def _attach(shape: Shape, line: Line) -> bool:
    """Make a drawing move with a placeholder, or become the style of the words that it marks."""
    assert shape.path
    box, glyphs, size = shape.box, line.glyphs, line.size
    marked = [n for n, g in enumerate(glyphs) if box.left < (g.x + g.right) / 2 < box.right]
    bottom, top = (box.bottom - line.baseline) / size, (box.top - line.baseline) / size
    if top < -0.3 and box.top < line.box.bottom:
        return False  # it belongs to the next line
    if not marked:  # between two glyphs, as TeX's underscore is
        marked = [n for n, glyph in enumerate(glyphs) if glyph.right <= box.centre][-1:]
        if not marked or box.centre > line.box.right or top < -0.1 or bottom > 0.8:
            return False
        if any(each.text.isspace() for each in glyphs[marked[0]].companions):
            glyphs[marked[0]].cuts += (shape.path.cut,)  # the underline of a space
            return True
        for index in _word_around(glyphs, marked[0], box):
            line.roles[index] = "code"
    elif any(line.roles[index] == "text" for index in marked):
        is_highlight = top - bottom > 0.5 and len(marked) < len(glyphs)
        is_rule = top - bottom < 0.15 and -0.3 < top < 0.5 and box.left > line.box.left - size / 8
        if shape.path.solid is None or not (is_highlight or is_rule):
            return False
        for index in marked:
            glyphs[index].decoration = Decoration(shape.path.solid, round(bottom, 2), round(top, 2))
        glyphs[marked[0]].cuts += (shape.path.cut,)
        return True
    glyphs[marked[0]].shapes += (shape,)
    return True


def _word_around(glyphs: list[Glyph], before: int, box: Box) -> range:
    """The glyphs that touch a shape which stands after glyph number `before`."""
    start, end = before, before + 1
    while start and not glyphs[start].follows_space and glyphs[start - 1].text.isascii():
        start -= 1
    if end < len(glyphs) and glyphs[end].x - box.right < glyphs[end].size / 8:
        glyphs[end].follows_space = False
    while end < len(glyphs) and not glyphs[end].follows_space and glyphs[end].text.isalnum():
        end += 1
    return range(start, end)
