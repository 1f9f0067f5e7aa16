"""Put frames in reading order, and join those that a column's or a page's end has parted."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from zhuyi.documents.pdf.geometry import union
from zhuyi.documents.pdf.layout import Frame, Page
from zhuyi.documents.pdf.reading.blocks import SENTENCE_END, goes_on
from zhuyi.documents.pdf.scripts import IDEOGRAPHIC

_PAGE_NUMBER = re.compile(r"(?i)\W*(\d{1,4}(\s*/\s*\d+)?|[ivxl]{1,6})\W*")
_CAPTION = re.compile(r"(?i)(fig(ure|\.)|tab(le|elle)|abb(ildung|\.)|listing|图|圖|表)\s*[\dIVX]")
_MAX_FRAMES_BETWEEN = 300  # the cells of a table may stand between two halves of a sentence


def paragraphs_in_order(pages: Sequence[Page]) -> list[list[Frame]]:
    _mark_running_text(pages)
    frames = []
    for page in pages:
        running = _by_rows([frame for frame in page.frames if frame.is_running])
        frames += [frame for frame in running if frame.box.middle > page.box.middle]
        frames += _ordered([frame for frame in page.frames if not frame.is_running])
        frames += [frame for frame in running if frame.box.middle <= page.box.middle]
    paragraphs: list[list[Frame]] = []
    continued: dict[Frame, list[Frame]] = {}
    for number, frame in enumerate(frames):
        if frame not in continued:
            paragraphs.append([])
        paragraph = continued.get(frame, paragraphs[-1])
        paragraph.append(frame)
        following = frames[number + 1 : number + _MAX_FRAMES_BETWEEN]
        if (rest := _continuation(frame, following)) and rest not in continued:
            continued[rest] = paragraph
    return paragraphs


def _mark_running_text(pages: Sequence[Page]) -> None:
    """A page's first or last row is running text if it has a page number, or if it recurs."""

    def key(frame: Frame) -> tuple[int, str]:
        return round(frame.baseline), re.sub(r"\d+", "", frame.text)

    rows = [row for page in pages for row in _outer_rows(page)]
    counts = Counter(each for row in rows for each in set(map(key, row)))
    for row in rows:
        is_number = len(row) == 1 and _PAGE_NUMBER.fullmatch(row[0].text)
        if is_number or any(counts[key(frame)] > 1 for frame in row):
            for frame in row:
                frame.is_running = True


def _outer_rows(page: Page) -> Iterator[list[Frame]]:
    """Those of one small line that stand apart, near the top or the bottom."""
    bands = _bands(page.frames)
    for row, *inner in (bands[:2], bands[:-3:-1]) if bands else ():
        box = union(frame.box for frame in row)
        is_outer = abs(box.middle - page.box.middle) > 0.3 * page.box.height
        is_apart = all(box.shared_height(f.box) < -0.7 * f.size for band in inner for f in band)
        if is_outer and is_apart and all(len(f.lines) == 1 and f.size < 13 for f in row):
            yield row


def _bands(frames: Sequence[Frame]) -> list[list[Frame]]:
    """From the top down, with a clear strip between each two."""
    bands: list[list[Frame]] = []
    bottom = float("inf")
    for frame in sorted(frames, key=lambda frame: -frame.box.top):
        if frame.box.top < bottom + frame.size / 4:
            bands.append([])
        bands[-1].append(frame)
        bottom = min(bottom, frame.box.bottom)
    return bands


def _strips(frames: Sequence[Frame]) -> list[list[Frame]]:
    """From left to right, with a clear strip between each two."""
    strips: list[list[Frame]] = []
    right = float("-inf")
    for frame in sorted(frames, key=lambda frame: frame.box.left):
        if frame.box.left > right + frame.size / 2:
            strips.append([])
        strips[-1].append(frame)
        right = max(right, frame.box.right)
    return strips


def _by_rows(frames: Sequence[Frame]) -> list[Frame]:
    return [
        frame
        for band in _bands(frames)
        for strip in _strips(band)
        for frame in sorted(strip, key=lambda frame: -frame.box.top)
    ]


