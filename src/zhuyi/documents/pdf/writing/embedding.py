"""Embed the part of a font that a translation uses, so that its text can be selected and found."""

import hashlib
import re
from itertools import islice
from typing import NamedTuple

import uharfbuzz as harfbuzz

from zhuyi.documents.pdf.content import ASCENT, DESCENT
from zhuyi.documents.pdf.writing.fonts import Face
from zhuyi.documents.pdf.writing.objects import Objects

_SYMBOLIC = 4
_MAPPINGS_PER_SECTION = 100  # the most that a CMap allows
_TO_UNICODE = b"""/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <FFFF> endcodespacerange
%s
endcmap CMapName currentdict /CMap defineresource pop end end"""


class Embedded(NamedTuple):
    resource: bytes
    codes: dict[str, bytes]  # in hexadecimal, for each character


def embed(face: Face, objects: Objects) -> Embedded:
    characters = sorted(face.widths)
    subset = _subset(face, characters)
    font = harfbuzz.Font(subset)
    glyphs = {each: font.get_nominal_glyph(ord(each)) or 0 for each in characters}
    tag = bytes(65 + byte % 26 for byte in hashlib.sha256(subset.blob.data).digest()[:6])
    name = b"/%s+%s" % (tag, re.sub(rb"[^\w-]", b"", face.name.encode()))
    if "glyf" in subset.table_tags:
        data = subset.blob.data
        kind = b"/CIDFontType2 /CIDToGIDMap /Identity"
        file = b"/FontFile2 " + objects.add_stream(data, b"/Length1 %d" % len(data))
    else:
        data, kind = subset.reference_table("CFF ").data, b"/CIDFontType0"
        file = b"/FontFile3 " + objects.add_stream(data, b"/Subtype /CIDFontType0C")
    descriptor = objects.add(
        b"<< /Type /FontDescriptor /FontName %s /Flags %d /FontBBox [-500 -300 1500 1100] "
        b"/ItalicAngle %d /Ascent %d /Descent %d /CapHeight 700 /StemV 80 /FontWeight %d %s >>"
        % (name, _SYMBOLIC, -12 if face.is_italic else 0, 1000 * ASCENT, -1000 * DESCENT,
           round(face.weight, -2), file)
    )  # fmt: skip
    widths = {glyphs[each]: round(1000 * face.widths[each]) for each in characters}
    descendant = objects.add(
        b"<< /Type /Font /Subtype %s /BaseFont %s /FontDescriptor %s /W [%s] "
        b"/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>"
        % (kind, name, descriptor, b" ".join(b"%d [%d]" % pair for pair in sorted(widths.items())))
    )
    resource = objects.add(
        b"<< /Type /Font /Subtype /Type0 /BaseFont %s /Encoding /Identity-H "
        b"/DescendantFonts [%s] /ToUnicode %s >>"
        % (name, descendant, objects.add_stream(_to_unicode(glyphs)))
    )
    return Embedded(resource, {each: b"%04x" % glyph for each, glyph in glyphs.items()})


def _subset(face: Face, characters: list[str]) -> harfbuzz.Face:
    wanted, flags = harfbuzz.SubsetInput(), harfbuzz.SubsetFlags
    wanted.unicode_set.update([ord(each) for each in characters])
    wanted.drop_table_tag_set.update([int.from_bytes(tag) for tag in (b"GSUB", b"GPOS", b"MATH")])
    # With the identity charset, a glyph's number is its CID in every kind of font.
    wanted.flags = flags.DESUBROUTINIZE | flags.CFF_IDENTITY_CHARSET | flags.DOWNGRADE_CFF2
    if face.face.has_var_data:
        wanted.pin_all_axes_to_default(face.face)
    return harfbuzz.subset(face.face, wanted)


def _to_unicode(glyphs: dict[str, int]) -> bytes:
    texts = {glyph: character for character, glyph in reversed(glyphs.items())}
    lines = (f"<{n:04x}> <{text.encode('utf-16-be').hex()}>" for n, text in sorted(texts.items()))
    sections = []
    while section := list(islice(lines, _MAPPINGS_PER_SECTION)):
        sections += [f"{len(section)} beginbfchar", *section, "endbfchar"]
    return _TO_UNICODE % "\n".join(sections).encode()
