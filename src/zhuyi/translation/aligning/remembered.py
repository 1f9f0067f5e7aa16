"""Translate a passage from a memory of plain text, and put the passage's markup back into it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

import numpy as np

from zhuyi.translation.aligning.alignment import Attention, Span
from zhuyi.translation.aligning.tags import UNIT, place_marks
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.protecting.plurals import category_of
from zhuyi.translation.remembering.carrying import changed_numbers
from zhuyi.translation.remembering.memory import Match, Memory, look_up, spaced
from zhuyi.translation.runs import Run, Runs, merged, tag_pairs, text_run
from zhuyi.translation.scheduling.runner import Runner
from zhuyi.translation.segmenting.segments import Mark, Presenter, Segment
from zhuyi.translation.segmenting.sentences import split_sentences

_MAX_ALIGNED_CHARACTERS = 20_000  # placing tags takes the square of a passage's words
_MAX_REPLACED_WORDS = 5  # a longer stretch says little about any one word that replaces it


def remembered(
    runs: Runs, memory: Memory, presenter: Presenter, runner: Runner
) -> tuple[Runs, list[Concern]] | None:
    if not runs or not (found := look_up(runs, memory)):
        return None
    match, parts = found
    source, target = "".join(parts), match.target
    concerns = list(_about_numbers(match, source, presenter.target_lang))
    if all(run.kind == "text" for run in runs):
        return [text_run(target)], concerns
    if spaced(source) == spaced(target) and not any(run.kind == "term" for run in runs):
        return runs, concerns
    places = list(accumulate(map(len, parts), initial=0))
    words = _words_in(target, runs, parts)
    edits = [(*span, [run]) for span, run in words.values()]
    concerns += [
        Concern("span", f"The memory's translation lacks {part or 'a code'}.", part)
        for index, (run, part) in enumerate(zip(runs, parts, strict=True))
        if run.kind in ("word", "count") and index not in words
    ]
    # What the target can't spell out as text is placed by the model's attention.
    unplaced = [
        index
        for index, run in enumerate(runs)
        if run.kind != "text" and index not in words and not (run.text and parts[index])
    ]
    if unplaced:
        if len(source) + len(target) > _MAX_ALIGNED_CHARACTERS:
            return None
        segment = Segment(runs, source, [], marks=list(_marks(runs, unplaced, places)))
        anchors = [(places[i], places[i + 1], *span) for i, (span, _) in words.items()]
        whole = [span for span, _ in words.values()]
        attention = _attention(source, target, presenter, runner)
        if draft := memory.drafts.get(match.source, "")[:_MAX_ALIGNED_CHARACTERS]:
            _follow_draft(attention, target, _attention(source, draft, presenter, runner), draft)
        for place, _, placed in place_marks(segment, target, attention, whole, anchors):
            edits.append((place, place, list(placed)))
    result, done = list[Run](), 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        result += [text_run(target[done:start]), *replacement]
        done = max(done, end)
    return merged([*result, text_run(target[done:])]), concerns


def _about_numbers(match: Match, source: str, language: str | None) -> Iterator[Concern]:
    for old, new in changed_numbers(match.source, source):
        is_before_a_word = re.search(rf"{new} [^\W\d]", match.target)
        if is_before_a_word and category_of(old, language) != category_of(new, language):
            message = f"The memory's translation is for {old}, and {new} may need another plural."
            yield Concern("number", message, str(new))


def _words_in(target: str, runs: Runs, parts: Sequence[str]) -> dict[int, tuple[Span, Run]]:
    """Where the target has each placeholder or code, by its index, and the run to write there."""
    found: dict[int, tuple[Span, Run]] = {}
    is_taken = bytearray(len(target))
    indices = [i for i, run in enumerate(runs) if run.kind in ("word", "count") and parts[i]]
    for index in sorted(indices, key=lambda i: -len(parts[i])):
        run, part = runs[index], parts[index]
        spans = whole_words(part, target) + whole_words(part.strip("`") or part, target)
        if part.startswith("%") and run.text:  # a translator may have numbered it
            numbered = re.finditer(rf"%(\d+\$)?{re.escape(part[1:])}", target)
            spans = [each.span() for each in numbered]
        if span := next((s for s in spans if not any(is_taken[slice(*s)])), None):
            is_taken[slice(*span)] = b"\x01" * (span[1] - span[0])
            found[index] = span, run._replace(text=target[slice(*span)]) if run.text else run
    return found


def _marks(runs: Runs, unplaced: Sequence[int], places: Sequence[int]) -> Iterator[Mark]:
    pairs = {a: b for a, b in tag_pairs(runs).items() if {a, b} <= set(unplaced)}
    paired = {*pairs, *pairs.values()}
    for index in unplaced:
        run = runs[index]
        if run.kind == "open" or run.kind == "close":
            yield Mark(places[index], run.kind if index in paired else "unpaired", [run])
        else:
            yield Mark(places[index], "point", [run])


def _follow_draft(attention: Attention, target: str, of_draft: Attention, draft: str) -> None:
    """The model doesn't know a reviewer's words, but it knows those that they have replaced."""
    old, new, rows = UNIT.findall(draft), UNIT.findall(target), of_draft.weights
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    removed = {old[i]: i for kind, a, b, _, _ in changes if kind != "equal" for i in range(a, b)}
    for kind, a, b, c, d in changes:
        for j in range(c, d):
            if kind == "equal" or new[j] in removed:  # it has stayed, or been moved
                attention.weights[j] = rows[a + j - c if kind == "equal" else removed[new[j]]]
            elif 0 < b - a <= _MAX_REPLACED_WORDS:
                attention.weights[j] += 4 * rows[a:b].mean(0)


def _attention(source: str, target: str, presenter: Presenter, runner: Runner) -> Attention:
    """Between whole words, from forcing the target sentence by sentence.

    Where the model can't take a sentence, words go by their places in it.
    """
    model, plain = presenter.model, replace(presenter, splits=False)
    sources, targets = ([unit.span() for unit in UNIT.finditer(text)] for text in (source, target))
    along = [np.linspace(0, 1, len(units)) for units in (targets, sources)]
    weights = 1e-3 * np.exp(-50 * np.subtract.outer(*along) ** 2)  # (target words, source words)
    sides = split_sentences(source, presenter.direction.source), split_sentences(target, None)
    pairs = zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) else [(source, target)]
    column = row = 0
    for ours, theirs in pairs:
        ours, theirs = ours.strip(), theirs.strip()
        ids = model.encode(ours, plain.direction), model.encode_target(theirs, plain.direction)
        words, written = ([unit.span() for unit in UNIT.finditer(text)] for text in (ours, theirs))
        block = weights[row : row + len(written), column : column + len(words)]
        fits = max(map(len, ids)) <= model.config.max_length
        if fits and block.size and block.shape == (len(written), len(words)):
            attention = Attention.of(runner.force([ids], True)[0], plain, ours, ids[1][:-1])
            block += np.transpose([attention.share(word, written) for word in words])
        column, row = column + len(words), row + len(written)
    starts = [start for start, _ in sources]
    return Attention(weights, lambda place: bisect_left(starts, place), [e for _, e in targets])
