"""Read a whole PDF, and say what of it can't be translated. This runs in the child process."""

import pickle
from collections import Counter
from itertools import pairwise
from math import atan2, pi
from statistics import median
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.generic import TextStringObject

from zhuyi.documents.pdf.content import Glyph, Link, Shape
from zhuyi.documents.pdf.geometry import QUARTER_TURNS, Box, BoxIndex, Matrix
from zhuyi.documents.pdf.layout import Layout, Obstacle, Page
from zhuyi.documents.pdf.opening import entry, is_damaged, open_pdf, outline_items
from zhuyi.documents.pdf.process import start_step
from zhuyi.documents.pdf.reading import omissions
from zhuyi.documents.pdf.reading.blocks import find_blocks
from zhuyi.documents.pdf.reading.frames import find_frames
from zhuyi.documents.pdf.reading.interpreter import Drawn, Interpreter
from zhuyi.documents.pdf.reading.lines import Line, find_lines
from zhuyi.documents.pdf.reading.order import paragraphs_in_order
from zhuyi.documents.pdf.reading.passages import as_paragraph, vocabulary
from zhuyi.documents.pdf.reading.roles import assign_roles
from zhuyi.documents.pdf.scripts import NEEDS_SHAPING
from zhuyi.errors import UserError
from zhuyi.translation.runs import Runs, text_run

_WATERMARK_SIZE = 30  # points; slanted text this large lies behind the rest
_MAX_STAMP_GLYPHS = 100  # a scanner may write its name or the date on each page


def read(
    name: str, content: bytes, is_text_alone: bool
) -> tuple[list[tuple[Runs, str]], bytes, list[str]]:
    """Returns the passages with their places, the pickled layout, and notices."""
    pdf = open_pdf(name, content)
    reader = _Reader(pdf, is_text_alone, monospaced_is_code=True)
    if reader.is_typewritten:
        reader = _Reader(pdf, is_text_alone, monospaced_is_code=False)
    start_step()
    layout, notices = reader.layout, list(reader.omissions.notices(reader.layout, is_text_alone))
    words = vocabulary(frame for page in layout.pages for frame in page.frames)
    layout.paragraphs = [as_paragraph(each, words) for each in paragraphs_in_order(layout.pages)]
    passages = [(each.runs, f"page {each.frames[0].page + 1}") for each in layout.prose]
    if notices and (not passages or reader.omissions.is_scan(layout)):
        raise UserError(f"{name}: {notices[0]}", code=notices[0].code)
    if not is_text_alone:
        titles = (
            " ".join(entry(item, "/Title").split()) for item in outline_items(pdf.root_object)
        )
        passages += [([text_run(title.rstrip("\0"))], "the outline") for title in titles]
    return passages, pickle.dumps(layout), [notice.text for notice in notices]


