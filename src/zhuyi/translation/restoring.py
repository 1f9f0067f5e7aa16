"""Put a segment's protected spans back into its translation, each exactly once."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.alignment import Attention
from zhuyi.translation.segments import Segment
from zhuyi.translation.spans import Span

Edit = tuple[int, int, str]  # replace text[start:end]

_CJK = "\u2e80-\u9fff\uf900-\ufaff"
_UNIT = re.compile(rf"[{_CJK}]|[^\W{_CJK}]+(?:['’][^\W{_CJK}]+)*|\S")  # markup never splits one


def _occurrences(name: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"(?<![A-Za-z0-9]){name}(?![A-Za-z0-9])", text))


def has_stand_ins(segment: Segment, text: str) -> bool:
    return all(len(_occurrences(name, text)) == 1 for name in segment.stand_ins)


def restore(
    segment: Segment, text: str, attention: Attention | None, spans: Collection[str]
) -> str:
    """`attention` is needed if the segment has markup. `spans` are all those of its line."""
    targets = dict.fromkeys(term.target for term in segment.terms)
    terms = [(start, start + len(t)) for t in targets if (start := text.find(t)) >= 0]
    missing = [target for target in targets if target not in text]  # only if the cap left no room
    edits: list[Edit] = [
        (*_occurrences(name, text)[0].span(), original)
        for name, original in segment.stand_ins.items()
    ]
    for span in spans:  # a copy that the model made up would be a second one
        copies = [m.span() for m in re.finditer(re.escape(span), text)] if span in text else []
        edits += [
            (a, b, "") for a, b in copies if not any(a < y and x < b for x, y, *_ in edits + terms)
        ]
    if attention is not None:
        whole = [*terms, *(edit[:2] for edit in edits)]
        edits += _place_markup(segment, text, attention, whole)

    parts, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[done:start], replacement]
        done = max(done, end)
    return " ".join(["".join(parts) + text[done:], *missing]).strip(" ")


def _place_markup(
    segment: Segment, text: str, attention: Attention, whole: Sequence[tuple[int, int]]
) -> list[Edit]:
    """Markup keeps its order, so what was well nested stays so."""
    units: list[tuple[int, int]] = []
    for start, end in (match.span() for match in _UNIT.finditer(text)):
        joined = units and any(first < start < last for first, last in whole)
        units.append((units.pop()[0] if joined else start, end))
    gaps = _gaps(segment.markup, units, attention)
    edits: list[Edit] = []
    earliest = 0
    for (_, span), gap in zip(segment.markup, gaps, strict=True):
        word_end = units[gap - 1][1] if gap else 0
        word_start = units[gap][0] if gap < len(units) else len(text)
        place = earliest = max(earliest, word_start if span.kind == "open" else word_end)
        piece = span.text
        if span.kind == "loose":
            follows_another = bool(edits) and edits[-1][0] == place and edits[-1][2][-1] != " "
            before = "a" if follows_another else text[max(place - 1, 0) : place]
            after = text[place : place + 1]
            piece = " " * needs_space(before, piece) + piece
            piece += " " * (after.isalnum() and needs_space(piece, after))
        edits.append((place, place, piece))
    return edits


def _gaps(
    markup: Sequence[tuple[int, Span]], units: Sequence[tuple[int, int]], attention: Attention
) -> list[int]:
    """For each piece of markup, how many of the target's units go before it."""
    gaps: list[int] = []
    while len(gaps) < len(markup):
        (place, span), following = markup[len(gaps)], markup[len(gaps) + 1 : len(gaps) + 2]
        if (
            span.kind == "open"
            and following
            and following[0][1].kind == "close"
            and following[0][0] > place
            and units
        ):
            # A pair goes round the run of units that attends most to what it held.
            shares = np.array(attention.share((place, following[0][0]), units))
            totals = np.concatenate([[0], (shares - 0.6 * shares.max()).cumsum()])
            end = int((totals - np.minimum.accumulate(totals)).argmax())
            gaps += [int(totals[: end + 1].argmin()), end]
        else:  # the gap that the least attention crosses
            shares = np.array(attention.share((0, place), units))
            gaps.append(int(np.concatenate([[0], (shares - 0.5).cumsum()]).argmax()))
    return gaps
