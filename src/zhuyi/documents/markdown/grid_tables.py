"""Pandoc's grid tables, which are drawn again round the translations of their cells."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from zhuyi.documents.base import Inline, Patches, Rendering, Span
from zhuyi.documents.markdown.inline import Environment, as_block, read_inline
from zhuyi.translation.runs import Runs, cut, outline
from zhuyi.translation.segmenting.sentences import unwrap

_BORDER = re.compile(r"\+(?:[-=:]+\+)+")
_MARKER = re.compile(r" *(?:(?:[-*+>]|\d{1,3}[.)]|#{1,6}) +)*")
_IS_NO_PROSE = re.compile(r"```|~~~|\+[-=]|.*\\$")


class _Line(NamedTuple):
    """A paragraph of a cell, or a blank line."""

    marker: str
    text: str


_Row = list[list[_Line]]  # each cell's lines


def add_grid_table(patches: Patches, span: Span, environment: Environment) -> bool:
    """One passage, with a line for each paragraph. False if cells are merged or hold code."""
    lines = patches.source.text[slice(*span)].split("\n")
    margin = lines[0][: lines[0].find("+")]
    if not (table := _parsed([line.removeprefix(margin).rstrip() for line in lines])):
        return False
    borders, rows = table
    paragraphs = [line for row in rows for cell in row for line in cell]
    inline = Inline()
    for paragraph in paragraphs:
        read_inline(paragraph.text, environment, into=inline).add_text("\n")

    def write(runs: Runs, _: Rendering) -> str:
        ends = [found.end() for found in re.finditer("\n", outline(runs))]
        texts = (
            paragraph.marker + as_block(inline, part, environment, paragraph.text)
            for paragraph, part in zip(paragraphs, cut(runs, ends), strict=False)
        )
        cells = [[[next(texts, "") for _ in cell] for cell in row] for row in rows]
        return "\n".join(margin + line for line in _drawn(borders, cells))

    patches.add(span, inline, write)
    return True


def _parsed(lines: list[str]) -> tuple[list[str], list[_Row]] | None:
    borders = [number for number, line in enumerate(lines) if _BORDER.fullmatch(line)]
    if len(borders) < 2 or (borders[0], borders[-1]) != (0, len(lines) - 1):
        return None
    columns, rows = _rules(lines[0], "+"), []
    for above, below in pairwise(borders):
        cells = []
        for line in lines[above + 1 : below]:
            rules = _rules(line, "|")
            if not columns.keys() <= rules.keys() or rules[max(columns)] != len(line) - 1:
                return None
            cells.append([line[rules[a] + 1 : rules[b]].rstrip() for a, b in pairwise(columns)])
        is_merged = _rules(lines[below], "+") != columns
        if is_merged or any(_IS_NO_PROSE.match(text.lstrip()) for each in cells for text in each):
            return None
        rows.append([_paragraphs(cell) for cell in zip(*cells, strict=True)])
    return [lines[number] for number in borders], rows


def _rules(line: str, mark: str) -> dict[int, int]:
    """The column on the screen of each mark, to its index."""
    found, column = {}, 0
    for index, character in enumerate(line):
        if character == mark:
            found[column] = index
        column += _width(character)
    return found


def _paragraphs(lines: tuple[str, ...]) -> list[_Line]:
    found: list[tuple[str, list[str]]] = []
    indent = min((len(line) - len(line.lstrip()) for line in lines if line), default=0)
    for line in "\n".join(lines).rstrip().split("\n"):
        marker = _MARKER.match(line, indent)[0] if line else ""  # type: ignore[index]
        text = line[indent + len(marker) :]
        if text and not marker.strip() and found and found[-1][1][0] and "#" not in found[-1][0]:
            found[-1][1].append(text)
        else:
            found.append((marker, [text]))
    return [_Line(marker, unwrap("\n".join(texts))) for marker, texts in found]


def _drawn(borders: list[str], rows: list[list[list[str]]]) -> Iterator[str]:
    widths = [len(part) for part in borders[0].split("+")[1:-1]]
    for row in rows:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], *(_width(text) + 2 for text in cell))
    for border, row in zip(borders, [*rows, []], strict=True):
        parts = zip(border.split("+")[1:-1], widths, strict=True)
        # The colons that align a column stay at its edges.
        widened = (p[0] + ("=" if "=" in p else "-") * (w - len(p)) + p[1:] for p, w in parts)
        yield f"+{'+'.join(widened)}+"
        for texts in zip_longest(*row, fillvalue=""):
            padded = (
                f" {t}{' ' * (w - 1 - _width(t))}" for t, w in zip(texts, widths, strict=True)
            )
            yield f"|{'|'.join(padded)}|"


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(each) else 2 if unicodedata.east_asian_width(each) in "WF" else 1
        for each in text
    )
