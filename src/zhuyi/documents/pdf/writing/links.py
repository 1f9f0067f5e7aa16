"""Move each link to where its words have gone."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from pypdf.generic import ArrayObject, DictionaryObject, NameObject, RectangleObject

from zhuyi.documents.pdf.content import Link
from zhuyi.documents.pdf.geometry import Box, Matrix
from zhuyi.documents.pdf.opening import entry
from zhuyi.documents.pdf.writing.objects import Objects
from zhuyi.documents.pdf.writing.typesetting import SetLine


class Links:
    def __init__(self) -> None:
        self._places: dict[Link, list[tuple[int, Box]]] = defaultdict(list)

    def note(self, page: int, line: SetLine, scale: float, to_page: Matrix) -> None:
        for link, group in groupby(_stretches(line, scale), lambda each: each[0]):
            if link:
                _, lefts, rights = zip(*group, strict=True)
                box = Box(min(lefts), line.box.bottom, max(rights), line.box.top)
                self._places[link].append((page, box.padded(0.5, 0.5).transformed(to_page)))

    def move(self, objects: Objects) -> None:
        """A link whose words now take several lines becomes one link for each."""
        pages = objects.writer.pages
        touched = {link[0] for link in self._places}
        touched |= {page for places in self._places.values() for page, _ in places}
        annotations = {page: list(entry(pages[page], "/Annots", ())) for page in touched}
        replaced = {(page, index) for page, indexes in self._places for index in indexes}
        for (source, indexes), places in self._places.items():
            original = annotations[source][indexes[0]].get_object()
            shared = {k: v for k, v in original.items() if k not in ("/QuadPoints", "/P", "/NM")}
            for page, box in places:
                moved = DictionaryObject({**shared, NameObject("/Rect"): RectangleObject(box)})
                annotations[page].append(objects.reference(moved))
        for page, all_ in annotations.items():
            kept = (each for index, each in enumerate(all_) if (page, index) not in replaced)
            pages[page][NameObject("/Annots")] = ArrayObject(kept)


def _stretches(line: SetLine, scale: float) -> Iterator[tuple[Link | None, float, float]]:
    for x, piece in line.pieces:
        if not piece.original:
            yield piece.style.link, x, x + piece.width * scale
            continue
        origin = x - scale * piece.original.box.left
        for glyph in piece.original.glyphs:
            yield glyph.link, origin + scale * glyph.x, origin + scale * glyph.right
