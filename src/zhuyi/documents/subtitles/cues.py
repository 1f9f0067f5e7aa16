"""What subtitle formats share: a sentence is translated whole, then dealt back to its lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from zhuyi.documents.base import Inline, Patches, Rendering, Span
from zhuyi.tokenizing.spacing import UNSPACED
from zhuyi.translation.runs import Runs, as_text, text_run
from zhuyi.translation.segmenting.sentences import unwrap

_LONGEST_PAUSE = 1.5  # seconds, within a sentence
_LONGEST_PAUSE_AT_DOTS = 5.0  # where they end one cue and start the next
_MOST_LINES = 12  # of one sentence
_ENDS_A_THOUGHT = re.compile(r"[.!?…。！？)）\]♪\"”]$")
_DOTS = r"(?:\.{2,4}|…{1,2}|\. \. \.)"
_TRAILS_OFF, _RESUMES = re.compile(rf" ?{_DOTS}\Z"), re.compile(rf"{_DOTS} ?")
_SPEAKER = re.compile(r"(?:[-–—]|>>)\s*|[A-Z][A-Z .'-]{1,30}\d?:\s+|[♪♫\[(（]\s*")
_SECOND_SPEAKER = re.compile(r"(?<=[.!?…。！？])\s*(?=[-–—]\s?\w)")
_BREAK = re.compile(rf" +|(?<=[{UNSPACED}])(?=[\u3040-\u9fff])")


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    lines: list[Span]
    voice: str = ""


class Dialect(NamedTuple):
    markup: re.Pattern[str]
    line_break: str
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


class _Line(NamedTuple):
    """One speaker's words on one line, without the dash, name or markup around them."""

    span: Span
    text: str
    cue: Cue
    is_a_new_turn: bool
    ends_a_thought: bool
    has_markup: bool


def seconds(time: str) -> float:
    return sum(
        float(part) * 60**n for n, part in enumerate(time.replace(",", ".").split(":")[::-1])
    )


def add_cues(patches: Patches, cues: Iterable[Cue], dialect: Dialect) -> Patches:
    sentence: list[_Line] = []
    for cue in cues:
        for span in cue.lines:
            for line in _turns(patches.source.text, span, cue, dialect):
                if sentence and not (_goes_on(sentence, line) and len(sentence) < _MOST_LINES):
                    _add_sentence(patches, sentence, dialect)
                    sentence = []
                elif sentence:
                    sentence[-1], line = _without_dots(sentence[-1], line)
                sentence.append(line)
    _add_sentence(patches, sentence, dialect)
    return patches


def _turns(text: str, span: Span, cue: Cue, dialect: Dialect) -> Iterator[_Line]:
    plain = dialect.markup.sub(lambda found: " " * len(found[0]), text[slice(*span)])
    is_dialogue = plain.lstrip()[:1] in "-–—"
    cuts = [found.end() for found in _SECOND_SPEAKER.finditer(plain)] if is_dialogue else []
    for first, last in zip([0, *cuts], [*cuts, len(plain)], strict=True):
        start = last - len(plain[first:last].lstrip())
        is_a_new_turn = "<v" in text[span[0] + first : span[0] + start]
        while (speaker := _SPEAKER.match(plain, start, last)) and _is_outside(speaker):
            start, is_a_new_turn = speaker.end(), True
        whole = plain[start:last].rstrip()
        is_bracketed = plain[:start].rstrip().endswith(("[", "(", "（"))
        words = whole.rstrip("♪♫ ])）" if is_bracketed else "♪♫ ")
        if words.strip():
            found = span[0] + start, span[0] + start + len(words)
            written = text[slice(*found)]
            ends = bool(_ENDS_A_THOUGHT.search(whole))
            yield _Line(found, written, cue, is_a_new_turn, ends, written != words)


def _is_outside(opening: re.Match[str]) -> bool:
    """A bracket stands outside the words only if it holds the whole line."""
    line = opening.string[opening.start() : opening.endpos]
    return line[0] not in "[(（" or bool(re.fullmatch(r".[^\[\]()（）]*[\])）]\s*", line))


