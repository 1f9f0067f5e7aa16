"""A text document as a row of blocks, which are what an update keeps, moves or replaces.

A block is a passage with its frame, which is what else stands on its line, such as `## ` or
`<p>` and `</p>`. A line with no passage, such as one of code, is a block that is all frame.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zhuyi.documents.base import Document, Patches, Rendering
from zhuyi.documents.projects.lock import NOT_WRITTEN, BlockRecord, digest

_TAIL = re.compile(r"(?:[ \t\r]*\n)*")
_CLOSING_TAGS = re.compile(r"(?:</[^<>]*>)*")
_SAMPLES, _SAMPLE_BYTES = 8, 6


class Block(NamedTuple):
    before: str
    text: str
    after: str
    tail: str  # the end of its line, and any blank lines
    start: int = 0  # in the text that it was cut from
    passages: tuple[int, ...] = ()  # one, and then any inside it, such as an image's `alt`

    @property
    def whole(self) -> str:
        return self.before + self.text + self.after

    @property
    def end(self) -> int:
        return self.start + len(self.whole)

    @property
    def digest(self) -> str:
        return digest(self.whole.replace("\r", ""))

    @property
    def stamp(self) -> str:
        return f"{len(self.whole)},{self.digest}"

    @property
    def frame(self) -> str:
        if not (self.before or self.after):
            return "0,0,-"
        return f"{len(self.before)},{len(self.after)},{digest(self.before + ' ' + self.after)[:6]}"

    def framed_as(self, record: BlockRecord) -> "Block":
        """Cut where Zhuyi's frame ended, if that is still there. A reader may cut it otherwise."""
        before, after = map(int, record.frame.split(",")[:2])
        whole, end = self.whole, len(self.whole) - after
        cut = self._replace(before=whole[:before], text=whole[before:end], after=whole[end:])
        return cut if 0 < before + after <= len(whole) and cut.frame == record.frame else self


def has_blocks(document: Document) -> bool:
    """Whether it says where each of its passages is written."""
    if not isinstance(document, Patches):
        return False
    return len({edit.passage for edit in document.edits} - {None}) == len(document.passages)


def blocks_of(document: Patches) -> list[Block]:
    """They make up the whole text, and there is at least one."""
    text, blocks, done = document.source.text, list[Block](), 0
    stretches = _stretches(document)
    limits = [*(start for start, _, _ in stretches), len(text)]
    for (start, end, passages), limit in zip(stretches, limits[1:], strict=True):
        line_start = max(text.rfind("\n", done, start) + 1, done)
        blocks += _lines(text, done, line_start)
        line_end = text.find("\n", end, limit)
        if line_end < 0:  # another passage follows on this line, or the text ends
            line_end = limit if limit == len(text) else _end(_CLOSING_TAGS, text, end, limit)
        done = _end(_TAIL, text, line_end, limit)
        parts = text[line_start:start], text[start:end], text[end:line_end], text[line_end:done]
        if not passages:
            parts = text[line_start:line_end], "", "", parts[3]
        blocks.append(Block(*parts, line_start, tuple(passages)))
    return [*blocks, *_lines(text, done, len(text))] or [Block("", "", "", "")]


def _stretches(document: Patches) -> list[tuple[int, int, list[int]]]:
    """What no block may end inside, with the passages that each stretch holds."""
    stretches: list[tuple[int, int, list[int]]] = []
    for start, end, _, passage in document.sorted_edits():
        if not stretches or start >= stretches[-1][1]:
            if passage is None and document.source.text.find("\n", start, end) < 0:
                continue
            stretches.append((start, end, []))
        if passage is not None and passage not in stretches[-1][2]:
            stretches[-1][2].append(passage)
    return stretches


def _lines(text: str, start: int, end: int) -> Iterator[Block]:
    while start < end:
        line_end = end if (found := text.find("\n", start, end)) < 0 else found
        tail_end = _end(_TAIL, text, line_end, end)
        yield Block(text[start:line_end], "", "", text[line_end:tail_end], start)
        start = tail_end


