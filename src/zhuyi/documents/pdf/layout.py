"""What reading a PDF finds, and what writing it needs."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from zhuyi.documents.pdf.content import Cut, Decoration, Glyph, Link, Paint
from zhuyi.documents.pdf.geometry import Box
from zhuyi.translation.runs import Runs

Alignment = Literal["left", "centre", "right", "justified"]
Role = Literal["text", "formula", "code", "citation", "note"]  # a note is a footnote's mark


class Style(NamedTuple):
    is_bold: bool
    is_italic: bool
    paint: Paint
    decoration: Decoration | None
    link: Link | None


class Original(NamedTuple):
    """Glyphs that move as one, and are drawn again in their own fonts."""

    glyphs: list[Glyph]
    box: Box
    baseline: float
    follows_space: bool


class Token(NamedTuple):
    """Text in one style, or a placeholder, within one line."""

    role: Role
    text: str  # with the space before it
    style: Style
    originals: list[Original]  # of a placeholder; a line may break between them
    starts_line: bool


@dataclass(eq=False)
class Frame:
    """The place of a paragraph on a page, or of the part of one that a column holds."""

    page: int
    kind: Literal["prose", "code", "other"]  # only prose is translated
    lines: list[Box]
    box: Box
    baseline: float  # of the first line
    size: float
    leading: float
    style: Style
    is_serif: bool
    tokens: list[Token]
    cuts: list[Cut]
    marker: str  # a bullet or a number before it, which stays in place
    leader: list[Glyph]  # the dots after it, in a table of contents
    drawn_at: int  # its place in the order of drawing
    alignment: Alignment = "left"
    is_running: bool = False  # a header, a footer or a page number

    @property
    def text(self) -> str:
        texts = (f" {each.text}" if each.starts_line else each.text for each in self.tokens)
        return "".join(texts).strip()


@dataclass
class Paragraph:
    frames: list[Frame]
    runs: Runs  # the key of a run is the number of its markup
    markup: list[Style | list[Original] | None]  # None closes a style


class Obstacle(NamedTuple):
    box: Box
    is_text: bool


@dataclass
class Page:
    box: Box
    turns: int  # the quarter turns that make its text upright; all its boxes are turned so
    frames: list[Frame]
    obstacles: list[Obstacle]  # all that it shows apart from its prose
    streams: bytes  # pickled `Streams`, which take much less memory so


@dataclass
class Layout:
    pages: list[Page] = field(default_factory=list)
    paragraphs: list[Paragraph] = field(default_factory=list)  # in reading order

    def frames(self, kind: str) -> list[Frame]:
        return [frame for page in self.pages for frame in page.frames if frame.kind == kind]

    @property
    def prose(self) -> list[Paragraph]:
        return [paragraph for paragraph in self.paragraphs if paragraph.frames[0].kind == "prose"]