def _goes_on(sentence: Sequence[_Line], line: _Line) -> bool:
    last = sentence[-1]
    has_han = [bool(re.search("[\u3400-\u9fff]", each.text)) for each in (last, line)]
    if line.is_a_new_turn or has_han[0] != has_han[1]:  # a bilingual cue
        return False
    trails_off, resumes = _TRAILS_OFF.search(last.text), _RESUMES.match(line.text)
    is_dotted = bool(trails_off and (resumes or line.text[0].islower()))
    if last.ends_a_thought and not is_dotted:
        return False
    is_marked = line.has_markup or any(each.has_markup for each in sentence)
    if line.cue is last.cue:
        return not is_marked or sentence[0].cue is line.cue
    pause = line.cue.start - last.cue.end + 0.05
    longest = _LONGEST_PAUSE_AT_DOTS if trails_off and resumes else _LONGEST_PAUSE
    if is_marked or line.cue.voice != last.cue.voice or not 0 <= pause <= longest:
        return False
    if is_dotted or resumes:
        return True
    if line.text[0].islower() or line.text[:2] in ("I ", "I'") or last.text[-1] in ",，、":
        return True
    # Where the second cue ends a sentence, a first that doesn't is likely to be its start.
    words = last.text.split()
    return len(words) > 2 and words[-1].islower() and bool(_ENDS_A_THOUGHT.search(line.text))


def _without_dots(first: _Line, second: _Line) -> tuple[_Line, _Line]:
    """The dots that carry a sentence from one line to the next stay, and are no part of it."""
    if (dots := _TRAILS_OFF.search(first.text)) and dots.start():
        span = first.span[0], first.span[0] + dots.start()
        first = first._replace(span=span, text=first.text[: dots.start()])
    if (dots := _RESUMES.match(second.text)) and dots.end() < len(second.text):
        span = second.span[0] + dots.end(), second.span[1]
        second = second._replace(span=span, text=second.text[dots.end() :])
    return first, second


def _add_sentence(patches: Patches, lines: Sequence[_Line], dialect: Dialect) -> None:
    if any(line.has_markup for line in lines):
        _add_with_markup(patches, lines[0].span[0], lines[-1].span[1], dialect)
        return
    whole = unwrap("\n".join(dialect.unescape(line.text) for line in lines))
    if not any(map(str.isalnum, whole)):
        return
    number = patches.passage([text_run(whole)], lines[0].span[0])

    def write(index: int, rendering: Rendering) -> str | None:
        if (translation := as_text(rendering.translations[number])) == whole:
            return None
        return dialect.escape(_dealt(translation, [len(line.text) for line in lines])[index])

    for index, line in enumerate(lines):
        patches.edit(*line.span, partial(write, index), passage=number)


def _dealt(text: str, lengths: Sequence[int]) -> list[str]:
    """Parts in about these proportions. A line for which no word is left gets an ellipsis."""
    text = " ".join(text.split())
    breaks, parts, done = [found.span() for found in _BREAK.finditer(text)], [], 0
    for index, share in enumerate(accumulate(lengths[:-1])):
        left = [each for each in breaks if each[0] > done]
        if not (usable := left[: max(1, len(left) - (len(lengths) - 2 - index))]):
            break
        ideal = len(text) * share / sum(lengths)
        end, start = min(
            usable, key=lambda b: abs(b[0] - ideal) - 4 * (not text[b[0] - 1].isalnum())
        )
        parts.append(text[done:end])
        done = start
    return [*parts, text[done:], *["…"] * (len(lengths) - len(parts) - 1)]


def _add_with_markup(patches: Patches, start: int, end: int, dialect: Dialect) -> None:
    inline = Inline()
    for number, line in enumerate(patches.source.text[start:end].split(dialect.line_break)):
        if number:
            inline.add_markup("point", dialect.line_break)
        for index, part in enumerate(dialect.markup.split(line)):
            if index % 2 == 0:
                inline.add_text(dialect.unescape(part))
            elif (tag := re.match(r"<(/?)([A-Za-z]+)", part)) and tag[2] != "rt":
                inline.add_markup("close" if tag[1] else "open", part, tag[2])
            elif tag:
                inline.add_markup("point", part)
            else:  # a time or an override, which must keep its order
                inline.add_fixed(part)

    def write(runs: Runs, rendering: Rendering) -> str:
        lines = rendering.join(inline.pieces(runs), dialect.escape).split(dialect.line_break)
        return dialect.line_break.join(filter(None, map(str.strip, lines)))

    patches.add((start, end), inline, write)
