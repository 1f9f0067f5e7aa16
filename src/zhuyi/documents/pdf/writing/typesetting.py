"""Set words in a frame: in its own box if they fit, then in free space, then smaller."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zhuyi.documents.pdf.content import ASCENT
from zhuyi.documents.pdf.geometry import Box
from zhuyi.documents.pdf.layout import Frame
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC
from zhuyi.documents.pdf.writing.room import Room
from zhuyi.documents.pdf.writing.words import Piece, Word

_TIGHT, _TIGHT_IDEOGRAPHS, _EASY_IDEOGRAPHS = 1.12, 1.2, 1.4  # leadings, in ems
_MAX_STRETCH, _MAX_TRACKING = 0.8, 0.09  # ems, of a space and between two ideographs
_MIN_SCALE = 0.1
_SLACK = 0.05  # points


class SetLine(NamedTuple):
    pieces: list[tuple[float, Piece]]  # each with its left edge
    baseline: float
    box: Box


class Setting(NamedTuple):
    lines: list[SetLine]
    scale: float


def typeset(words: Sequence[Word], frame: Frame, room: Room) -> Setting:
    """No word is ever left out, however small the text has to be."""
    for scale, leading, floor in _attempts(words, frame, room):
        if (lines := _lines(words, frame, room, scale, leading, floor)) is not None:
            return Setting(lines, scale)
    first = frame.lines[0]  # one line of all the words fits in that, at some size
    scale = min(_MIN_SCALE, max(first.width, 1) / sum(word.advance for word in words))
    pieces = _placed(words, frame, scale, first.left, first.right, is_last=True)
    return Setting([SetLine(pieces, frame.baseline, first)], scale)


def _attempts(words: Sequence[Word], frame: Frame, room: Room) -> Iterator[tuple[float, ...]]:
    """Each is a scale, a leading in ems, and how low the text may go."""
    ideographs = sum(bool(IDEOGRAPHIC.match(word.pieces[0].text)) for word in words)
    is_ideographic = ideographs > len(words) / 2
    own, bottom = frame.leading / frame.size, frame.box.bottom
    tight = min(own, _TIGHT_IDEOGRAPHS if is_ideographic else _TIGHT)
    if len(frame.lines) == 1:  # a heading or a cell would rather shrink than take a second line
        yield from ((scale, own, bottom) for scale in (1, 0.95, 0.9))
    elif is_ideographic and own < _EASY_IDEOGRAPHS:
        yield 1, _EASY_IDEOGRAPHS, bottom
        yield 1, (own + _EASY_IDEOGRAPHS) / 2, bottom
    scale = 1.0
    while scale > _MIN_SCALE:
        for leading in dict.fromkeys((own, (own + tight) / 2, tight)):
            yield scale, leading, room.floor if scale > 0.76 else room.lowest
        scale *= 0.96 if scale > 0.6 else 0.9


def _lines(
    words: Sequence[Word], frame: Frame, room: Room, scale: float, leading: float, floor: float
) -> list[SetLine] | None:
    """None if they don't fit."""
    size, start = frame.size * scale, 0
    lines: list[SetLine] = []
    ceiling, baseline = frame.lines[0].top, frame.baseline
    if scale < 0.8 and sum(word.advance for word in words) * scale > room.lines[0].width:
        baseline = ceiling - ASCENT * size
    while start < len(words):
        left, right = room.between(baseline, baseline + ASCENT * size)
        if frame.alignment in ("left", "justified") and not lines:
            left = frame.lines[0].left
        end, width = start, 0.0
        while end < len(words) and (width + words[end].width) * scale <= right - left + _SLACK:
            width, end = width + words[end].advance, end + 1
        if end == start:
            return None
        line = words[start:end]
        height, depth = max(w.height for w in line) * scale, max(w.depth for w in line) * scale
        baseline = min(baseline, ceiling - height)  # a tall formula needs more room
        if baseline - depth < floor - _SLACK:
            return None
        pieces = _placed(line, frame, scale, left, right, is_last=end == len(words))
        extent = pieces[0][0], pieces[-1][0] + pieces[-1][1].width * scale
        box = Box(extent[0], baseline - depth, extent[1], baseline + height)
        lines.append(SetLine(pieces, baseline, box))
        start, ceiling, baseline = end, box.bottom, baseline - leading * size
    return lines


def _placed(
    line: Sequence[Word], frame: Frame, scale: float, left: float, right: float, is_last: bool
) -> list[tuple[float, Piece]]:
    spare = right - left - scale * (sum(word.advance for word in line[:-1]) + line[-1].width)
    stretch = tracking = 0.0
    if frame.alignment == "justified" and not is_last and line[1:]:
        spaces = sum(bool(word.space) for word in line[:-1])
        if 2 * spaces < len(line):
            tracking = min(spare / (len(line) - 1), _MAX_TRACKING * frame.size * scale)
        elif spare / spaces < _MAX_STRETCH * frame.size:
            stretch = spare / spaces
    x, placed = left + spare * {"centre": 0.5, "right": 1}.get(frame.alignment, 0), []
    for word in line:
        for piece in word.pieces:
            placed.append((x, piece))
            x += piece.width * scale
        if word.space and word is not line[-1]:
            placed.append((x, word.space))
            x += word.space.width * scale + stretch
        x += tracking
    return placed
