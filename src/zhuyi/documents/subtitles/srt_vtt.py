"""SRT and WebVTT. Only the text of cues changes."""

import html
import re

from zhuyi.documents.base import Patches, Source
from zhuyi.documents.subtitles.cues import Cue, Dialect, add_cues, seconds

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(\s.*)?")
_MARKUP = re.compile(r"(<rt\b[^<>\n]*>[^<>\n]*(?:</rt>)?|</?[A-Za-z0-9][^<>\n]*>|\{\\[^{}\n]*\})")
# SRT has no escapes, so an arrow can only be broken up.
_SRT = Dialect(_MARKUP, "\n", str, lambda text: text.replace("-->", "->"))
_VTT = Dialect(_MARKUP, "\n", html.unescape, lambda text: html.escape(text, quote=False))


def read_srt(source: Source) -> Patches:
    return add_cues(Patches(source), _cues(source, is_vtt=False), _SRT)


def read_vtt(source: Source) -> Patches:
    if not re.match(r"WEBVTT(\s|$)", source.text):
        raise source.defect(1, "a WebVTT file must start with WEBVTT.")
    patches = add_cues(Patches(source), _cues(source, is_vtt=True), _VTT)
    if declared := re.search(r"^Language: *([\w-]+)", source.text.partition("\n\n")[0], re.M):
        patches.edit(*declared.span(1), lambda rendering: rendering.language)
    return patches


def _cues(source: Source, is_vtt: bool) -> list[Cue]:
    """In WebVTT an empty line ends a cue. In SRT only the next cue does."""
    lines, cue = list(re.finditer(r"^[^\r\n]*", source.text, re.M)), None
    cues = []
    is_other = is_vtt  # the header, a note or a style
    for number, line in enumerate(lines):
        text = line[0]
        following = lines[number + 1][0] if number + 1 < len(lines) else ""
        starts_a_block = number == 0 or not lines[number - 1][0].strip()
        looks_timed = re.match(rf"\s*{_TIME}\s*-+>", text)
        may_name_a_cue = (is_vtt and not cue) or text.strip().isdigit()
        if is_vtt and not text:
            cue, is_other = None, False
        elif timing := _TIMING.fullmatch(text):
            cue, is_other = Cue(seconds(timing[1]), seconds(timing[2]), []), False
            cues.append(cue)
        elif is_other or not text.strip():
            continue
        elif may_name_a_cue and "-->" in following and not looks_timed:
            continue  # the next cue's number or name
        elif is_vtt and not cue and re.match(r"(NOTE|STYLE|REGION)(\s|$)", text):
            is_other = True
        elif looks_timed or not cue:
            if not (text.strip().isdigit() and starts_a_block and following.strip()):
                raise source.defect(
                    number + 1, "expected a cue's timing, such as 00:00:01,000 --> 00:00:02,500."
                )
        else:
            cue.lines.append(line.span())
    return cues
