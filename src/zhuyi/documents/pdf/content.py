"""What a page draws, and the operators that draw it.

A resource, such as a font, is kept as the PDF syntax that refers to it, so that these values can
go from one process to another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zhuyi.documents.pdf.geometry import Box, Matrix, union

ASCENT, DESCENT = 0.8, 0.2  # of a line of text, in ems

Cut = tuple[int, int]  # an operator, and the glyph to take out of it
Link = tuple[int, range]  # a page, and those of its annotations that make up one link


class Font(NamedTuple):
    resource: bytes
    name: str
    is_bold: bool = False
    is_italic: bool = False
    is_serif: bool = False
    is_monospaced: bool = False
    is_math: bool = False
    hangs: bool = False  # below its origin


class Paint(NamedTuple):
    space: bytes = b"/DeviceGray"
    components: tuple[float, ...] = (0,)
    pattern: bytes = b""
    opacity: float = 1


class Decoration(NamedTuple):
    """An underline, a strike or a highlight. Its edges are in ems above the baseline."""

    paint: Paint
    bottom: float
    top: float


class Path(NamedTuple):
    """A small drawing, which may turn out to be part of a line of text."""

    operators: bytes
    matrix: Matrix
    fill: Paint
    stroke: Paint
    line_width: float
    cut: Cut
    solid: Paint | None  # its colour, if it is a plain rule or rectangle


@dataclass(slots=True, eq=False)
class Shape:
    box: Box
    path: Path | None = None  # None for a picture, or a part of a larger drawing
    is_field: bool = False  # of a form


@dataclass(slots=True, eq=False)
class Glyph:
    text: str  # empty if its font doesn't say
    x: float
    y: float
    right: float
    size: float
    font: Font
    paint: Paint
    code: bytes
    matrix: Matrix  # the first four numbers, with the font's size in them
    cuts: tuple[Cut, ...]
    follows_space: bool = False
    companions: tuple["Glyph", ...] = ()  # such as its accent, and the space after it
    shapes: tuple[Shape, ...] = ()  # such as the bar of its fraction
    decoration: Decoration | None = None
    link: Link | None = None

    def all_cuts(self) -> list[Cut]:
        if not (self.shapes or self.companions):
            return [*self.cuts]
        cuts = [*self.cuts, *(shape.path.cut for shape in self.shapes if shape.path)]
        return cuts + [cut for companion in self.companions for cut in companion.all_cuts()]


def box_of(glyphs: Sequence[Glyph]) -> Box:
    # TeX's large symbols and its radical sign lie below their origin.
    tops = [
        g.y if g.font.hangs or (g.text == "√" and "SY" in g.font.name) else g.y + ASCENT * g.size
        for g in glyphs
    ]
    own = Box(
        min([glyph.x for glyph in glyphs]),
        min([top - glyph.size for top, glyph in zip(tops, glyphs, strict=True)]),
        max([glyph.right for glyph in glyphs]),
        max(tops),
    )
    return union([own, *[shape.box for glyph in glyphs for shape in glyph.shapes]])


class Operator(NamedTuple):
    """One that may have to change. A cut replaces it by `rest`, and the glyphs that remain."""

    stream: int
    start: int
    end: int
    rest: bytes
    shown: list[tuple[bytes, float]] | None = None  # codes and advances, or b"" and a kern


class Form(NamedTuple):
    """One use of a form XObject."""

    name: str
    drawn_by: int  # an operator


@dataclass
class Streams:
    """A page's content streams. Number 0 is its own, and the others are its forms."""

    operators: list[Operator] = field(default_factory=list)
    forms: dict[int, Form] = field(default_factory=dict)
    used_names: set[str] = field(default_factory=set)  # of pictures
    unclosed_states: int = 0
    stray_cuts: list[Cut] = field(default_factory=list)  # each Q that has no q
