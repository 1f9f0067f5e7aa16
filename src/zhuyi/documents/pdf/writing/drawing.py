"""Write the operators that draw set lines, on top of what a page keeps."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from zhuyi.documents.pdf.content import Glyph, Paint
from zhuyi.documents.pdf.geometry import Matrix, multiply
from zhuyi.documents.pdf.layout import Original
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC
from zhuyi.documents.pdf.writing.embedding import Embedded
from zhuyi.documents.pdf.writing.fonts import Face
from zhuyi.documents.pdf.writing.objects import Objects, Resources
from zhuyi.documents.pdf.writing.typesetting import SetLine
from zhuyi.documents.pdf.writing.words import Piece

_SLANT, _BOLD_STROKE = 0.2, 0.03  # in ems, for a font that has no italic or no bold


def numbers(*values: float) -> bytes:
    return b" ".join((b"%.5f" % value).rstrip(b"0").rstrip(b".") for value in values)


class Canvas:
    def __init__(
        self, objects: Objects, resources: Resources, fonts: Mapping[Face, Embedded]
    ) -> None:
        self._objects, self._resources, self._fonts = objects, resources, fonts
        self._names: dict[tuple[str, bytes, bool], bytes] = {}
        self.operators: list[bytes] = []

    def draw_line(self, line: SetLine, size: float, scale: float) -> None:
        for decoration, marked in groupby(line.pieces, lambda each: each[1].style.decoration):
            if decoration:
                left, right = extent(list(marked), scale)
                paint, bottom, top = decoration
                y, width = line.baseline + (bottom + top) / 2 * size, (top - bottom) * size
                self.operators.append(
                    b"q %s %s w %s m %s l S Q"
                    % (
                        self._paint(paint, True),
                        numbers(width),
                        numbers(left, y),
                        numbers(right, y),
                    )
                )
        for _, group in groupby(line.pieces, lambda each: (each[1].face, each[1].style)):
            pieces = list(group)
            if pieces[0][1].face:
                self._draw_text(pieces, line.baseline, size, scale)
            for x, piece in pieces:
                if piece.original:
                    self._draw_original(piece.original, x, line.baseline, scale)

    def draw_glyph(self, glyph: Glyph, moved: Matrix) -> None:
        matrix = multiply((*glyph.matrix, glyph.x, glyph.y), moved)
        font, code = self._name("/Font", glyph.font.resource), glyph.code.hex().encode()
        self.operators.append(
            b"q %s BT %s 1 Tf %s Tm <%s> Tj ET Q"
            % (self._paint(glyph.paint), font, numbers(*matrix), code)
        )
        for companion in glyph.companions:
            if not companion.text.isspace():
                self.draw_glyph(companion, moved)

    def _draw_text(
        self, pieces: Sequence[tuple[float, Piece]], baseline: float, size: float, scale: float
    ) -> None:
        start, first = pieces[0]
        face, style = first.face, first.style
        assert face
        resource, codes = self._fonts[face]
        shown, at = [], start
        for x, piece in pieces:
            if kern := round(1000 * (at - x) / size):
                shown.append(b"%d" % kern)
            shown.append(b"<%s>" % b"".join(codes[each] for each in piece.text))
            at += size * (sum(round(1000 * face.widths[each]) for each in piece.text) - kern) / 1000
        has_ideographs = any(IDEOGRAPHIC.match(piece.text) for _, piece in pieces)
        slant = _SLANT if style.is_italic and not face.is_italic and not has_ideographs else 0
        state = self._paint(style.paint)
        if style.is_bold and not face.is_bold:
            state += b" %s 2 Tr %s w" % (
                self._paint(style.paint, True),
                numbers(_BOLD_STROKE * size),
            )
        self.operators.append(
            b"q %s BT %s %s Tf %s Tm [%s] TJ ET Q"
            % (
                state,
                self._name("/Font", resource, is_new=True),
                numbers(size),
                numbers(1, 0, slant, 1, start, baseline),
                b" ".join(shown).replace(b"> <", b""),
            )
        )

    def _draw_original(self, original: Original, x: float, baseline: float, scale: float) -> None:
        moved = (
            scale,
            0,
            0,
            scale,
            x - scale * original.box.left,
            baseline - scale * original.baseline,
        )
        for path in (shape.path for glyph in original.glyphs for shape in glyph.shapes):
            assert path
            paints = self._paint(path.fill), self._paint(path.stroke, True)
            place = numbers(*multiply(path.matrix, moved)), numbers(path.line_width)
            self.operators.append(b"q %s %s %s cm %s w %s\nQ" % (*paints, *place, path.operators))
        for glyph in original.glyphs:
            self.draw_glyph(glyph, moved)

    def _paint(self, paint: Paint, strokes: bool = False) -> bytes:
        space = (
            paint.space if paint.space.startswith(b"/") else self._name("/ColorSpace", paint.space)
        )
        operators = [space, b"CS" if strokes else b"cs"]
        if paint.components or paint.pattern:
            pattern = paint.pattern and self._name("/Pattern", paint.pattern)
            operators += [numbers(*paint.components), pattern, b"SCN" if strokes else b"scn"]
        if paint.opacity != 1:
            state = b"<< /%s %s >>" % (b"CA" if strokes else b"ca", numbers(paint.opacity))
            operators += [self._name("/ExtGState", state), b"gs"]
        return b" ".join(filter(None, operators))

    def _name(self, category: str, resource: bytes, is_new: bool = False) -> bytes:
        """`is_new` says that it refers to the new file's objects, and not to the original's."""
        if (key := (category, resource, is_new)) not in self._names:
            value = self._objects.parsed(resource) if is_new else self._objects.copied(resource)
            self._names[key] = self._resources.add(category, value)
        return self._names[key]


def extent(pieces: Sequence[tuple[float, Piece]], scale: float) -> tuple[float, float]:
    return pieces[0][0], pieces[-1][0] + pieces[-1][1].width * scale
