"""Put the model's answer back into typed runs, with each protected span exactly once."""

import re
from collections.abc import Iterator, Sequence, Set

from zhuyi.tokenizing.chinese import to_traditional
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.aligning.tags import place_marks
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.protecting.spelling import UNKNOWN
from zhuyi.translation.runs import Run, Runs, merged, text_run
from zhuyi.translation.segmenting.segments import CAPITALS, Segment

Edit = tuple[int, int, Runs]  # replace text[start:end]

_MODELS = object()  # the key of text that the model wrote


def occurrences(name: str, text: str) -> list[tuple[int, int]]:
    no_decimals = r"(?![.,]\d)" if name.isdigit() else ""
    pattern = rf"(?<![A-Za-z0-9]){name}(?![A-Za-z0-9]){no_decimals}"
    return [match.span() for match in re.finditer(pattern, text)]


def has_stand_ins(segment: Segment, text: str) -> bool:
    return all(len(occurrences(name, text)) == 1 for name in segment.stand_ins)


def restore(
    segment: Segment, text: str, attention: Attention | None, spans: Set[str], traditional: bool
) -> list[Run]:
    """`attention` is needed if the segment has marks. `spans` are all those of its line."""
    edits: list[Edit] = []
    anchors = []
    for name, protected in segment.stand_ins.items():
        place = occurrences(name, text)[0]
        edits.append((*place, protected))
        anchors += [(*source, *place) for source in occurrences(name, segment.text)[:1]]

    def is_free(start: int, end: int) -> bool:
        return not any(start < last and first < end for first, last, _ in edits)

    for term in sorted(segment.terms, key=lambda term: -len(term.target)):
        if found := [place for place in whole_words(term.target, text) if is_free(*place)]:
            edits.append((*found[0], [Run("term", term.target)]))
            anchors.append((term.start, term.end, *found[0]))
    for span in spans:  # a copy that the model made up would be a second one
        if len(span) > 1 and span in text and span not in segment.text:
            copies = (match.span() for match in re.finditer(re.escape(span), text))
            edits += [(*place, ()) for place in copies if is_free(*place)]
    if attention is not None:
        whole = [(start, end) for start, end, _ in edits]
        edits += _spaced(text, place_marks(segment, text, attention, whole, anchors))

    runs, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        runs += [Run("text", text[done:start], _MODELS), *replacement]
        done = max(done, end)
    runs.append(Run("text", text[done:], _MODELS))
    return merged(_finished(runs, segment.in_capitals, traditional))


def _spaced(text: str, placed: Sequence[tuple[int, bool, Runs]]) -> Iterator[Edit]:
    """A loose run stands between words, with spaces where the script has them."""
    last_place, last = -1, ""
    for place, is_loose, runs in placed:
        before = last if place == last_place else text[max(place - 1, 0) : place]
        if is_loose:
            shown = "".join(run.text for run in runs) or "X"
            after = text[place : place + 1]
            left = " " if needs_space(before, shown) else ""
            right = " " if after.isalnum() and needs_space(shown, after) else ""
            runs, before = [text_run(left), *runs, text_run(right)], right or shown
        last_place, last = place, before
        yield place, place, runs


def _finished(runs: Runs, in_capitals: bool, traditional: bool) -> Iterator[Run]:
    depth = int(in_capitals)
    for run in runs:
        if run.key == CAPITALS:
            depth += 1 if run.kind == "open" else -1
        elif run.key is _MODELS:
            text = run.text.replace(UNKNOWN, "")
            text = to_traditional(text) if traditional else text
            yield text_run(text.upper() if depth else text)
        else:
            yield text_run(run.text) if run.kind == "term" else run
