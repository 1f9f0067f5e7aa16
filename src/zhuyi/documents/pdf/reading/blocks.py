"""Gather lines into blocks: paragraphs, headings, list items, cells, formulas and code."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from zhuyi.documents.pdf.content import Shape
from zhuyi.documents.pdf.geometry import Box, BoxIndex, union
from zhuyi.documents.pdf.reading.lines import SECTION_NUMBER, Line, text_of
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC
from zhuyi.translation.segmenting.markers import list_marker

Block = list[Line]

SENTENCE_END = re.compile(r"[.!?:。！？：][\"'”’)）\]]*[\d⁰¹²³⁴-⁹]{0,2}$")
_LABEL = re.compile(r"\d+|\[\w{1,8}\]")  # of a footnote, or in a bibliography
_NARROW = 14  # ems; lines that are shorter may be a list of names as well as a paragraph
_MAX_LEADING = 2.6  # ems


def find_blocks(lines: Sequence[Line], shapes: BoxIndex[Shape]) -> list[Block]:
    index = BoxIndex((line.box, line) for line in lines)
    above = {line: found for line in lines if (found := _line_above(line, index))}
    leadings = _usual_leadings(above)
    stacks: dict[Line, Block] = {}  # by their last lines
    for line in sorted(lines, key=lambda line: -line.baseline):
        upper = above.get(line)
        is_stacked = upper in stacks and _is_stacked(upper, line, leadings, shapes)
        stacks[line] = stacks.pop(upper) if upper and is_stacked else []
        stacks[line].append(line)
    return [block for stack in stacks.values() for block in _paragraphs(stack, index, shapes)]


def marker_length(line: Line) -> int:
    """How many glyphs the bullet or the number at the start of a line has, or 0."""
    glyphs = line.glyphs
    if line.roles[0] == "code" or (glyphs[0].font.is_math and glyphs[0].text.isalpha()):
        return 0
    for length in range(1, min(len(glyphs), 10)):
        gap = (glyphs[length].x - glyphs[length - 1].right) / line.size
        if gap > 0.14 or (IDEOGRAPHIC.match(glyphs[length].text) and length < 4):
            text = text_of(glyphs[:length])
            is_symbol = length == 1 and line.roles[0] == "formula" and not text.isalnum()
            is_number = _LABEL.fullmatch(text) or SECTION_NUMBER.fullmatch(text)
            is_list_marker = list_marker(f"{text} a") == length + 1
            if is_list_marker or ((is_symbol or is_number) and gap > 0.42):
                return length
            if gap > 0.14:
                break
    return 0


def _line_above(line: Line, index: BoxIndex[Line]) -> Line | None:
    reach = line.box._replace(top=line.baseline + _MAX_LEADING * line.size)
    if _has_prose(line):  # a short last line may end before the indent of the line above
        reach = reach._replace(right=max(reach.right, reach.left + 4 * line.size))
    higher = [
        each for each in index.touching(reach) if each.baseline > line.baseline + line.size / 2
    ]
    return min(
        higher,
        key=lambda each: (round(each.baseline), -each.box.shared_width(line.box)),
        default=None,
    )


def _usual_leadings(above: dict[Line, Line]) -> dict[int, float]:
    """For each size, the distance from a long line that breaks off in a sentence to the next."""
    distances: dict[int, Counter[float]] = defaultdict(Counter)
    for line, upper in above.items():
        is_long = upper.box.width > _NARROW * upper.size and not upper.precedes_cell
        if (
            is_long
            and round(line.size) == round(upper.size)
            and not SENTENCE_END.search(upper.text)
        ):
            is_evidence = line.text[:1].islower() or _is_flush_ideographs(upper, line)
            if is_evidence and _has_prose(line) and _has_prose(upper):
                distances[round(line.size)][round(upper.baseline - line.baseline, 1)] += 1
    return {size: counts.most_common(1)[0][0] for size, counts in distances.items()}


def _is_flush_ideographs(upper: Line, line: Line) -> bool:
    return bool(IDEOGRAPHIC.search(upper.text)) and upper.box.right > line.box.right - upper.size


def _has_prose(line: Line) -> bool:
    return any(
        r == "text" and g.text.isalpha() for g, r in zip(line.glyphs, line.roles, strict=True)
    )


def _is_stacked(
    upper: Line, line: Line, leadings: dict[int, float], shapes: BoxIndex[Shape]
) -> bool:
    size = max(upper.size, line.size)
    tolerance = 0.06 if _has_prose(upper) and _has_prose(line) else 0.25
    is_close = upper.baseline - line.baseline <= max(
        1.55 * size, 1.1 * leadings.get(round(size), 0)
    )
    is_close |= upper.box.bottom - line.box.top < size / 4  # a tall formula parts them
    if abs(upper.size - line.size) > tolerance * size or not is_close:
        return False
    between = Box(line.box.left, line.baseline + size / 2, line.box.right, upper.baseline)
    return not any(
        shape.box.height < 3 and shape.box.shared_width(between) > between.width / 2
        for shape in shapes.touching(between)
    )


def _paragraphs(stack: Block, index: BoxIndex[Line], shapes: BoxIndex[Shape]) -> Iterator[Block]:
    block = stack[:1]
    for number, line in enumerate(stack[1:], 1):
        last = block[-1]
        near = union(each.box for each in stack[max(number - 3, 0) : number + 3])
        if is_code(line) and is_code(last):
            continues = is_code(block[0]) or " " not in line.text
        else:
            continues = (
                not _starts_anew(block, line, stack[number + 1 : number + 2], shapes)
                and (_is_centred(last, line) or _is_aligned(block, line))
                and _is_full(block, line, near, index, shapes)
            )
        if continues:
            block.append(line)
        else:
            yield block
            block = [line]
    yield block


def goes_on(before: str, after: str) -> bool:
    """Whether the words themselves show that a sentence runs from one line into the next."""
    is_address = re.match(r"\S*(@|://)", after)
    is_unfinished = (after[:1].islower() and not is_address) or before[-1:] in (*",-，、",)
    return is_unfinished and not SENTENCE_END.search(before)


def _starts_anew(block: Block, line: Line, following: Block, shapes: BoxIndex[Shape]) -> bool:
    """Whether something marks a line as the start of a block, however full the last one is."""
    first, last, size = block[0], block[-1], line.size
    ends_sentence = bool(SENTENCE_END.search(last.text))
    if is_code(first) and (block[1:] or " " in first.text or not goes_on(last.text, line.text)):
        return True
    if is_code(line) and (ends_sentence or line.box.left > last.box.left + size / 2):
        return True
    if last.leader or _changes_face(last, line) or _is_further_apart(block, line):
        return True
    if length := marker_length(line):
        is_bullet = not any(glyph.text.isalnum() for glyph in line.glyphs[:length])
        is_next_item = marker_length(first) and line.box.left < first.box.left + size / 2
        if ends_sentence or is_next_item or (is_bullet and line.text[0] not in "–—"):
            return True
    if _is_label(line, shapes):
        return True
    if line.follows_cell or (line.precedes_cell and not line.leader):
        is_next_row = last.follows_cell or last.precedes_cell or ends_sentence
        if last.box.width < _NARROW * size or (is_next_row and not goes_on(last.text, line.text)):
            return True
    is_indented = any(each.box.left < line.box.left - size / 2 for each in following)
    return ends_sentence and is_indented and not SENTENCE_END.search(line.text)


def _is_label(line: Line, shapes: BoxIndex[Shape]) -> bool:
    """Of a bullet that is drawn, as a browser's are, or of a check box, a legend or a field."""
    size = line.size
    box = line.box._replace(bottom=line.baseline, top=line.baseline + size / 2)
    is_short = box.width < _NARROW * size
    width, height = (3.2 if is_short else 1.4) * size, 1.4 * size
    before = shapes.touching(box._replace(left=box.left - 2 * size, right=box.left))
    if any(each.box.width < width and each.box.height < height for each in before):
        return True
    beside = shapes.touching(box.padded(_NARROW * size, 0)) if is_short else ()
    return any(each.is_field and each.box.height < 2.5 * size for each in beside)


