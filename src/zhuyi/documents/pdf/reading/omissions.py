"""What of a PDF can't be translated, and how the user is told."""

import re
from collections import defaultdict
from collections.abc import Iterator

from zhuyi.documents.pdf.layout import Frame, Layout
from zhuyi.documents.pdf.notices import page_list, quoted
from zhuyi.errors import Message

_ADD_TEXT = (
    "If it is a scan, add a text layer with OCRmyPDF (`ocrmypdf in.pdf out.pdf`), and translate "
    "that to a .md or .txt file."
)
# Why text is left as it is. Each is a notice, or the refusal if the file has no other text.
DAMAGED = "The PDF is damaged on {pages}, so text may be missing. Download or save it again."
NO_TEXT = "There is no text on {pages}. " + _ADD_TEXT
PICTURE = "A picture fills {pages}, and any text in that isn't translated. " + _ADD_TEXT
RECOGNISED = (
    "The text on {pages} is an invisible layer over a scan, whose picture can't be translated in "
    "place. Translate it to a .md or .txt file."
)
UNMAPPED = (
    "Text on {pages} can't be read, because its font ({fonts}) has no mapping to Unicode. Export "
    "the PDF again, or recognise it with `ocrmypdf --force-ocr` and translate that to a .md file."
)
SHAPED = (
    "Text on {pages} is in a script that a PDF doesn't store in reading order, such as Arabic, "
    "Hebrew or Devanagari, and can't be translated. Use the document that the PDF was made from."
)
TURNED = "Text that is turned or vertical, on {pages}, can't be translated."
ANNOTATED = "Comments and the contents of a form's fields, on {pages}, aren't translated."
_CODES = {DAMAGED: "invalid", UNMAPPED: "font", SHAPED: "invalid", RECOGNISED: "scan"}
_CODES |= {PICTURE: "scan", TURNED: "invalid", NO_TEXT: "scan", ANNOTATED: "invalid"}

_SENTENCE = re.compile(r"\b(?:[^\W\d_]+[,.]? ){12}")


class Omissions:
    def __init__(self) -> None:
        self.pages: dict[str, set[int]] = defaultdict(set)  # by the reason
        self.unmapped_fonts: set[str] = set()

    def notices(self, layout: Layout, is_text_alone: bool) -> Iterator[Message]:
        """The gravest come first."""
        fonts = ", ".join(sorted(self.unmapped_fonts)[:5])
        for reason, code in _CODES.items():
            if pages := self.pages[reason]:
                yield Message(reason.format(pages=page_list(pages), fonts=fonts), code=code)
        if typed := [frame for frame in layout.frames("code") if _SENTENCE.search(frame.text)]:
            yield Message(
                f"Text in a monospaced font is taken for code, and stays: {quoted(typed)}."
            )
        pages = {frame.page for frame in layout.frames("other") if _has_formula(frame)}
        if pages and is_text_alone:
            yield Message(
                f"The formulas that are displayed on {page_list(pages)} lose their layout in the "
                "text alone. A .pdf file as the output keeps it."
            )

    def is_scan(self, layout: Layout) -> bool:
        """Whether its only text is at the top or the bottom edge of pictures, as a stamp is."""

        def is_stamp(frame: Frame) -> bool:
            page = layout.pages[frame.page].box
            return (
                frame.page in pictures and abs(frame.box.middle - page.middle) > 0.42 * page.height
            )

        pictures = self.pages[PICTURE] | self.pages[RECOGNISED]
        return bool(pictures) and all(map(is_stamp, layout.frames("prose")))


def _has_formula(frame: Frame) -> bool:
    return any(token.role == "formula" and token.text[3:] for token in frame.tokens)
