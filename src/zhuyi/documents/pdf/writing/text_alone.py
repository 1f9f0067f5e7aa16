"""The translated text alone, in reading order, as plain text or as Markdown."""

import pickle
import re
from collections import Counter
from collections.abc import Sequence

from zhuyi.documents.pdf.layout import Frame, Layout, Paragraph
from zhuyi.translation.runs import Runs, as_text

_SYNTAX = re.compile(r"[\\`*\[\]<|$~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_BLOCK_SYNTAX = re.compile(r"^(\d*)([#>+=-]|(?<=\d)[.)](?=\s|$))")
_SECTION_NUMBER = re.compile(r"[A-Z\d]\d?(\.\d+)*\.?")
_MAX_HEADING_LINES = 3


def text_alone(pickled_layout: bytes, translations: Sequence[Runs], is_markdown: bool) -> str:
    layout: Layout = pickle.loads(pickled_layout)
    translated = {id(each): runs for each, runs in zip(layout.prose, translations, strict=True)}
    levels = _heading_levels(layout.prose)
    rows: list[list[tuple[Frame, str]]] = []
    running = set()
    for paragraph in layout.paragraphs:
        frame = paragraph.frames[0]
        if frame.is_running:  # a header is given once, and a page number never
            key = re.sub(r"\d", "", frame.text)
            if frame.kind != "prose" or key in running:
                continue
            running.add(key)
        text = as_text(translated.get(id(paragraph), ())).strip() or as_text(paragraph.runs)
        if not rows or not _is_beside(rows[-1][-1][0], frame):
            rows.append([])
        rows[-1].append((frame, text))
    blocks = [_markdown(row, levels) if is_markdown else _plain(row) for row in rows]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _is_beside(before: Frame, frame: Frame) -> bool:
    """As two cells of a row are, or a heading and its number."""
    is_level = before.page == frame.page and abs(before.baseline - frame.baseline) < frame.size / 2
    return is_level and not (
        before.lines[1:] or frame.lines[1:] or frame.is_running != before.is_running
    )


def _plain(row: Sequence[tuple[Frame, str]]) -> str:
    cells = [f"{frame.marker} {text}" if frame.marker else text for frame, text in row]
    if len(cells) == 2 and _is_marker(cells[0]):
        return " ".join(cells)
    return "\t".join(cells)


def _is_marker(text: str) -> bool:
    return len(text) < 2 or bool(_SECTION_NUMBER.fullmatch(text))


def _markdown(row: Sequence[tuple[Frame, str]], levels: dict[Frame, int]) -> str:
    (frame, text), plain = row[-1], _plain(row)
    if all(each.kind == "code" for each, _ in row):
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", plain))])
        return f"{fence}\n{plain}\n{fence}"
    escaped = _SYNTAX.sub(r"\\\g<0>", plain.replace("\n", " "))
    if frame in levels and "\t" not in plain:
        return f"{'#' * levels[frame]} {escaped}"
    marker = plain.removesuffix(text).strip() if "\t" not in plain else ""
    if re.fullmatch(r"\d+[.)]", marker):
        return escaped
    if len(marker) == 1 and not marker.isalnum():
        return "- " + _SYNTAX.sub(r"\\\g<0>", text)
    return _BLOCK_SYNTAX.sub(r"\1\\\2", escaped)


def _heading_levels(prose: Sequence[Paragraph]) -> dict[Frame, int]:
    """A heading is short, and larger than the body or bold. The largest have level 1."""
    frames = [paragraph.frames[0] for paragraph in prose]
    lengths: Counter[tuple[int, bool]] = Counter()
    for frame in frames:
        lengths[round(frame.size), frame.style.is_bold] += len(frame.text)
    body, body_is_bold = max(lengths, key=lengths.__getitem__, default=(0, False))
    headings = []
    for frame in frames:
        is_bold = all(token.style.is_bold for token in frame.tokens) and not body_is_bold
        stands_out = frame.size > 1.14 * body or (is_bold and round(frame.size) >= body)
        stands_out |= bool(re.match(r"\d+\.\d", frame.marker)) and frame.size > body
        is_short = len(frame.lines) <= _MAX_HEADING_LINES and not frame.text.endswith((".", "。"))
        if stands_out and is_short and not (frame.is_running or frame.leader):
            headings.append(frame)
    sizes = sorted({round(frame.size) for frame in headings}, reverse=True)
    return {frame: min(sizes.index(round(frame.size)) + 1, 6) for frame in headings}