def _is_centred(last: Line, line: Line) -> bool:
    shift, size = abs(line.box.left - last.box.left), line.size
    return abs(line.box.centre - last.box.centre) < size / 4 < shift


def _is_full(
    block: Block, line: Line, near: Box, index: BoxIndex[Line], shapes: BoxIndex[Shape]
) -> bool:
    """Whether the last line had no room for the next word. `near` is round the lines near it."""
    last, size = block[-1], line.size
    is_wide, is_centred = last.box.width > _NARROW * size, _is_centred(last, line)
    wanted = _first_word_width(line) + size / 2
    room = near.width - last.box.width
    if not is_centred:
        room = _room_to_the_right(last, near.right, index, shapes)
    if goes_on(last.text, line.text) and (is_wide or not line.text[:1].isupper()):
        return room < wanted + (0.25 * near.width if is_wide else 1.5 * size)
    if room > wanted:
        return False
    if sum(abs(each.box.right - last.box.right) < size / 2 for each in [*block[-3:], line]) > 2:
        return True
    # The longest of a few lines may have been ended on purpose.
    if is_centred:
        return last.box.width > 1.7 * _NARROW * size or (is_wide and size > 13)
    if not is_wide:  # only a cell's rule shows that such a short line is full
        beyond = last.box.right + wanted + size
        return _room_to_the_right(last, beyond, BoxIndex(), shapes) < wanted + size - 0.1
    if not SENTENCE_END.search(last.text):
        return True
    column = index.touching(last.box.padded(0, 15 * size))
    right = max(each.box.right for each in column if abs(each.box.left - last.box.left) < 3 * size)
    return _room_to_the_right(last, right, index, shapes) < wanted + size


