"""Follow a page's content streams, and note where each glyph and each drawing lands."""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pdfminer.pdfinterp import PDFContentParser
from pdfminer.pdftypes import PDFStream
from pdfminer.psexceptions import PSEOF
from pdfminer.psparser import PSKeyword, PSLiteral
from pypdf.generic import DictionaryObject, NameObject, create_string_object

from zhuyi.documents.pdf.content import Cut, Form, Glyph, Operator, Paint, Path, Shape, Streams
from zhuyi.documents.pdf.geometry import (
    IDENTITY,
    Box,
    BoxIndex,
    Matrix,
    apply,
    around,
    multiply,
    union,
)
from zhuyi.documents.pdf.opening import entry, page_content, syntax
from zhuyi.documents.pdf.reading.decoding import Decoder, plain_text

_MAX_INLINE_HEIGHT = 40  # points; a taller drawing is no part of a line of text
_MAX_REPLACED_GLYPHS = 8  # an /ActualText for more than these is a description
_DEVICE_SPACES = {"g": b"/DeviceGray", "rg": b"/DeviceRGB", "k": b"/DeviceCMYK"}
_FILLS, _STROKES = ("f", "F", "f*", "B", "B*", "b", "b*"), ("S", "s", "B", "B*", "b", "b*")
_TEXT_SETTINGS = {
    "Tc": "character_spacing",
    "Tw": "word_spacing",
    "Tz": "scaling",
    "TL": "leading",
    "Ts": "rise",
    "Tr": "mode",
}
_STROKED, _FILLED_AND_STROKED, _INVISIBLE = 1, 2, 3  # modes of text; those above these clip
_UNIT_SQUARE = Box(0, 0, 1, 1)


@dataclass
class Drawn:
    """All that a page draws."""

    glyphs: list[Glyph] = field(default_factory=list)  # upright and visible, in drawing order
    hidden: list[Glyph] = field(default_factory=list)  # invisible or covered, as after OCR
    turned: list[tuple[Glyph, Box]] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    picture_area: float = 0
    streams: Streams = field(default_factory=Streams)


@dataclass
class _State:
    matrix: Matrix
    clip: Box
    fill: Paint = field(default_factory=Paint)
    stroke: Paint = field(default_factory=Paint)
    line_width: float = 1
    may_show_through: bool = False  # because of a mask, a blend mode or a clip of another shape
    decoder: Decoder | None = None
    size: float = 0
    character_spacing: float = 0
    word_spacing: float = 0
    scaling: float = 100
    leading: float = 0
    rise: float = 0
    mode: float = 0


class Interpreter:
    def __init__(self, root: DictionaryObject) -> None:
        self._decoders: dict[int, Decoder | None] = {}
        layers = entry(entry(root, "/OCProperties"), "/D")
        self._layers_off = {id(layer.get_object()) for layer in entry(layers, "/OFF", ())}

    def run(self, page: DictionaryObject, box: Box, matrix: Matrix) -> Drawn:
        """`box` is the page's, after `matrix` has turned it."""
        self.drawn, self.open_forms = Drawn(), set[int]()
        self.covers: BoxIndex[tuple[Box, int]] = BoxIndex()  # each with the glyphs drawn before it
        state = _State(matrix, box)
        stream = _Stream(self, 0, page_content(page), entry(page, "/Resources"), state)
        stream.run()
        drawn, visible = self.drawn, list[Glyph]()
        drawn.streams.unclosed_states = len(stream.saved)
        for index, glyph in enumerate(drawn.glyphs):
            centre = (glyph.x + glyph.right) / 2
            core = Box(centre, glyph.y + glyph.size / 10, centre, glyph.y + glyph.size / 2)
            covers = self.covers.touching(core)
            is_covered = any(index < count and cover.contains(core) for cover, count in covers)
            (drawn.hidden if is_covered else visible).append(glyph)
        drawn.glyphs = visible
        return drawn

    def decoder(self, font: Any) -> Decoder | None:
        if font is not None and id(font) not in self._decoders:
            self._decoders[id(font)] = Decoder(font)
        return self._decoders.get(id(font))

    def is_off(self, layer: Any) -> bool:
        return id(layer) in self._layers_off