def _end(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    found = pattern.match(text, start, limit)
    return found.end() if found else start


def keys_of(blocks: Sequence[Block]) -> list[str]:
    """A passage may fill several blocks, as a subtitle's sentence does. They change together."""
    parts: dict[int, list[str]] = defaultdict(list)
    places = []
    for block in blocks:
        places.append(len(parts[block.passages[0]]) if block.passages else 0)
        if block.passages:
            parts[block.passages[0]].append(" ".join(block.text.split()))
    return [
        digest(
            "\n".join([str(place), *parts[block.passages[0]]]) if block.passages else block.whole
        )
        for block, place in zip(blocks, places, strict=True)
    ]


def rendered(block: Block, rendering: Rendering, with_text: bool) -> Block:
    """A source's block as it is written. Without its text, no translation is needed."""
    start = block.start + len(block.before)
    end = start + len(block.text)
    # An insertion at the passage's start, such as an anchor, is part of the frame.
    before = rendering.stretch(block.start, start, is_whole=True)
    text = rendering.stretch(start, end) if block.text and (with_text or not block.passages) else ""
    if text:
        text = text.removeprefix(rendering.stretch(start, start, is_whole=True))
    after = rendering.stretch(end, block.end, is_whole=bool(block.tail)) if block.text else ""
    return block._replace(before=before, text=text, after=after)


def record_of(key: str, source: Block, written: Block, origin: str = NOT_WRITTEN) -> BlockRecord:
    data = _sampled(written.text if source.passages else "")
    room = len(data) - _SAMPLE_BYTES
    starts = sorted({room * n // (_SAMPLES - 1) for n in range(_SAMPLES)}) if room >= 0 else []
    samples = "".join([f"{zlib.crc32(data[n : n + _SAMPLE_BYTES]) & 0xFFFF:04x}" for n in starts])
    return BlockRecord(
        key, *source_stamp(source), written.digest, len(written.whole), written.frame, origin,
        samples or "-",
    )  # fmt: skip


def source_stamp(block: Block) -> tuple[int, str]:
    text = block.whole + block.tail
    return len(text), digest(text)[:8]


def is_passage(record: BlockRecord) -> bool:
    return sum(map(int, record.frame.split(",")[:2])) < record.size


def samples_of(record: BlockRecord) -> list[int]:
    return [int(record.samples[n : n + 4], 16) for n in range(0, len(record.samples) - 3, 4)]


def all_samples(text: str) -> set[int]:
    """Every sample that could be taken from a text."""
    data = _sampled(text)
    starts = range(len(data) - _SAMPLE_BYTES + 1)
    return {zlib.crc32(data[n : n + _SAMPLE_BYTES]) & 0xFFFF for n in starts}


def _sampled(text: str) -> bytes:
    return "".join(text.lower().split()).encode(errors="replace")


def is_made_from(text: str, records: Sequence[BlockRecord]) -> bool:
    """Whether a source is just as it was recorded."""
    done = 0
    for record in records:
        start, done = done, done + record.source_size
        if digest(text[start:done])[:8] != record.source:
            return False
    return done == len(text)


def unedited_blocks(text: str, records: Sequence[BlockRecord]) -> list[Block] | None:
    """An output's blocks, found without parsing it. None unless all are as Zhuyi wrote them."""
    starts, done = [], 0
    for record in records:
        tried = (_end(_TAIL, text, done, len(text)), done)
        fits = (n for n in tried if digest(text[n : n + record.size]) == record.written)
        if (start := next(fits, None)) is None:
            return None
        starts.append(start if record.size else done)
        done = starts[-1] + record.size
    if text[done:].strip() or starts[0]:
        return None
    blocks = []
    for record, start, limit in zip(records, starts, [*starts[1:], len(text)], strict=True):
        end = start + record.size
        blocks.append(Block("", text[start:end], "", text[end:limit], start).framed_as(record))
    return blocks
