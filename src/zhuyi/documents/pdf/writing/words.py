"""Cut a translation into words, between which a line may break."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from zhuyi.documents.pdf.content import ASCENT, DESCENT
from zhuyi.documents.pdf.layout import Frame, Original, Paragraph, Style
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC
from zhuyi.documents.pdf.writing.fonts import Face, Fonts
from zhuyi.translation.runs import Runs

# The rules of Chinese and Japanese: what may not start a line, and what may not end one.
_NEVER_FIRST = (
    "，。、．；：！？）］｝〕〉》」』】〗’”…—·％‰℃～,.;:!?)]}%"
    "々ーゝゞぁぃぅぇぉっゃゅょァィゥェォッャュョ・"
)
_NEVER_LAST = "（［｛〔〈《「『【〖‘“￥＄£¥$([{"
_PLACEHOLDER, _NOTE_MARK = "\ufffc", "\ufffb"
_LONGEST_WORD = 40  # characters; an address that is longer may break anywhere


@dataclass(slots=True)
class Piece:
    """Text in one font and one style, or a placeholder. Its width is in points."""

    text: str
    style: Style
    width: float
    face: Face | None = None
    original: Original | None = None


@dataclass(slots=True)
class Word:
    pieces: list[Piece] = field(default_factory=list)
    space: Piece | None = None  # after it
    width: float = 0  # without the space
    height: float = 0
    depth: float = 0

    @property
    def advance(self) -> float:
        return self.width + (self.space.width if self.space else 0)


def words_of(paragraph: Paragraph, translation: Runs, fonts: Fonts) -> list[Word]:
    frame = paragraph.frames[0]
    words: list[Word] = []
    before, length = "", 0
    for character, style, original in _characters(paragraph, translation):
        if original:
            piece = Piece("", style, original.box.width, original=original)
            height, depth = (
                original.box.top - original.baseline,
                original.baseline - original.box.bottom,
            )
        else:
            face = fonts.face_for(character, frame.is_serif, style.is_bold, style.is_italic)
            piece = Piece(character, style, face.width(character) * frame.size, face)
            height, depth = ASCENT * frame.size, DESCENT * frame.size
        if character == " ":
            if words:
                words[-1].space, before = piece, character
            continue
        if not words or _may_break(before, character) or length >= _LONGEST_WORD:
            words.append(Word())
            length = 0
        word = words[-1]
        if word.space:  # the rules forbid a break at this space
            word.pieces.append(word.space)
            word.width, word.space = word.advance, None
        last = word.pieces[-1] if word.pieces else None
        if last and piece.face and (last.face, last.style) == (piece.face, piece.style):
            last.text, last.width = last.text + character, last.width + piece.width
        else:
            word.pieces.append(piece)
        word.width += piece.width
        word.height, word.depth = max(word.height, height), max(word.depth, depth)
        before, length = character, length + 1
    return words


def _characters(
    paragraph: Paragraph, translation: Runs
) -> Iterator[tuple[str, Style, Original | None]]:
    styles, kept = [paragraph.frames[0].style], {run.key for run in translation}
    # Its original is erased, so a placeholder that the translation lacks goes at the end.
    dropped = [run for run in paragraph.runs if run.kind not in ("text", "open", "close")]
    for run in (*translation, *(run for run in dropped if run.key not in kept)):
        if not isinstance(run.key, int):
            for character in unicodedata.normalize("NFC", run.text):
                if character.isspace() or unicodedata.category(character)[0] != "C":
                    yield " " if character.isspace() else character, styles[-1], None
        elif isinstance(markup := paragraph.markup[run.key], Style):
            styles.append(markup)
        elif markup is None:
            styles = styles[:-1] or styles
        else:
            for original in markup:
                if original.follows_space:
                    yield " ", styles[-1], None
                is_attached = run.kind == "point" and original is markup[0]
                yield _NOTE_MARK if is_attached else _PLACEHOLDER, styles[-1], original


def _may_break(before: str, after: str) -> bool:
    if after in _NEVER_FIRST or after == _NOTE_MARK or before in _NEVER_LAST:
        return before == " " and after in "—.…"
    if before == " " or before == after == _PLACEHOLDER:
        return True
    if IDEOGRAPHIC.match(before) or IDEOGRAPHIC.match(after):
        return True
    return before in "-/–—" and after.isalpha()


def shared_out(words: Sequence[Word], frames: Sequence[Frame]) -> list[Sequence[Word]]:
    """Each frame of a paragraph takes the share of the translation that it had of the source."""
    lengths = list(accumulate(sum(line.width for line in frame.lines) for frame in frames))
    ends = list(accumulate(word.advance for word in words))
    shares, start = [], 0
    for length in lengths[:-1]:
        end = sum(each <= ends[-1] * length / lengths[-1] for each in ends)
        shares.append(words[start:end])
        start = end
    return [*shares, words[start:]]