class _Reader:
    def __init__(self, pdf: PdfReader, is_text_alone: bool, monospaced_is_code: bool) -> None:
        self._is_text_alone, self._monospaced_is_code = is_text_alone, monospaced_is_code
        self._interpreter = Interpreter(pdf.root_object)
        self.omissions = omissions.Omissions()
        self.layout = Layout([self._page(number, page) for number, page in enumerate(pdf.pages)])

    @property
    def is_typewritten(self) -> bool:
        """Whether nearly all its text is monospaced, and has too few signs to be code."""
        code = "".join(frame.text for frame in self.layout.frames("code"))
        prose = sum(len(frame.text) for frame in self.layout.frames("prose"))
        return len(code) > 5 * prose and sum(map(code.count, "(){}=_;<>")) < len(code) / 50

    def _page(self, number: int, page: PageObject) -> Page:
        start_step()
        turns = 0
        box, drawn = self._drawn(page, turns)
        if len(drawn.turned) > len(drawn.glyphs) + len(drawn.hidden):
            angles = (atan2(glyph.matrix[1], glyph.matrix[0]) for glyph, _ in drawn.turned)
            turns = Counter(round(2 * angle / pi) % 4 for angle in angles).most_common(1)[0][0]
            box, drawn = self._drawn(page, turns)
        if is_damaged(page):
            self.omissions.pages[omissions.DAMAGED].add(number)
        links, fields = _annotations(number, page, QUARTER_TURNS[turns])
        drawn.shapes += (Shape(field, is_field=True) for field in fields)
        if any(_shows_words(each.get_object()) for each in entry(page, "/Annots", ())):
            self.omissions.pages[omissions.ANNOTATED].add(number)
        shapes = BoxIndex((shape.box, shape) for shape in drawn.shapes)
        lines, fixed = [], [box for glyph, box in drawn.turned if glyph.size < _WATERMARK_SIZE]
        for line in find_lines(self._readable_glyphs(number, box, drawn), shapes):
            if self._is_readable(number, line):
                lines.append(line)
            else:
                fixed.append(line.box)
        owned: set[Shape] = set()
        for line in lines:
            for shape in assign_roles(line, shapes, self._monospaced_is_code):
                shapes.remove(shape.box, shape)
                owned.add(shape)
        frames, markers = find_frames(number, box, find_blocks(lines, shapes), links, shapes)
        fixed += markers + [line for f in frames if f.kind != "prose" for line in f.lines]
        obstacles = [Obstacle(each, True) for each in fixed]
        obstacles += [Obstacle(shape.box, False) for shape in drawn.shapes if shape not in owned]
        return Page(box, turns, frames, obstacles, pickle.dumps(drawn.streams))

    def _drawn(self, page: PageObject, turns: int) -> tuple[Box, Drawn]:
        matrix = QUARTER_TURNS[turns]
        crop, media = (
            Box(*map(float, b)).transformed(matrix) for b in (page.cropbox, page.mediabox)
        )
        box = crop.clipped(media)
        return box, self._interpreter.run(page, box, matrix)

    def _readable_glyphs(self, number: int, page: Box, drawn: Drawn) -> list[Glyph]:
        if sum(glyph.text.isalpha() for glyph, _ in drawn.turned) > 3:
            self.omissions.pages[omissions.TURNED].add(number)
        has_few = len(drawn.glyphs) < _MAX_STAMP_GLYPHS
        is_picture = drawn.picture_area > 0.6 * page.width * page.height
        if len(drawn.hidden) > (1 if is_picture else 10) * len(drawn.glyphs):
            if self._is_text_alone:
                return _evened(drawn.hidden) + drawn.glyphs
            self.omissions.pages[omissions.RECOGNISED].add(number)
        elif not drawn.turned and all(glyph.text.isspace() for glyph in drawn.glyphs):
            self.omissions.pages[omissions.NO_TEXT].add(number)
        elif is_picture and has_few:
            self.omissions.pages[omissions.PICTURE].add(number)
        return drawn.glyphs

    def _is_readable(self, number: int, line: Line) -> bool:
        """A few glyphs that can't be read are placeholders in a line that can."""
        glyphs = [glyph for glyph in line.glyphs if not glyph.font.is_math]
        unmapped = [glyph for glyph in glyphs if not glyph.text]
        if len(unmapped) > max(2, len(glyphs) / 3):
            self.omissions.pages[omissions.UNMAPPED].add(number)
            self.omissions.unmapped_fonts.update(glyph.font.name for glyph in unmapped)
            return False
        if len(NEEDS_SHAPING.findall(line.text)) > max(2, len(glyphs) / 3):
            self.omissions.pages[omissions.SHAPED].add(number)
            return False
        return True


def _evened(recognised: list[Glyph]) -> list[Glyph]:
    """OCR guesses each line's size, and fits a word and the space after it into the word's box."""
    usual = median(glyph.size for glyph in recognised)
    for glyph, after in pairwise(recognised):
        if after.text == " " and abs(after.x - glyph.right) < 0.1:
            glyph.right = after.right - 0.1 * glyph.size
    for glyph in recognised:
        glyph.size = usual if 0.8 < glyph.size / usual < 1.2 else glyph.size
    return recognised


def _annotations(
    number: int, page: PageObject, matrix: Matrix
) -> tuple[dict[Link, list[Box]], list[Box]]:
    """The boxes of its links, and of its form's fields."""
    links: dict[Link, list[Box]] = {}
    fields, last_target = [], None
    for index, reference in enumerate(entry(page, "/Annots", ())):
        annotation, target = reference.get_object(), None
        if len(corners := entry(annotation, "/Rect", ())) == 4:
            box = Box(*(float(each.get_object()) for each in corners)).transformed(matrix)
            kind = entry(annotation, "/Subtype")
            if kind == "/Widget":
                fields.append(box)
            elif kind == "/Link" and not entry(annotation, "/QuadPoints", ())[8:]:
                target = entry(annotation, "/A"), entry(annotation, "/Dest")
                start, boxes = index, [box]
                # A link that runs over several lines has an annotation for each.
                if target == last_target and _is_next_line(box, [*links.values()][-1][-1]):
                    (_, earlier), boxes_before = links.popitem()
                    start, boxes = earlier.start, [*boxes_before, box]
                links[number, range(start, index + 1)] = boxes
        last_target = target
    return links, fields


def _shows_words(annotation: Any) -> bool:
    kind = entry(annotation, "/Subtype")
    texts = [entry(annotation, "/Contents")] if kind != "/Link" else []
    if kind == "/Widget":
        field = annotation if "/T" in annotation else entry(annotation, "/Parent")
        texts = [entry(field, "/V"), entry(entry(annotation, "/MK"), "/CA")]
        texts += entry(field, "/Opt", ())
    return any(isinstance(t, TextStringObject) and sum(map(str.isalpha, t)) > 1 for t in texts)


def _is_next_line(box: Box, before: Box) -> bool:
    return 0.5 < (before.middle - box.middle) / max(box.height, 1) < 2 and box.left < before.left
