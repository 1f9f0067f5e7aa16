"""Put the source's number or unit in the place of a wrong one. The rest of the draft stays."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from zhuyi.translation.checking.numbers import spell_for
from zhuyi.translation.checking.quantities import Quantity, spelt
from zhuyi.translation.checking.units import kinds
from zhuyi.translation.repairing.drafts import Draft, Drafts
from zhuyi.translation.repairing.searching import Searcher

_ALIKE = 0.6
_MOST_MISMATCHES = 16


def substitute(searcher: Searcher, sentences: Sequence[Drafts]) -> None:
    edits = [
        (sentence, (draft.attempt, text))
        for sentence in sentences
        if sentence.is_repaired
        for draft in sentence.shown
        if 0 < len(draft.mismatches) <= _MOST_MISMATCHES and not draft.has_unknown
        if (text := _mended(draft)) != draft.text
    ]
    for (sentence, _), draft in zip(edits, searcher.scored([e for _, e in edits]), strict=True):
        sentence.add(filter(None, [draft]))


def _mended(draft: Draft) -> str:
    text, done, language = "", 0, draft.presenter.direction.target
    for found, wanted in sorted(_pairs(draft), key=lambda pair: pair[0].start):
        start, end = found.start, found.end
        shared = kinds(found.unit) & kinds(wanted.unit) - {"other"}
        if found.unit & wanted.unit and not wanted.number.fraction:
            start, end = found.number.start, found.number.end
            right = spell_for(wanted.number, language)
        else:
            right = spelt(wanted, draft.segment.text, language, min(shared, default=None))
        if start >= done and right != draft.text[start:end]:
            text, done = text + draft.text[done:start] + right, end
    return text + draft.text[done:]


def _pairs(draft: Draft) -> Iterator[tuple[Quantity, Quantity]]:
    """Each wrong quantity, with the source's that it stands for."""
    lost = [each.wanted for each in draft.mismatches if each.kind == "lost" and each.wanted]
    for _, wanted, found in draft.mismatches:
        if wanted and found:
            yield found, wanted
        elif found and lost:
            likeness = [_likeness(found, each) for each in lost]
            if max(likeness) >= _ALIKE:
                yield found, lost.pop(likeness.index(max(likeness)))


def _likeness(found: Quantity, wanted: Quantity) -> float:
    """A model mostly gets the scale wrong, or one digit."""
    ours, theirs = (
        re.sub(r"\D", "", f"{min(each.number.values, default=0):f}").strip("0")[:20]
        for each in (found, wanted)
    )
    return SequenceMatcher(None, ours, theirs).ratio() + 0.3 * bool(found.unit & wanted.unit)
