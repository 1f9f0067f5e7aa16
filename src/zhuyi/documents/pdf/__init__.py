"""PDF, translated in place. `reading` finds its paragraphs, and `writing` sets them anew."""

from collections.abc import Sequence
from dataclasses import dataclass

from zhuyi.documents.base import MAX_PASSAGES, Passage, Source
from zhuyi.documents.pdf.process import run_apart
from zhuyi.errors import require_within
from zhuyi.system import require_extra
from zhuyi.translation.runs import Runs


@dataclass
class Pdf:
    source: Source
    passages: list[Passage]  # the paragraphs, and then the outline's titles
    layout: bytes  # pickled, since only a child process looks into it
    source_lang: str | None = None  # a PDF's own /Lang is often just its author's locale
    target_lang: str | None = None

    def require_language(self, language: str) -> None:
        if not self.source.text_as:
            from zhuyi.documents.pdf.writing.fonts import Fonts

            Fonts(self.source.fonts, language).require_letters()

    def render(self, translations: Sequence[Runs], language: str | None) -> bytes:
        source = self.source
        if source.text_as:
            from zhuyi.documents.pdf.writing.text_alone import text_alone

            return text_alone(self.layout, translations, source.text_as == "markdown").encode()
        arguments = source.content, self.layout, translations, language, source.fonts
        content, notices = run_apart(f"{__name__}.writing.file:write", source.name, *arguments)
        for notice in notices:
            source.notify(notice)
        return bytes(content)


def read(source: Source) -> Pdf:
    for package in ("pypdf", "pdfminer", "uharfbuzz"):
        require_extra(package, "pdf", "Translating a PDF")
    arguments = source.content, bool(source.text_as)
    passages, layout, notices = run_apart(f"{__name__}.reading.file:read", source.name, *arguments)
    require_within(source.name, len(passages), MAX_PASSAGES, "passages")
    for notice in notices:
        source.notify(notice)
    return Pdf(source, [Passage(*each) for each in passages], layout)