def _ordered(frames: Sequence[Frame]) -> list[Frame]:
    """Bands that share a gutter are read column by column, unless they are a table's rows."""
    bands = _bands(frames)
    split = [number for number, band in enumerate(bands) if _strips(band)[1:]]
    if not split:
        return _by_rows(frames)
    first = last = max(split, key=lambda n: union(frame.box for frame in bands[n]).height)
    edges = [union(frame.box for frame in strip) for strip in _strips(bands[first])]
    gutters = [(before.right, after.left) for before, after in pairwise(edges)]
    while first and (narrowed := _left_clear(gutters, bands[first - 1])):
        first, gutters = first - 1, narrowed
    while bands[last + 1 :] and (narrowed := _left_clear(gutters, bands[last + 1])):
        last, gutters = last + 1, narrowed
    above, group, below = (
        [frame for band in part for frame in band]
        for part in (bands[:first], bands[first : last + 1], bands[last + 1 :])
    )
    strips = _strips(group)
    if _are_columns(strips):
        group = [frame for strip in strips for frame in _ordered(strip)]
    else:
        group = _by_rows(group)
    return _ordered(above) + group + _ordered(below)


def _left_clear(gutters: list[tuple[float, float]], band: list[Frame]) -> list[tuple[float, float]]:
    """What a band leaves of some gutters."""
    for frame in band:
        box = frame.box
        parts = [p for a, b in gutters for p in ((a, min(b, box.left)), (max(a, box.right), b))]
        gutters = [(left, right) for left, right in parts if right - left > frame.size / 2]
    return gutters


def _are_columns(strips: list[list[Frame]]) -> bool:
    """A table is drawn row by row, and its cells start side by side."""
    wide = [s for s in strips if any(frame.box.width > 8 * frame.size for frame in s)]
    if len(wide) < 2:
        return False
    drawn = sorted((frame.drawn_at, number) for number, s in enumerate(wide) for frame in s)
    returns = sum(after < before for (_, before), (_, after) in pairwise(drawn))
    tops = {round(frame.baseline) for frame in wide[0]}
    side_by_side = sum(round(frame.baseline) in tops for frame in wide[1])
    return not returns or side_by_side < 0.7 * len(wide[1])


def _is_body(frame: Frame) -> bool:
    return frame.kind == "prose" and not frame.is_running and not _CAPTION.match(frame.text)


def _continuation(frame: Frame, following: Sequence[Frame]) -> Frame | None:
    last, size = frame.lines[-1], frame.size
    is_full = last.width > 10 * size and frame.box.right - last.right < 0.2 * frame.box.width
    if not is_full or not _is_body(frame) or frame.leader or SENTENCE_END.search(frame.text):
        return None
    for other in following:
        is_elsewhere = other.page > frame.page or other.box.left > frame.box.right
        if other.page > frame.page + 2:
            break
        if other.is_running or abs(other.size - size) > 0.04 * size or _CAPTION.match(other.text):
            continue
        if not is_elsewhere and other.kind == "prose" and other.box.left > last.left + 3 * size:
            continue  # such as a label in a figure below it
        if not is_elsewhere:
            break  # the frame is not the last of its column
        if not _is_body(other):
            continue
        is_beside = other.page == frame.page and other.box.top < last.top + size
        is_indented = other.lines[0].left > other.lines[-1].left + size / 2
        is_heading = other.style.is_bold != frame.style.is_bold
        if is_beside or (is_heading and not SENTENCE_END.search(other.text)):
            break
        is_as_wide = abs(other.box.width - frame.box.width) < 0.15 * frame.box.width
        if not is_as_wide and not SENTENCE_END.search(other.text):
            continue  # such as a table's cell, or a label in a figure
        is_flush = frame.box.right - last.right < 2 * size and bool(frame.lines[1:])
        is_chinese = IDEOGRAPHIC.match(other.text) and is_as_wide and last.width > 20 * size
        continues = goes_on(frame.text, other.text) or is_flush or is_chinese
        return other if continues and not (other.marker or is_indented or other.leader) else None
    return None
