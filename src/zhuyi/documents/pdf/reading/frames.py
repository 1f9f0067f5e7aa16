"""Describe each block as a frame: its text, its look, and whether it is prose."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import Literal

from zhuyi.documents.pdf.content import Glyph, Link, Shape, box_of
from zhuyi.documents.pdf.geometry import Box, BoxIndex, union
from zhuyi.documents.pdf.layout import Alignment, Frame, Original, Style, Token
from zhuyi.documents.pdf.reading.blocks import Block, is_code, marker_length
from zhuyi.documents.pdf.reading.formulas import formula_text
from zhuyi.documents.pdf.reading.lines import Line, text_of
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC

_PROSE = re.compile(r"[^\W\d_]{2}|[\u3400-\u9fff\uac00-\ud7af]")

# Alone in a cell, these are chemical elements, which a model would take for words.
_ELEMENT = re.compile(
    "A[glrsu]|B[aeir]|C[adelorsu]|Fe|G[ade]|H[efg]|I[nr]|Kr|L[ai]|M[gno]|N[abdei]|Os|P[bdtu]"
    "|R[abehnu]|S[bcenr]|T[aehil]|Xe|Z[nr]"
)


def find_frames(
    page: int,
    box: Box,
    blocks: list[Block],
    links: dict[Link, list[Box]],
    shapes: BoxIndex[Shape],
) -> tuple[list[Frame], list[Box]]:
    """Also returns the boxes of the markers, which stay in place."""
    markers = [_take_marker(block[0]) if _kind(block) == "prose" else [] for block in blocks]
    _mark_links(blocks, markers, links)
    frames = [_frame(page, *pair) for pair in zip(blocks, markers, strict=True)]
    index = BoxIndex((frame.box, frame) for frame in frames)
    edges = _Edges(frames)
    displayed = [f for f in frames if f.kind == "prose" and _is_displayed(f, index, edges)]
    for frame in displayed:
        frame.kind = "other"
    for frame in frames:
        if frame.kind == "prose":
            frame.alignment = _alignment(frame, box, edges, shapes)
    _agree_on_serifs(frames)
    return frames, [box_of(marker) for marker in markers if marker]


def _agree_on_serifs(frames: list[Frame]) -> None:
    """Chinese text often mixes two kinds of font. Its paragraphs should still look alike."""
    chinese = [frame for frame in frames if IDEOGRAPHIC.search(frame.text)]
    votes: Counter[int] = Counter()
    for frame in chinese:
        votes[round(frame.size)] += len(frame.text) * (1 if frame.is_serif else -1)
    for frame in chinese:
        frame.is_serif = votes[round(frame.size)] > 0


def _kind(block: Block) -> Literal["prose", "code", "other"]:
    if all(map(is_code, block)):
        return "code"
    for line in block:
        pairs = zip(line.glyphs, line.roles, strict=True)
        words = "".join(
            f"{' ' if g.follows_space else ''}{g.text}" if r == "text" else " " for g, r in pairs
        )
        if _PROSE.search(words) and not _ELEMENT.fullmatch(words.strip()):
            return "prose"
    return "other"


def _take_marker(line: Line) -> list[Glyph]:
    length = 0 if line.glyphs[0].decoration else marker_length(line)  # an underline is one shape
    marker = line.glyphs[:length]
    if length:
        line.glyphs, line.roles = line.glyphs[length:], line.roles[length:]
        line.measure()
    return marker


def _mark_links(
    blocks: list[Block], markers: list[list[Glyph]], links: dict[Link, list[Box]]
) -> None:
    """A link will follow its words if it is on some words of one block, and on nothing else."""
    index = BoxIndex((box, (link, box)) for link, boxes in links.items() for box in boxes)
    linked: dict[Link, dict[int | None, list[Glyph]]] = defaultdict(lambda: defaultdict(list))
    for number, (block, marker) in enumerate(zip(blocks, markers, strict=True)):
        for line in block:
            for link, box in index.touching(line.box):
                for owner, glyphs in ((number, line.glyphs), (None, line.leader + marker)):
                    for glyph in glyphs:
                        if box.holds((glyph.x + glyph.right) / 2, glyph.y + glyph.size / 4):
                            linked[link][owner].append(glyph)
    for link, owners in linked.items():
        [(owner, glyphs), *others] = owners.items()
        size = glyphs[0].size
        is_button = not box_of(glyphs).padded(size, size).contains(union(links[link]))
        if owner is not None and not others and not is_button:
            for glyph in glyphs:
                glyph.link = link


def _style(glyph: Glyph) -> Style:
    font = glyph.font
    return Style(font.is_bold, font.is_italic, glyph.paint, glyph.decoration, glyph.link)


def _frame(page: int, block: Block, marker: list[Glyph]) -> Frame:
    glyphs = [glyph for line in block for glyph in line.glyphs]
    words = [
        g for line in block for g, r in zip(line.glyphs, line.roles, strict=True) if r == "text"
    ]
    words = words or glyphs
    unlinked = [glyph for glyph in words if not glyph.link] or words
    style = Counter(map(_style, unlinked)).most_common(1)[0][0]._replace(link=None)
    size = median(line.size for line in block)
    distances = [upper.baseline - lower.baseline for upper, lower in pairwise(block)]
    boxes = [line.box for line in block]
    return Frame(
        page=page,
        kind=_kind(block),
        lines=boxes,
        box=union(boxes),
        baseline=block[0].baseline,
        size=size,
        leading=median(distances) if distances else 1.2 * size,
        style=style,
        is_serif=sum(glyph.font.is_serif for glyph in words) > len(words) / 2,
        tokens=[token for line in block for token in _tokens(line, style)],
        cuts=[cut for glyph in glyphs for cut in glyph.all_cuts()],
        marker=text_of(marker),
        leader=block[-1].leader,
        drawn_at=glyphs[0].cuts[0][0],
    )


def _tokens(line: Line, usual: Style) -> Iterator[Token]:
    styles: list[Style] = []
    pairs = zip(line.glyphs, line.roles, strict=True)
    for style, stretch in groupby(
        pairs, lambda pair: _style(pair[0]) if pair[1] == "text" else usual
    ):
        texts = [glyph.text for glyph, _ in stretch]
        counts = style.link or any(map(str.isalnum, texts))  # punctuation alone has no style
        styles += [style if counts else usual] * len(texts)
    start = 0
    for (role, style), group in groupby(zip(line.roles, styles, strict=True)):
        glyphs = line.glyphs[start : start + len(list(group))]
        text = formula_text(glyphs, line) if role in ("formula", "note") else text_of(glyphs)
        text = (" " if glyphs[0].follows_space and start else "") + text
        originals = [] if role == "text" else list(_originals(glyphs, line.baseline))
        yield Token(role, text, style, originals, starts_line=not start)
        start += len(glyphs)


def _originals(glyphs: Sequence[Glyph], baseline: float) -> Iterator[Original]:
    """A long placeholder may break at a space on its baseline, or after a slash."""
    parts = [[glyphs[0]]]
    is_whole = any(glyph.shapes for glyph in glyphs) or len(glyphs) < 10
    for before, glyph in pairwise(glyphs):
        may_break = glyph.follows_space or (before.text == "/" != glyph.text)
        if may_break and not is_whole and abs(glyph.y - baseline) < 0.1 and len(parts[-1]) > 2:
            parts.append([])
        parts[-1].append(glyph)
    for part in parts:
        yield Original(part, box_of(part), baseline, part[0].follows_space and part is not parts[0])


class _Edges:
    """Where the page's lines start and end, since text that is aligned shares an edge."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._lines = [(box, frame) for frame in frames for box in frame.lines]
        self.all = union([frame.box for frame in frames] or [Box(0, 0, 0, 0)])
        self._by_edge: dict[tuple[str, int], list[tuple[Box, Frame]]] = {}
        for box, frame in self._lines:
            for edge in ("left", "centre", "right"):
                self._by_edge.setdefault((edge, round(getattr(box, edge))), []).append((box, frame))

    def sharing(self, frame: Frame, edge: str) -> list[Frame]:
        """The frames of the other lines that share only this edge with a frame's first line."""
        own = frame.lines[0]
        at = getattr(own, edge)
        return [
            other
            for near in range(round(at) - 1, round(at) + 2)
            for box, other in self._by_edge.get((edge, near), ())
            if other is not frame and abs(getattr(box, edge) - at) < 0.8
            if abs(box.width - own.width) > 2
        ]


