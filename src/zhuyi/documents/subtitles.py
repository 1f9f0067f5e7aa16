"""SRT and WebVTT. Only the text of cues changes."""

import html
import re
from collections.abc import Callable, Iterator

from zhuyi.documents.base import Inline, Patches, Source

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(\s.*)?")
_MARKUP = re.compile(r"(</?[A-Za-z0-9][^<>\n]*>|\{\\[^{}\n]*\}|\n)")
_ENDS_A_THOUGHT = re.compile(r"[.!?…。！？)）\]♪\"”](<[^<>]*>)*\s*$")
_DASH = re.compile(r"(?:<[^<>]*>)*(?:[-–—]|>>)\s*")


def read_srt(source: Source) -> Patches:
    def escape(text: str) -> str:  # SRT has no escapes, so an arrow can only be broken up
        return text.replace("-->", "->")

    return _read(source, Patches(source.text, escape, _no_blank_lines), str, first_block=0)


def read_vtt(source: Source) -> Patches:
    if not re.match(r"WEBVTT(\s|$)", source.text):
        raise source.defect(1, "a WebVTT file must start with WEBVTT.")
    patches = Patches(source.text, lambda text: html.escape(text, quote=False), _no_blank_lines)
    return _read(source, patches, html.unescape, first_block=1)


def _no_blank_lines(cue: str) -> str:
    return "\n".join(line.strip() for line in cue.split("\n") if line.strip())


def _read(
    source: Source, patches: Patches, unescape: Callable[[str], str], first_block: int
) -> Patches:
    is_vtt = bool(first_block)
    for index, block in enumerate(re.finditer(r"(?:^[^\S\n]*\S.*\n?)+", source.text, re.M)):
        lines = list(re.finditer(r".+", block[0]))
        timings = [number for number, line in enumerate(lines) if "-->" in line[0]]
        if is_vtt and (re.match(r"(NOTE|STYLE|REGION)\b", block[0]) or not (index or timings)):
            continue
        for number in timings or [min(1, len(lines) - 1)]:
            if not _TIMING.fullmatch(lines[number][0]) or (number == timings[0] > 1 and index):
                line = source.text.count("\n", 0, block.start()) + number + 1
                raise source.defect(
                    line, "expected a cue's timing, such as 00:00:01,000 --> 00:00:02,500."
                )
        for first, following in zip(timings, [*timings[1:], None], strict=True):
            cue = lines[first + 1 : following]
            if following and cue and cue[-1][0].strip().isdigit():
                cue.pop()  # the next cue's number, with no blank line before it
            for start, end in _utterances(cue):
                patches.add(
                    block.start() + start,
                    block.start() + end,
                    _inline(block[0][start:end], unescape),
                )
    return patches


def _utterances(lines: list[re.Match[str]]) -> Iterator[tuple[int, int]]:
    """A sentence that is wrapped over lines is translated whole. Dialogue dashes stay outside."""
    start = None
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if start is None:
            dash = _DASH.match(line[0])
            start = line.start() + (dash.end() if dash else 0)
        # A bilingual cue changes script from one line to the next.
        if (
            following is None
            or _ENDS_A_THOUGHT.search(line[0])
            or _DASH.match(following[0])
            or _has_han(line[0]) != _has_han(following[0])
        ):
            yield start, line.end()
            start = None


def _has_han(text: str) -> bool:
    return bool(re.search("[\u3400-\u9fff]", text))


def _inline(text: str, unescape: Callable[[str], str]) -> Inline[str]:
    inline = Inline[str]()
    for index, part in enumerate(_MARKUP.split(text)):
        if index % 2 == 0:
            inline.add_text(unescape(part).replace("\n", " "))
        else:
            inline.add_markup(
                "point" if part == "\n" else "close" if part[1] == "/" else "open", part
            )
    return inline