@dataclass
class _Stream:
    page: Interpreter
    number: int
    data: bytes
    resources: Any
    state: _State

    def run(self) -> None:
        self.saved: list[_State] = []
        self._line = self._text = IDENTITY
        self._subpaths: list[list[tuple[float, float]]] = []
        self._path_start, self._clips, self._is_curved = 0, False, False
        # For each open stretch of marked content: is it hidden, its text, its cut, its first glyph.
        self._marks: list[tuple[bool, str | None, Cut, int]] = []
        for name, operands, span in _operations(self.data):
            self._span = span
            with suppress(_Malformed):
                self._dispatch(name, operands)

    def _dispatch(self, name: str, operands: list[Any]) -> None:
        if name[0] in "T'\"" or name == "BT":
            self._text_operator(name, operands)
        elif name in ("m", "l", "c", "v", "y", "h", "re"):
            self._extend_path(name, operands)
        elif name in _FILLS or name in _STROKES or name == "n":
            self._paint_path(name)
        elif name.lower() in ("g", "rg", "k", "cs", "sc", "scn"):
            self._set_paint(name, operands)
        elif name in ("BMC", "BDC", "EMC"):
            self._mark(name, operands)
        elif name == "Do":
            self._draw_object(_name(operands))
        elif name == "EI":
            self._add_shape(_UNIT_SQUARE.transformed(self.state.matrix))
        elif name == "sh":
            self._add_shape(self.state.clip)
        else:
            self._state_operator(name, operands)

    def _resource(self, category: str, name: str) -> Any:
        return entry(entry(self.resources, category), name)

    def _note_operator(self, rest: bytes, shown: list[tuple[bytes, float]] | None = None) -> int:
        operators = self.page.drawn.streams.operators
        operators.append(Operator(self.number, *self._span, rest, shown))
        return len(operators) - 1

    def _state_operator(self, name: str, operands: list[Any]) -> None:
        state = self.state
        if name == "q":
            self.saved.append(copy(state))
        elif name == "Q" and self.saved:
            self.state = self.saved.pop()
        elif name == "Q" and not self.number:
            self.page.drawn.streams.stray_cuts.append((self._note_operator(b""), 0))
        elif name == "cm":
            state.matrix = multiply(_numbers(operands, 6), state.matrix)
        elif name == "w":
            [state.line_width] = _numbers(operands, 1)
        elif name in ("W", "W*"):
            self._clips = True
        elif name == "gs":
            settings = self._resource("/ExtGState", _name(operands))
            fill, stroke = state.fill, state.stroke
            state.fill = fill._replace(opacity=float(entry(settings, "/ca", fill.opacity)))
            state.stroke = stroke._replace(opacity=float(entry(settings, "/CA", stroke.opacity)))
            state.line_width = float(entry(settings, "/LW", state.line_width))
            state.may_show_through |= entry(settings, "/BM", "/Normal") != "/Normal"
            state.may_show_through |= entry(settings, "/SMask", "/None") != "/None"

    def _set_paint(self, name: str, operands: list[Any]) -> None:
        which = "fill" if name.islower() else "stroke"
        paint = getattr(self.state, which)
        space, pattern = _DEVICE_SPACES.get(name.lower(), paint.space), None
        if name.lower() == "cs":
            named = _name(operands)
            space = syntax(self._resource("/ColorSpace", named) or NameObject(named))
        elif operands and isinstance(operands[-1], PSLiteral):
            pattern = self._resource("/Pattern", _name(operands))
        components = tuple(each for each in operands if isinstance(each, int | float))
        pattern = b"" if pattern is None else syntax(pattern)
        setattr(self.state, which, Paint(space, components, pattern, paint.opacity))

    def _mark(self, name: str, operands: list[Any]) -> None:
        glyphs = self.page.drawn.glyphs
        if name != "EMC":
            properties = operands[-1] if name == "BDC" and operands else None
            text, cut, is_hidden = None, (0, 0), False
            if isinstance(properties, PSLiteral):
                is_hidden = self.page.is_off(self._resource("/Properties", _name(operands)))
            elif isinstance(properties, dict) and isinstance(properties.get("ActualText"), bytes):
                text = plain_text(str(create_string_object(properties["ActualText"])))
                cut = self._note_operator(b"/Span BMC"), 0
            self._marks.append((is_hidden, text, cut, len(glyphs)))
        elif self._marks:
            _, text, cut, first = self._marks.pop()
            if text is None:
                return
            for glyph in glyphs[first:]:
                glyph.cuts += (cut,)
            if text and 0 < len(glyphs) - first <= _MAX_REPLACED_GLYPHS:
                head, *others = glyphs[first:]
                if all(abs(glyph.y - head.y) < head.size / 2 for glyph in others):
                    head.text, head.companions = text, tuple(others)
                    head.right = max(glyph.right for glyph in glyphs[first:])
                    del glyphs[first + 1 :]

    @property
    def _is_hidden(self) -> bool:
        return any(mark[0] for mark in self._marks)

    def _text_operator(self, name: str, operands: list[Any]) -> None:
        state = self.state
        if name in ("Tj", "TJ") and operands:
            self._show(operands[-1] if isinstance(operands[-1], list) else operands[-1:], b"")
        elif name in ("Td", "TD"):
            x, y = _numbers(operands, 2)
            state.leading = -y if name == "TD" else state.leading
            self._line = self._text = (*self._line[:4], *apply(self._line, x, y))
        elif name in ("Tm", "BT"):
            self._line = self._text = _numbers(operands, 6) if name == "Tm" else IDENTITY
        elif name == "Tf":
            [state.size] = _numbers(operands, 1)
            state.decoder = self.page.decoder(self._resource("/Font", _name(operands[:-1])))
        elif name in _TEXT_SETTINGS:
            setattr(state, _TEXT_SETTINGS[name], *_numbers(operands, 1))
        elif name in ("T*", "'", '"'):
            rest = b"T*"
            if name == '"':
                state.word_spacing, state.character_spacing = _numbers(operands[:-1], 2)
                rest = b"%f Tw %f Tc T*" % (state.word_spacing, state.character_spacing)
            self._text_operator("Td", [0, -state.leading])
            if name != "T*":
                self._show(operands[-1:], rest)

    def _show(self, items: list[Any], rest: bytes) -> None:
        state, drawn = self.state, self.page.drawn
        if not (decoder := state.decoder) or not state.size:
            return
        shown: list[tuple[bytes, float]] = []
        operator = self._note_operator(rest, shown)
        to_page, width_scale = multiply(self._text, state.matrix), state.size * state.scaling / 100
        a, b, c, d, e, f = multiply((width_scale, 0, 0, state.size, 0, state.rise), to_page)
        matrix, font = (a, b, c, d), decoder.font
        is_upright = abs(b) < 0.02 * a and not decoder.is_vertical and state.mode <= _INVISIBLE
        size = (abs(d) if is_upright else math.hypot(c, d)) * decoder.em
        if is_upright and abs(c) > 0.1 * abs(d):
            font = font._replace(is_italic=True)
        if state.mode == _FILLED_AND_STROKED:
            font = font._replace(is_bold=True)
        paint = state.stroke if state.mode == _STROKED else state.fill
        is_invisible = state.mode == _INVISIBLE or not paint.opacity or self._is_hidden
        done = 0.0  # in ems
        for item in items:
            if isinstance(item, int | float):
                shown.append((b"", -item / 1000))
                done -= item / 1000
            for code, text, width in decoder.decode(item) if isinstance(item, bytes) else ():
                spacing = state.character_spacing + (state.word_spacing if code == b" " else 0)
                x, y, cuts = e + done * a, f + done * b, ((operator, len(shown)),)
                if decoder.is_vertical:
                    x, y = e + done * c, f + done * d
                glyph = Glyph(text, x, y, x + width * a, size, font, paint, code, matrix, cuts)
                shown.append((code, width + spacing / state.size))
                done += shown[-1][1]
                if size < 0.5 or not state.clip.holds(x + width * a / 2, y + size / 4):
                    continue
                if is_upright:
                    (drawn.hidden if is_invisible else drawn.glyphs).append(glyph)
                elif not is_invisible:
                    em = Box(-0.5, -1, 0.5, 0) if decoder.is_vertical else Box(0, -0.2, width, 0.8)
                    drawn.turned.append((glyph, em.transformed((*matrix, x, y))))
        advance = (0, done * state.size) if decoder.is_vertical else (done * width_scale, 0)
        self._text = (*self._text[:4], *apply(self._text, *advance))

    def _extend_path(self, name: str, operands: list[Any]) -> None:
        if not self._subpaths:
            self._path_start = self._span[0]
        numbers = _numbers(operands, {"h": 0, "m": 2, "l": 2, "c": 6}.get(name, 4))
        if name == "re":
            x, y, width, height = numbers
            numbers = (x, y, x + width, y, x + width, y + height, x, y + height, x, y)
        if name in ("m", "re") or not self._subpaths:
            self._subpaths.append([])
        points = self._subpaths[-1]
        pairs = zip(numbers[::2], numbers[1::2], strict=True)
        points += points[:1] if name == "h" else [apply(self.state.matrix, *p) for p in pairs]
        self._is_curved |= name in ("c", "v", "y")

    def _paint_path(self, name: str) -> None:
        subpaths, state = [points for points in self._subpaths if points[1:]], self.state
        clips, is_curved = self._clips, self._is_curved
        self._subpaths, self._clips, self._is_curved = [], False, False
        if not subpaths:
            return
        boxes = [around(points) for points in subpaths]
        box, sides = union(boxes), [around(side) for each in subpaths for side in pairwise(each)]
        is_rectangle = not (is_curved or boxes[1:]) and len(sides) <= 5
        is_rectangle = is_rectangle and all(min(side.width, side.height) < 0.01 for side in sides)
        half = 0.0
        if name in _STROKES:
            half = state.line_width * math.hypot(*state.matrix[:2]) / 2
        if name in _FILLS and is_rectangle and state.fill.opacity == 1 and not state.fill.pattern:
            self._add_cover(box)
        if name != "n" and box.height < _MAX_INLINE_HEIGHT and not clips and not boxes[1:]:
            solid = state.stroke if box.height < 0.01 else None if half else state.fill
            path = Path(
                self.data[self._path_start : self._span[1]],
                state.matrix,
                state.fill,
                state.stroke,
                state.line_width,
                (self._note_operator(b"n"), 0),
                solid if is_rectangle else None,
            )
            self._add_shape(box.padded(half if box.height else 0, half), path)
        elif name != "n":
            for part in boxes if name in _FILLS else sides:
                self._add_shape(part.padded(half, half))
        if clips:
            state.clip = state.clip.clipped(box)
            state.may_show_through |= not is_rectangle

    def _add_shape(self, box: Box, path: Path | None = None) -> None:
        box = box.clipped(self.state.clip)
        if box.width >= 0 and box.height >= 0 and not self._is_hidden:
            self.page.drawn.shapes.append(Shape(box, path))

    def _add_cover(self, box: Box) -> None:
        """Text beneath it is hidden, perhaps on purpose, and its translation must not show."""
        if (count := len(self.page.drawn.glyphs)) and not self.state.may_show_through:
            box = box.clipped(self.state.clip)
            if min(box.width, box.height) > 2 and not self._is_hidden:
                self.page.covers.add(box, (box, count))

    def _draw_object(self, name: str) -> None:
        drawn, state = self._resource("/XObject", name), copy(self.state)
        streams, open_forms = self.page.drawn.streams, self.page.open_forms
        is_shown = not (self._is_hidden or self.page.is_off(entry(drawn, "/OC")))
        if entry(drawn, "/Subtype") != "/Form" or id(drawn) in open_forms or not is_shown:
            streams.used_names.add(name)
            if is_shown and drawn is not None:
                self._add_shape(box := _UNIT_SQUARE.transformed(state.matrix))
                self.page.drawn.picture_area += box.width * box.height
                is_masked = any(key in drawn for key in ("/SMask", "/Mask", "/SMaskInData"))
                is_masked |= getattr(entry(drawn, "/ImageMask"), "value", False)
                if not is_masked and state.fill.opacity == 1 and not any(state.matrix[1:3]):
                    self._add_cover(box)
            return
        state.matrix = multiply(tuple(map(float, entry(drawn, "/Matrix", IDENTITY))), state.matrix)
        if bounds := entry(drawn, "/BBox"):
            state.clip = state.clip.clipped(Box(*map(float, bounds)).transformed(state.matrix))
        state.may_show_through |= state.fill.opacity < 1
        number = len(streams.forms) + 1
        streams.forms[number] = Form(name, self._note_operator(b""))
        open_forms.add(id(drawn))
        resources = entry(drawn, "/Resources", self.resources)
        _Stream(self.page, number, drawn.get_data(), resources, state).run()
        open_forms.remove(id(drawn))


class _Malformed(Exception):
    """An operator with the wrong operands, which viewers skip."""


def _numbers(operands: list[Any], count: int) -> tuple[float, ...]:
    numbers = tuple(operands[len(operands) - count :])
    if len(numbers) < count or not all(isinstance(each, int | float) for each in numbers):
        raise _Malformed
    return numbers


def _name(operands: list[Any]) -> str:
    if not operands or not isinstance(operands[-1], PSLiteral):
        raise _Malformed
    name = operands[-1].name
    return "/" + (name if isinstance(name, str) else name.decode("latin-1"))


def _operations(data: bytes) -> Iterator[tuple[str, list[Any], tuple[int, int]]]:
    """Each operator, with its operands and the stretch of `data` that they fill."""
    operands: list[Any] = []
    with suppress(PSEOF):
        parser, start = PDFContentParser([PDFStream({}, data + b"\n")]), 0
        while True:
            position, value = parser.nextobject()
            start = start if operands else position
            if isinstance(value, PSKeyword):
                yield value.name.decode("latin-1"), operands, (start, position + len(value.name))
                operands = []
            else:
                operands.append(value)