def _is_displayed(frame: Frame, index: BoxIndex[Frame], edges: _Edges) -> bool:
    """Whether its words are only those of a displayed formula, such as "if" and "otherwise"."""
    words = "".join(token.text for token in frame.tokens if token.role == "text")
    letters = sum(3 if IDEOGRAPHIC.match(each) else each.isalpha() for each in words)
    formulas = [
        each for token in frame.tokens if token.role == "formula" for each in token.originals
    ]
    symbols = sum(len(each.glyphs) for each in formulas)
    if letters > max(16, symbols) or frame.marker:
        return False
    if any(other.kind == "prose" and other.lines[1:] for other in edges.sharing(frame, "left")):
        return False
    has_relation = any(
        re.search("[=<>≤≥∈→⇒⇔]", t.text) for t in frame.tokens if t.role == "formula"
    )
    if has_relation and letters < 2 * symbols:
        return True
    return any(
        other.kind == "other" and any(t.role == "formula" and t.text[3:] for t in other.tokens)
        for other in index.touching(frame.box.padded(frame.size / 2, 0))
    )


def _alignment(frame: Frame, page: Box, edges: _Edges, shapes: BoxIndex[Shape]) -> Alignment:
    lines, box, size = frame.lines, frame.box, frame.size

    def agree(edge: str, boxes: Sequence[Box]) -> bool:
        places = [getattr(each, edge) for each in boxes]
        return bool(max(places) - min(places) < size / 3)

    if lines[1:]:
        if agree("centre", lines) and not agree("left", lines):
            return "centre"
        if agree("right", lines) and not agree("left", lines[1:] if lines[2:] else lines):
            is_indented = not lines[2:] and 0 < lines[0].left - lines[1].left < 2.5 * size
            return "justified" if is_indented else "right"
        slack = 0.7 if IDEOGRAPHIC.search(frame.text) else 0.2  # its punctuation may hang out
        full = sum(box.right - line.right < slack * size for line in lines[:-1])
        is_flush = full > 0.8 * (len(lines) - 1) and (
            full > 1 or len(edges.sharing(frame, "right")) > 1
        )
        return "justified" if is_flush else "left"
    starts_paragraph = any(
        other.lines[1:]
        and other.box.padded(1, 3 * size).contains(box)
        and box.left - other.box.left < 3 * size
        for other in edges.sharing(frame, "right")
    )
    if frame.marker or frame.leader or starts_paragraph:
        return "left"
    left, right = (len(edges.sharing(frame, edge)) for edge in ("left", "right"))
    centred = edges.sharing(frame, "centre")  # a single one that is far away is chance
    centre = sum(bool(centred[1:]) or box.shared_height(f.box) > -3 * size for f in centred)
    beside = [
        shape.box for shape in shapes.touching(Box(page.left, box.middle, page.right, box.middle))
    ]
    sides = [x for each in [page, *beside] for x in (each.left, each.right)]
    before = box.left - max((x for x in sides if x <= box.left), default=page.left)
    after = min((x for x in sides if x >= box.right), default=page.right) - box.right
    is_between = abs(before - after) < 2 and before > 0.8 * size
    is_between |= abs(box.centre - edges.all.centre) < 2 and box.left > edges.all.left + 4 * size
    if max(centre, 1.5 if is_between else 0) > left:
        return "centre" if is_between or centre >= right else "right"
    is_at_margin = edges.all.right - box.right < size
    return "right" if right > (0 if is_at_margin else 1) and not left else "left"
