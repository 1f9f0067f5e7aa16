"""Which parts of an Office file hold text, and what a reader would call them."""

import re
from collections.abc import Sequence
from contextlib import suppress

from zhuyi.documents.base import Passage, Source
from zhuyi.documents.office.package import CellLookup, Package, is_chart
from zhuyi.documents.office.workbooks import Workbook
from zhuyi.errors import UserError, require
from zhuyi.translation.runs import Runs

_PLACES = {
    "body": r"word/document\d*\.xml",
    **{place: rf"word/{place}s?\d*\.xml" for place in ("header", "footer", "footnote", "endnote")},
    "slide": r"ppt/slides/[^/]+\.xml",
    "notes": r"ppt/notesSlides/[^/]+\.xml",
    "comment": r"word/comments\d*\.xml|ppt/comments/[^/]+\.xml",
    "diagram": r"\w+/diagrams/(?:data|drawing)\d*\.xml",
    "drawing": r"\w+/drawings/drawing\d*\.xml",
}


def read(source: Source) -> Package:
    document = _Document(source, "Office file")
    return Workbook(source).read() if "xl/workbook.xml" in document.names else document.read()


class _Document(Package):
    """Word's or PowerPoint's. Each chart has a workbook of its own inside the file."""

    def read(self) -> "_Document":
        self._workbooks: dict[str, Workbook] = {}
        places = {
            name: place
            for place, pattern in _PLACES.items()
            for name in sorted(self.names, key=lambda name: (len(name), name))
            if re.fullmatch(pattern, name)
        }
        places |= dict.fromkeys(filter(is_chart, self.names), "chart")
        require(places, f"{self._source.name} is not a Word, PowerPoint or Excel file.")
        for number, (_, slide) in enumerate(self.listed("ppt/presentation.xml", "sldId"), 1):
            for name in self.related(slide).values():
                if name in places and not places[name].startswith("slide"):
                    places[name] = f"slide {number}, {places[name]}"
            places[slide] = f"slide {number}"
        for name, place in places.items():
            self.add_part(name, place, self._cells_of(name, place) if is_chart(name) else None)
        return self

    def _cells_of(self, chart: str, place: str) -> CellLookup | None:
        """The chart would get its old labels back from an untranslated workbook, once edited."""
        for name in self.related(chart).values():
            if name.endswith((".xlsx", ".xlsm")) and name in self.names:
                with suppress(UserError):  # one that can't be read is copied, like any attachment
                    if name not in self._workbooks:
                        inner = Source(f"{self._source.name} ({name})", self.content(name))
                        workbook = Workbook(inner, f"{place}, ")
                        self._workbooks[name] = workbook.within(self).read()
                    return self._workbooks[name].translation_of
        return None

    @property
    def passages(self) -> list[Passage]:
        inner = [passage for each in self._workbooks.values() for passage in each.passages]
        return [*super().passages, *inner]

    def rendered(self, translations: Sequence[Runs], language: str | None) -> dict[str, bytes]:
        members, done = {}, sum(len(part.passages) for part in self.parts.values())
        for name, workbook in self._workbooks.items():
            count = len(workbook.passages)
            members[name] = workbook.render(translations[done : done + count], language)
            done += count
        return members | super().rendered(translations, language)
