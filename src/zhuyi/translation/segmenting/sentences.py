"""Where sentences and hard-wrapped paragraphs end, and where too long a sentence is cut."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import sentencex

from zhuyi.languages import base_code
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.runs import Runs, cut, outline
from zhuyi.translation.segmenting.markers import list_marker

_MAY_END = re.compile(r"[.!?。！？؟।…].")
_REPEATS = re.compile(r"(?<=[\W_]{8})[\W_](?=[\W_])")
# These stand before what they qualify, so they hardly ever end a sentence.
_ABBREVIATION = re.compile(
    r"(?<![\w.])(?:(?i:incl|excl|dept|approx|appr|vols?|figs?|eqs?|chap|sect|para|ref|tel|attn|avg|esp"
    r"|est|govt|intl|misc|natl|resp|univ|assoc|asst|mgr|acct|qty|cf|viz|vs|pp|e\.g|i\.e|bzw|ggf|inkl"
    r"|zzgl|vgl|evtl|abb|abs|nr|z\.\s?b)\.|(?:Mt|Ft|Ste|Rev|Hon|Sgt|Lt|Col|Gen|Capt|Gov|Sen|Rep|Pres"
    r"|Supt|Insp|Fr)\.|Yahoo!|Jeopardy!)\s*$"
)
_BEFORE_A_NUMBER = re.compile(
    r"(?<!\w)(?i:nos?|art|ch|sec|ver|ed|pt|pg|p|min|max|ca|apt|ext|jan|feb|mar|apr|aug|sept?|oct|nov|dec)\.\s*$"
)
_BREAKS = (  # in order of preference; each match ends where a part may start
    re.compile(r"[.!?][\"'”’)]{0,3}\s+|[。！？]+[”’」』）]*\s*"),
    re.compile(r"[,;:–—]\s+|[，；：、]\s*"),
    re.compile(r"\s+"),
)
_LINE_BREAK = re.compile(r"(?<![ \t\r\f])[ \t\r\f]*\n[ \t\r\f\n]*")  # with the blanks round it


def split_sentences(text: str, language: str | None) -> list[str]:
    """Sentences that join to give `text`."""
    if not _MAY_END.search(text):
        return [text]
    # The splitter is slow on long rows of dots, and may drop whitespace. So it gets a copy of the
    # same length, in which its sentences are found again.
    plain, starts, done = _REPEATS.sub("_", text), list[int](), 0
    for sentence in sentencex.segment(base_code(language or "en"), plain):
        if sentence.strip() and (start := plain.find(sentence.strip(), done)) >= 0:
            before = text[max(start - 16, 0) : start]
            goes_on = _ABBREVIATION.search(before) or (
                text[start].isdigit() and _BEFORE_A_NUMBER.search(before)
            )
            if not goes_on or not starts:
                starts.append(start)
            done = start + len(sentence.strip())
    return [text[a:b] for a, b in pairwise([0, *starts[1:], len(text)])]


def cut_to_fit(runs: Runs, fits: Callable[[Runs], bool]) -> list[Runs]:
    """Parts that each fit, and that join to give `runs`."""
    text = outline(runs)
    if len(text) <= 1 or fits(runs):
        return [runs]
    middle, margin = len(text) // 2, len(text) // 20
    place = middle
    for pattern in _BREAKS:
        ends = [m.end() for m in pattern.finditer(text) if margin < m.end() < len(text) - margin]
        if ends:
            place = min(ends, key=lambda end: abs(end - middle))
            break
    first, second = cut(runs, [place])
    return cut_to_fit(first, fits) + cut_to_fit(second, fits)


def unwrap(text: str) -> str:
    """Each line break becomes a space, or nothing in a script that has no spaces."""
    lines = _LINE_BREAK.split(text)
    parts = [lines[0]]
    for before, line in pairwise(lines):
        spaced = not before or not line or needs_space(before, "a") or needs_space("a", line)
        parts.append(f" {line}" if spaced else line)
    return "".join(parts)


def paragraphs(lines: Iterable[str], limit: int) -> Iterator[str]:
    """Hard-wrapped lines, joined. A blank line, a heading or a list marker ends a paragraph."""
    waiting: list[str] = []
    size = 0
    for line in lines:
        is_apart = not any(map(str.isalnum, line)) or line.startswith("#") or "\t" in line.strip()
        if waiting and (is_apart or list_marker(line) or size + len(line) > limit):
            yield unwrap("\n".join(waiting))
            waiting, size = [], 0
        if is_apart:
            yield line
        else:
            waiting.append(line)
            size += len(line) + 1
    if waiting:
        yield unwrap("\n".join(waiting))
