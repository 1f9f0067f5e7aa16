"""Write the PDF again with its translations. This runs in the child process."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from pypdf import PdfReader
from pypdf.generic import NameObject, TextStringObject

from zhuyi.documents.pdf.content import Cut
from zhuyi.documents.pdf.geometry import QUARTER_TURNS
from zhuyi.documents.pdf.layout import Frame, Layout, Page
from zhuyi.documents.pdf.notices import quoted
from zhuyi.documents.pdf.opening import entry, open_pdf, outline_items
from zhuyi.documents.pdf.process import start_step
from zhuyi.documents.pdf.writing.drawing import Canvas, numbers
from zhuyi.documents.pdf.writing.embedding import embed
from zhuyi.documents.pdf.writing.erasing import Eraser
from zhuyi.documents.pdf.writing.fonts import Fonts
from zhuyi.documents.pdf.writing.links import Links
from zhuyi.documents.pdf.writing.objects import Objects
from zhuyi.documents.pdf.writing.room import FreeSpace
from zhuyi.documents.pdf.writing.typesetting import Setting, typeset
from zhuyi.documents.pdf.writing.words import Word, shared_out, words_of
from zhuyi.translation.runs import Runs, as_text

_SMALL_SCALE = 0.6  # text that has to shrink further gets a notice


def write(
    name: str,
    content: bytes,
    pickled_layout: bytes,
    translations: Sequence[Runs],
    language: str | None,
    font_files: Sequence[Path],
) -> tuple[bytes, list[str]]:
    """Returns the file and notices."""
    layout: Layout = pickle.loads(pickled_layout)
    fonts, prose = Fonts(font_files, language), layout.prose
    words: dict[Frame, Sequence[Word]] = {}
    untranslated = []
    for paragraph, translation in zip(prose, translations, strict=False):
        if not as_text(translation).strip():
            untranslated.append(paragraph.frames[0])
        elif as_text(translation) != as_text(paragraph.runs):
            start_step()
            shares = shared_out(words_of(paragraph, translation, fonts), paragraph.frames)
            words.update(zip(paragraph.frames, shares, strict=True))
    reader = open_pdf(name, content)
    writer = _Writer(Objects(reader), words, fonts)
    for number, page in enumerate(layout.pages):
        start_step()
        writer.set_page(number, page)
    start_step()
    notices = list(_losses(reader))
    if untranslated:
        notices.append(
            f"The original stays where its translation is empty: {quoted(untranslated)}."
        )
    if writer.crowded:
        notices.append(
            f"To fit, the translation of this text is under {_SMALL_SCALE:.0%} of its size: "
            f"{quoted(writer.crowded)}. A .md or .txt file as the output has room for all of it."
        )
    return writer.saved([as_text(title) for title in translations[len(prose) :]], language), notices


class _Writer:
    def __init__(
        self, objects: Objects, words: Mapping[Frame, Sequence[Word]], fonts: Fonts
    ) -> None:
        self._objects, self._words, self._links = objects, words, Links()
        self._fonts = {face: embed(face, objects) for face in fonts.used}
        self.crowded: list[Frame] = []

    def set_page(self, number: int, page: Page) -> None:
        frames = [frame for frame in page.frames if frame in self._words]
        if not frames:
            return
        space, settings = FreeSpace(page), {}
        for frame in sorted(frames, key=lambda frame: -frame.box.top):
            settings[frame] = typeset(self._words[frame], frame, space.release(frame))
            space.take([line.box for line in settings[frame].lines])
        cuts: list[Cut] = [cut for frame in frames for cut in frame.cuts]
        cuts += [cut for frame in frames for dot in frame.leader for cut in dot.all_cuts()]
        target = self._objects.writer.pages[number]
        eraser = Eraser(self._objects, pickle.loads(page.streams), cuts)
        kept, resources = eraser.page_content(target)
        canvas, to_page = Canvas(self._objects, resources, self._fonts), QUARTER_TURNS[-page.turns]
        for frame in frames:
            lines, scale = settings[frame]
            for line in lines:
                canvas.draw_line(line, frame.size * scale, scale)
                self._links.note(number, line, scale, to_page)
            _draw_leader(frame, settings[frame], canvas)
            if scale < _SMALL_SCALE:
                self.crowded.append(frame)
        content = b"\n".join([kept, b"q %s cm" % numbers(*to_page), *canvas.operators, b"Q"])
        target[NameObject("/Contents")] = self._objects.stream(content, {})
        target[NameObject("/Resources")] = resources.dictionary

    def saved(self, titles: Sequence[str], language: str | None) -> bytes:
        writer = self._objects.writer
        root = writer.root_object
        self._links.move(self._objects)
        for item, title in zip(outline_items(root), titles, strict=True):
            item[NameObject("/Title")] = TextStringObject(title) if title else item["/Title"]
            item.pop("/SE", None)
        # Tags would lead a screen reader to the erased text, and so to nothing.
        for key in ("/StructTreeRoot", "/MarkInfo", "/Lang", "/Perms"):
            root.pop(key, None)
        if language:
            root[NameObject("/Lang")] = TextStringObject(language)
        entry(root, "/Pages").pop("/Resources", None)  # each page has its own copy by now
        writer.compress_identical_objects(remove_duplicates=False, remove_unreferenced=True)
        writer.write(saved := BytesIO())
        return saved.getvalue()


def _draw_leader(frame: Frame, setting: Setting, canvas: Canvas) -> None:
    """The dots keep their right end and their spacing, and reach back to the new text."""
    if frame.leader and setting.lines:
        last, end = frame.leader[-1], setting.lines[-1].box.right + frame.size / 4
        step = max(last.x - frame.leader[-2].x, frame.size / 10)
        for count in range(int((last.x - end) // step), -1, -1):
            canvas.draw_glyph(last, (1, 0, 0, 1, -count * step, 0))


def _losses(reader: PdfReader) -> Iterator[str]:
    if reader.is_encrypted:
        yield "The original is encrypted, with limits on its use. The translation is not."
    fields = entry(entry(reader.root_object, "/AcroForm"), "/Fields", ())
    if any(
        entry(each.get_object(), "/FT") == "/Sig" and "/V" in each.get_object() for each in fields
    ):
        yield "The original's digital signature doesn't hold for the translation."
