"""Small PDFs in the standard fonts, and what PDFium, which shares no code with us, sees in one."""

import re
from io import BytesIO
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdf import PdfWriter
from pypdfium2 import raw

FONTS = {"R": "Times-Roman", "B": "Times-Bold", "I": "Times-Italic", "C": "Courier", "S": "Symbol"}
PICTURE = "q 400 0 0 400 0 0 cm /Picture Do Q "


def text(x, y, words, size=10, font="R"):
    """`{B|bold}` changes the font, `{^|2}` raises, and a new line goes 1.2 ems down."""
    parts = []
    for number, line in enumerate(words.split("\n")):
        parts.append(f"1 0 0 1 {x} {y - 1.2 * size * number} Tm")
        for name, marked, plain in re.findall(r"\{(\S+?)\|(.*?)\}|([^{]+)", line):
            setting = f"/{name or font} {size} Tf"
            if name == "^":
                setting = f"/{font} {0.7 * size} Tf {0.4 * size} Ts"
            parts.append(f"{setting} <{(marked or plain).encode('latin-1').hex()}> Tj 0 Ts")
    return f"BT {' '.join(parts)} ET\n"


def stream(data, entries=""):
    return f"<< {entries} /Length {len(data)} >>\nstream\n{data}\nendstream"


def make_pdf(*pages, page="", root="", fonts="", forms="", objects=()):
    """Pages of 400 points square. Object 4 is the first of `objects`; pages start at 100."""
    standard = "".join(
        f"/{key} << /Type /Font /Subtype /Type1 /BaseFont /{name} >> "
        for key, name in FONTS.items()
    )
    resources = f"<< /Font << {standard} {fonts} >> /XObject << /Picture 3 0 R {forms} >> >>"
    kids = " ".join(f"{100 + 2 * n} 0 R" for n in range(len(pages)))
    grey = "/Subtype /Image /Width 1 /Height 1 /BitsPerComponent 8 /ColorSpace /DeviceGray"
    numbered = {
        1: f"<< /Type /Catalog /Pages 2 0 R {root} >>",
        2: f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] /Resources {resources} >>",
        3: stream("\xe0", grey),
        **dict(enumerate(objects, 4)),
    }
    for number, content in enumerate(pages):
        own = f"/MediaBox [0 0 400 400] /Contents {101 + 2 * number} 0 R {page}"
        numbered[100 + 2 * number] = f"<< /Type /Page /Parent 2 0 R {own} >>"
        numbered[101 + 2 * number] = stream(content)
    file, table = "%PDF-1.7\n", "xref\n0 1\n0000000000 65535 f \n"
    for number, written in numbered.items():
        table += f"{number} 1\n{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{written}\nendobj\n"
    trailer = f"trailer\n<< /Root 1 0 R /Size {max(numbered) + 1} >>\nstartxref\n{len(file)}\n%%EOF"
    return (file + table + trailer).encode("latin-1")


def encrypted(content, password):
    writer = PdfWriter(clone_from=BytesIO(content))
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(saved := BytesIO())
    return saved.getvalue()


class Seen(NamedTuple):
    text: str
    left: float
    baseline: float
    right: float
    size: float
    font: str
    colour: tuple


def characters(content, page=0):
    document = pdfium.PdfDocument(content)
    found, page = [], document[page].get_textpage()
    name, x, y = raw.ctypes.create_string_buffer(200), raw.c_double(), raw.c_double()
    colour = [raw.c_uint() for _ in "rgba"]
    for index in range(page.count_chars()):
        if not (letter := chr(raw.FPDFText_GetUnicode(page, index))).isspace():
            raw.FPDFText_GetFontInfo(page, index, name, len(name), None)
            raw.FPDFText_GetCharOrigin(page, index, x, y)
            raw.FPDFText_GetFillColor(page, index, *colour)
            right, size = page.get_charbox(index)[2], raw.FPDFText_GetFontSize(page, index)
            font, rgb = name.value.decode().split("+")[-1], tuple(c.value for c in colour[:3])
            found.append(Seen(letter, x.value, y.value, right, size, font, rgb))
    return found


def lines(content, page=0):
    """From the top down, without spaces."""
    rows = {}
    for each in sorted(characters(content, page), key=lambda each: each.left):
        rows.setdefault(round(-each.baseline), []).append(each.text)
    return ["".join(rows[key]) for key in sorted(rows)]


def pixels(content):
    """A pixel to a point, with row 0 at the bottom."""
    return pdfium.PdfDocument(content)[0].render().to_numpy()[::-1].copy()
