"""The texts that follow a worksheet's cells: headers, footers, tips, and validations' messages."""

import html
import re
from functools import partial

from zhuyi.documents.archives import described
from zhuyi.documents.base import Inline, Patches, Rendering, Source
from zhuyi.documents.xml.tree import escape_attribute
from zhuyi.translation.runs import BREAK, Runs

_LABEL = re.compile(
    r"<(?:\w+:)?(?:odd|even|first)(?P<margin>Header|Footer)\b[^<>]*+>(?P<codes>[^<]*+)"
    r'|\s(?P<attribute>promptTitle|errorTitle|prompt|error|tooltip)="(?P<value>[^"<]*+)"'
)
_CODE = re.compile(r'(&(?:"[^"]*"|\d+|K[0-9A-Fa-f+-]{6}|P[+-]\d+|.)|_x[0-9A-Fa-f]{4}_)')
_END_OF_CELLS = re.compile(rb"</(?:\w+:)?sheetData>|sheetData\s*/>")
_LONGEST, _LONGEST_TITLE = 255, 32  # Excel calls a file with longer ones damaged


def end_of_cells(sheet: bytes) -> int:
    return found.end() if (found := _END_OF_CELLS.search(sheet)) else len(sheet)


def read_labels(source: Source, sheet: str) -> Patches:
    """`source` is what follows the cells."""
    patches = Patches(source)
    for found in _LABEL.finditer(source.text):
        group = "codes" if found["margin"] else "value"
        inline = _as_runs(html.unescape(found[group]), has_codes=bool(found["margin"]))
        kind = found["margin"] or ("tip" if found["attribute"] == "tooltip" else "validation")
        place = described(f"{sheet}, {kind.lower()}", inline.runs)
        patches.add(found.span(group), inline, partial(_write, found, inline), place)
    return patches


def _as_runs(text: str, has_codes: bool) -> Inline:
    inline = Inline()
    for index, part in enumerate(_CODE.split(text)):
        if index % 2 == 0 or (part[0] == "&" and not has_codes):
            inline.add_text(part)
        elif part == "&&":
            inline.add_text("&")
        elif part in ("&L", "&C", "&R") or part[0] == "_":  # a section, or a line break
            inline.add_markup("point", part, BREAK)
        elif part[1] in "PNDTFAZG":  # a field, such as the page's number
            inline.add_markup("count" if part[1] in "PN" else "word", part)
        else:
            inline.add_fixed(part)
    return inline


def _write(label: re.Match[str], inline: Inline, runs: Runs, _: Rendering) -> str:
    text = ""
    for is_text, piece in inline.pieces(runs):
        if is_text and label["margin"]:
            joins_a_size = piece[:1].isdigit() and re.search(r"&\d+\Z", text)
            piece = (" " if joins_a_size else "") + piece.replace("&", "&&")
        text += piece
    if len(text) > (_LONGEST_TITLE if "Title" in (label["attribute"] or "") else _LONGEST):
        return label["codes"] or label["value"]
    return escape_attribute(text)