def is_code(line: Line) -> bool:
    """All of it is, apart from a line's number, or a comment in Chinese."""
    pairs = zip(line.glyphs, line.roles, strict=True)
    words = "".join(glyph.text for glyph, role in pairs if role == "text")
    is_comment = re.search("(#|//|/\\*|--|%)[^\u3400-\u9fff]*[\u3400-\u9fff]", line.text)
    if is_comment and line.roles[0] == "code":
        return True
    return "code" in line.roles and not any(map(str.isalpha, words)) and words[-1:] not in [*".,。"]


def _changes_face(last: Line, line: Line) -> bool:
    """As after a heading that is only bold, or only in another colour."""
    faces = [
        {(glyph.font.is_bold, glyph.paint) for glyph in each.glyphs if glyph.text.isalpha()}
        for each in (last, line)
    ]
    return all(faces) and not faces[0] & faces[1] and not line.text[:1].islower()


def _is_further_apart(block: Block, line: Line) -> bool:
    """Than the block's lines are, even if a formula or a note's mark needs more room."""
    if len(block) < 2:
        return False
    usual = min(upper.baseline - lower.baseline for upper, lower in pairwise(block[-4:]))
    return block[-1].box.bottom - line.box.top > max(1.25 * usual - line.size, line.size / 5)


def _is_aligned(block: Block, line: Line) -> bool:
    last, size = block[-1], line.size
    shift = line.box.left - last.box.left
    if abs(shift) < 0.6 * size:
        return True
    if len(block) == 1:  # an indented first line, or a hanging one
        length = marker_length(last)
        hangs = length and abs(last.glyphs[length].x - line.box.left) < size
        return bool(hangs) or shift < 0 or (shift < 4 * size and not SENTENCE_END.search(last.text))
    # Text that is set to the right, or that flows round a picture.
    if SENTENCE_END.search(last.text) or marker_length(line) or not _is_mostly_prose(line):
        return False
    is_flush = all(abs(each.box.right - last.box.right) < size / 4 for each in (block[-2], line))
    return is_flush or (goes_on(last.text, line.text) and (shift < 0 or len(line.glyphs) > 20))


def _is_mostly_prose(line: Line) -> bool:
    return line.roles.count("text") > len(line.roles) / 2


def _first_word_width(line: Line) -> float:
    """Up to the first place where the line could have been broken."""
    first = line.glyphs[0]
    if IDEOGRAPHIC.match(first.text):
        return 2 * line.size  # with the punctuation that may follow it
    for (before, glyph), role in zip(pairwise(line.glyphs), line.roles[1:], strict=True):
        if (glyph.follows_space and role == "text") or IDEOGRAPHIC.match(glyph.text):
            return before.right - first.x
    return line.box.width


def _room_to_the_right(
    line: Line, limit: float, index: BoxIndex[Line], shapes: BoxIndex[Shape]
) -> float:
    strip = Box(line.box.right, line.baseline, limit, line.baseline + line.size / 2)
    others = [each.box for each in index.touching(strip)]
    others += [each.box for each in shapes.touching(strip)]
    edges = [edge for box in others for edge in (box.left, box.right) if edge > strip.left + 0.1]
    return min([limit, *edges]) - strip.left
