"""Gather glyphs into lines. A line ends where a cell or a column does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from zhuyi.documents.pdf.content import Glyph, Shape, box_of
from zhuyi.documents.pdf.geometry import Box, BoxIndex
from zhuyi.documents.pdf.layout import Role
from zhuyi.documents.pdf.reading.listings import mark_listings
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC

# Gaps, in ems. Between the last two, a gap is a space if the next or the previous line spans it.
_SPACE, _WIDE_SPACE, _WIDEST_SPACE = 0.14, 0.9, 2.6
_ACCENTS = {"`": "\u0300", "ˆ": "\u0302", "ˇ": "\u030c"} | {
    accent: unicodedata.normalize("NFKD", accent)[1] for accent in "´˜¯˘˙¨˚˝¸˛"
}  # to the combining form of each
SECTION_NUMBER = re.compile(r"\d{1,2}\.?|([A-Z]|\d{1,2})(\.\d{1,2})+\.?|([A-Z]|[IVX]{2,5})\.")
_LABEL = re.compile(r"第.{1,5}[章节条]|(Chapter|Figure|Table|[图表]) ?[\d.-]+")
_SPREAD = re.compile(r"[\u3400-\u9fff] [\u3400-\u9fff]([:：].*)?")  # as 摘　要, or 姓　　名：
_LEADER = re.compile(r"[.·…_]{5,}|[.·]{2,}(?=\d+$)")


@dataclass(eq=False)
class Line:
    glyphs: list[Glyph]  # without spaces
    follows_cell: bool = False  # whether more text of the same row stands beside it
    precedes_cell: bool = False
    leader: list[Glyph] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)  # of each glyph

    def __post_init__(self) -> None:
        self.measure()

    def measure(self) -> None:
        """Its size and baseline are those of its ordinary text."""
        ordinary = [glyph for glyph in self.glyphs if glyph.text.isalnum()] or self.glyphs
        largest = max(glyph.size for glyph in ordinary)
        ordinary = [glyph for glyph in ordinary if glyph.size > 0.78 * largest]
        ordinary = [glyph for glyph in ordinary if not glyph.font.is_math] or ordinary
        ordinary = [glyph for glyph in ordinary if not glyph.font.is_monospaced] or ordinary
        usual = Counter((glyph.size, glyph.y) for glyph in ordinary).most_common(1)[0][0]
        self.size, self.baseline = usual
        self.box = box_of(self.glyphs)
        self.text = text_of(self.glyphs)


def text_of(glyphs: Sequence[Glyph]) -> str:
    return "".join([f" {g.text}" if g.follows_space else g.text for g in glyphs]).lstrip()


def find_lines(glyphs: Sequence[Glyph], shapes: BoxIndex[Shape]) -> list[Line]:
    rows = _joined_rows(list(_rows(_without_doubles(glyphs))))
    mark_listings(rows)
    rows = [_spaced(_with_accents(row)) for row in rows]
    cell_starts = (glyph for row in rows for _, glyph, gap in _gaps(row) if gap > 1.5)
    tab_stops = BoxIndex((Box(glyph.x, glyph.y, glyph.x, glyph.y), glyph) for glyph in cell_starts)
    pieces = [_cut_at_gaps(row, tab_stops) for row in rows]
    index = BoxIndex((piece.box, piece) for row in pieces for piece in row)
    lines = []
    for row in pieces:
        cells = [[row[0]]]
        gaps = [after.box.left - before.box.right for before, after in pairwise(row)]
        is_stretched = len(gaps) > 1 and max(gaps) - min(gaps) < 0.5
        for before, after in pairwise(row):
            if _is_space(before, after, is_stretched, index, shapes):
                cells[-1].append(after)
            else:
                cells.append([after])
        found = [
            part
            for cell in cells
            for line in _cut_at_rules(_merged(cell), shapes)
            for part in _cut_at_leader(line)
        ]
        for before, after in pairwise(found):
            before.precedes_cell = after.follows_cell = True
        lines += found
    return _with_initials(lines)


def _without_doubles(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Spaces join the glyph before them, and so does a glyph that is drawn again for boldness."""
    kept: list[Glyph] = []
    seen: dict[tuple[bytes, int, int], Glyph] = {}
    follows_space = False
    for glyph in glyphs:
        if glyph.text.isspace() or glyph.text == "\u200b":
            follows_space = glyph.text != "\u200b"
            if kept:
                kept[-1].companions += (glyph,)
            continue
        code, column, row = glyph.code, int(glyph.x // 4), int(glyph.y // 4)
        near = (seen.get((code, column + x, row + y)) for x in (0, -1, 1) for y in (0, -1, 1))
        for other in filter(None, near):
            if max(abs(other.x - glyph.x), abs(other.y - glyph.y)) < 0.09 * glyph.size:
                other.companions += (glyph,)
                other.paint = glyph.paint  # the first may be a shadow
                other.font = other.font._replace(is_bold=True)
                break
        else:
            glyph.follows_space, seen[code, column, row] = follows_space, glyph
            kept.append(glyph)
        follows_space = False
    return kept


def _rows(glyphs: Sequence[Glyph]) -> Iterator[list[Glyph]]:
    """Glyphs that are drawn one after another along a baseline, with their formulas' parts."""
    row: list[Glyph] = []
    baseline = size = right = 0.0
    for glyph in glyphs:
        if row:
            em = max(size, glyph.size)
            rise, gap = (glyph.y - baseline) / em, (glyph.x - right) / em
            is_near = -8 < gap < 1 and glyph.x > row[0].x - em / 2
            is_script = min(glyph.size, size) < 0.85 * em
            is_formula = glyph.font.is_math or row[-1].font.is_math or row[-1].size < 0.85 * em
            if glyph.size < 0.5 * size and glyph.text.isalpha() and len(row) == 1:
                continues = False  # after an initial
            elif abs(rise) < (0.5 if glyph.text in _ACCENTS else 0.25):
                continues = gap > -1.1 or (is_near and is_formula)
            elif is_script or is_formula:
                is_near &= gap > -1 or glyph.font.is_math or row[-1].y != baseline
                continues = is_near and -0.8 < rise < (1.6 if glyph.font.is_math else 0.9)
            else:
                continues = -1 < gap < 0.5 and abs(rise) < 0.5
            if not continues:
                yield row
                row = []
        is_first = not row or (len(row) == 1 and (row[0].font.hangs or row[0].text in _ACCENTS))
        if is_first or (glyph.size > 1.1 * size and not glyph.font.hangs):
            baseline, size = glyph.y, glyph.size
        right = max(right, glyph.right) if row else glyph.right
        row.append(glyph)
    if row:
        yield row


def _joined_rows(rows: list[list[Glyph]]) -> list[list[Glyph]]:
    """Some programs draw a line's words out of order, such as one font at a time."""
    boxes = [Box(row[0].x, row[0].y, row[-1].right, row[0].y) for row in rows]
    index = BoxIndex(zip(boxes, rows, strict=True))
    for box, row in zip(boxes, rows, strict=True):
        size = row[0].size if row else 0
        waiting = [box] if row else []
        while waiting:
            for other in index.touching(waiting.pop().padded(0.6 * size, 0.05 * size)):
                if other and other is not row and 0.8 < other[0].size / size < 1.25:
                    waiting.append(Box(other[0].x, other[0].y, other[-1].right, other[0].y))
                    row[:] = sorted(row + other, key=lambda glyph: glyph.x)
                    other.clear()
    return [row for row in rows if row]


def _with_accents(row: list[Glyph]) -> list[Glyph]:
    """TeX may draw an accent as a glyph of its own."""
    kept = []
    for index, glyph in enumerate(row):
        if glyph.text in _ACCENTS:
            centre = (glyph.x + glyph.right) / 2
            neighbours = row[index + 1 : index + 2] + row[max(index - 1, 0) : index]
            letters = (each for each in neighbours if each.text not in _ACCENTS)
            if letter := next((each for each in letters if each.x < centre < each.right), None):
                accented = letter.text.replace("ı", "i") + _ACCENTS[glyph.text]
                letter.text = unicodedata.normalize("NFC", accented)
                letter.companions += (glyph,)
                letter.follows_space |= glyph.follows_space
                continue
        kept.append(glyph)
    return kept


def _gaps(row: Sequence[Glyph]) -> Iterator[tuple[Glyph, Glyph, float]]:
    """In ems, before each glyph but the first."""
    right = row[0].right
    for before, glyph in pairwise(row):
        yield before, glyph, (glyph.x - right) / max(before.size, glyph.size)
        right = max(right, glyph.right)


def _spaced(row: list[Glyph]) -> list[Glyph]:
    gaps = list(_gaps(row))
    between_letters = [gap for a, b, gap in gaps if a.text.isalpha() and b.text.isalpha()]
    tracking = median(between_letters) if len(between_letters) > 3 else 0
    tracking = tracking if 0 < tracking < 0.5 else 0
    row[0].follows_space = False
    for before, glyph, gap in gaps:
        glyph.follows_space = gap > (0.03 if glyph.follows_space else _SPACE + tracking)
        if before.font.is_monospaced and glyph.font.is_monospaced and gap < 0.21 + 2 * tracking:
            glyph.follows_space = False  # TeX loosens an address at its punctuation
        if glyph.follows_space and IDEOGRAPHIC.match(before.text) and IDEOGRAPHIC.match(glyph.text):
            glyph.follows_space = gap > 0.7
    return row


def _cut_at_gaps(row: list[Glyph], tab_stops: BoxIndex[Glyph]) -> list[Line]:
    pieces = [[row[0]]]
    for _, glyph, gap in _gaps(row):
        is_at_tab_stop = gap > 0.5 and tab_stops.touching(
            Box(glyph.x, glyph.y, glyph.x, glyph.y).padded(0.2, 5 * glyph.size)
        )
        if gap > _WIDE_SPACE or is_at_tab_stop:
            pieces.append([])
        pieces[-1].append(glyph)
    return [Line(piece) for piece in pieces]


def _merged(pieces: list[Line]) -> Line:
    return Line([glyph for piece in pieces for glyph in piece.glyphs]) if pieces[1:] else pieces[0]


def _is_space(
    before: Line, after: Line, is_stretched: bool, lines: BoxIndex[Line], shapes: BoxIndex[Shape]
) -> bool:
    size = max(before.size, after.size)
    gap = Box(before.box.right + 1, after.baseline, after.box.left - 1, after.baseline + size / 2)
    if all(glyph.font.is_monospaced for glyph in (before.glyphs[-1], after.glyphs[0])):
        return gap.width < 2 * _WIDEST_SPACE * size
    if gap.width > _WIDEST_SPACE * size * (3 if is_stretched else 1):
        return False
    if any(not each.box.contains(gap.padded(size, 0)) for each in shapes.touching(gap)):
        return False  # a rule, a picture or a blank to fill in
    is_label = SECTION_NUMBER.fullmatch(before.text) or _LABEL.fullmatch(before.text)
    if after.text.startswith(". .") or (
        is_label and gap.width < 1.5 * size and after.text[:1].isalpha()
    ):
        return True
    if len(before.glyphs) == 1 and (spread := _SPREAD.fullmatch(f"{before.text} {after.text}")):
        after.glyphs[0].follows_space = False
        return bool(spread[1]) or gap.width < 1.2 * size
    is_between_sentences = before.text.endswith((".", "?", "!")) and before.box.width > 20 * size
    if is_between_sentences and gap.width < 1.5 * size:  # TeX stretches that space most
        start = Box(gap.right, after.baseline, gap.right + 2, after.baseline).padded(0, 3 * size)
        if sum(abs(line.box.left - after.box.left) < 1 for line in lines.touching(start)) == 1:
            return True
    return any(
        line.box.left < gap.left - size and line.box.right > gap.right + size
        for line in lines.touching(gap.padded(0, 0.75 * size))
        if abs(line.size - size) < 0.1 * size
    )


def _cut_at_rules(line: Line, shapes: BoxIndex[Shape]) -> list[Line]:
    """A narrow table may leave less than a wide space between its cells."""
    size, glyphs = line.size, line.glyphs
    touching = (shape.box for shape in shapes.touching(line.box.padded(0, -size / 3)))
    rules = [box.centre for box in touching if box.width < 3 and box.height > size]
    if not rules:
        return [line]
    pieces = [[glyphs[0]]]
    for before, glyph in pairwise(glyphs):
        if any(before.right <= x <= glyph.x for x in rules):
            pieces.append([])
        pieces[-1].append(glyph)
    return [Line(piece) for piece in pieces]


def _cut_at_leader(line: Line) -> list[Line]:
    found = _LEADER.search("".join([glyph.text[:1] or " " for glyph in line.glyphs]))
    if not found or not found.start():
        return [line]
    start, end = found.span()
    head = Line(line.glyphs[:start], leader=line.glyphs[start:end])
    if found[0].endswith("_"):  # a blank to fill in, which stays as it is
        return [Line(head.glyphs), Line(head.leader), *_rest(line.glyphs[end:])]
    return [head, *_rest(line.glyphs[end:])]


def _rest(glyphs: list[Glyph]) -> list[Line]:
    return _cut_at_leader(Line(glyphs)) if glyphs else []


def _with_initials(lines: list[Line]) -> list[Line]:
    """A large first letter joins its word, and the lines beside it take its place."""
    index, joined = BoxIndex((line.box, line) for line in lines), set()
    for initial in lines:
        [letter, *others], box = initial.glyphs, initial.box
        if others or not letter.text.isupper():
            continue
        edge = Box(box.right, box.bottom, box.right + letter.size / 4, box.top)
        beside = [
            line
            for line in index.touching(edge)
            if line.size < letter.size / 2
            and line.baseline > box.bottom
            and line.box.left > box.centre
        ]
        if beside[1:]:
            first = max(beside, key=lambda line: line.baseline)
            letter.y, letter.size, letter.font = first.baseline, first.size, first.glyphs[0].font
            first.glyphs.insert(0, letter)
            first.measure()
            for line in beside:
                line.box = line.box._replace(left=box.left)
            joined.add(initial)
    return [line for line in lines if line not in joined]
