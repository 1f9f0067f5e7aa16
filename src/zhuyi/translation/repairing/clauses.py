"""Translate a sentence clause by clause, so that no clause is lost or takes another's number."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from zhuyi.tokenizing.spacing import needs_space
from zhuyi.translation.aligning.alignment import Span
from zhuyi.translation.aligning.restoring import occurrences
from zhuyi.translation.checking.lengths import length
from zhuyi.translation.protecting.capitals import in_mid_sentence
from zhuyi.translation.repairing.drafts import Attempt, Draft, Drafts
from zhuyi.translation.repairing.requiring import require_phrases
from zhuyi.translation.repairing.searching import Searcher
from zhuyi.translation.repairing.substituting import substitute
from zhuyi.translation.runs import text_run
from zhuyi.translation.segmenting.segments import Segment

_OUTSIDE_BRACKETS = r"(?![^(（“《「]{0,200}[)）”》」])\s*"
# A Chinese clause can mostly stand alone, as an English one before a comma can't.
_CLAUSE_END = rf"(?:; |；|(?<!\d)，|，(?!\d{{3}}(?!\d))){_OUTSIDE_BRACKETS}"
_CLAUSE_BREAK = re.compile(_CLAUSE_END)
_ITEM_BREAK = re.compile(rf"{_CLAUSE_END}|(?:, |、){_OUTSIDE_BRACKETS}")
_FIGURE = re.compile(r"\d+(?:[.,:]\d+)*|[一二三四五六七八九十]+(?:月|季度)")
_SHORTEST = 10  # letters
_LIST_ITEMS = 3


def clauses_of(segment: Segment) -> list[Span]:
    """Each with the mark that ends it. In a list of figures, any comma ends one."""
    items = _cut(segment, _ITEM_BREAK)
    is_list = sum(bool(_FIGURE.search(segment.text, *item)) for item in items) >= _LIST_ITEMS
    return items if is_list else _cut(segment, _CLAUSE_BREAK)


def is_divisible(sentence: Drafts) -> bool:
    return len(clauses_of(sentence.attempt.segment)) > 1


def is_a_list(segment: Segment) -> bool:
    """Whether several items each pair two figures, as a month and its sales."""
    if len(_FIGURE.findall(segment.text)) < 2 * _LIST_ITEMS:
        return False
    figures = (_FIGURE.findall(segment.text, *item) for item in _cut(segment, _ITEM_BREAK))
    return sum(len(each) > 1 for each in figures) >= _LIST_ITEMS


def _cut(segment: Segment, breaks: re.Pattern[str]) -> list[Span]:
    text, starts = segment.text, [0]
    for place in (found.end() for found in breaks.finditer(text)):
        is_in_a_term = any(term.start < place < term.end for term in segment.terms)
        sides = text[starts[-1] : place], text[place : place + _SHORTEST]
        if not is_in_a_term and min(map(length, sides)) >= _SHORTEST:
            starts.append(place)
    return [*pairwise([*starts, len(text)])]


def add_by_clauses(searcher: Searcher, sentences: Sequence[Drafts]) -> None:
    found = by_clauses(searcher, [sentence.attempt for sentence in sentences])
    for sentence, drafts in zip(sentences, found, strict=True):
        sentence.add(drafts)


def by_clauses(searcher: Searcher, attempts: Sequence[Attempt]) -> list[list[Draft]]:
    """A joined draft's log-probability is the sum of its clauses'."""
    places = [clauses_of(attempt.segment) for attempt in attempts]
    each = zip(attempts, places, strict=True)
    parts = searcher.start([_part(attempt, *place) for attempt, own in each for place in own])
    for part in parts:
        part.prefer_runners_up()
    substitute(searcher, parts)
    require_phrases(searcher, parts)
    waiting = iter(parts)
    return [
        _joined(searcher, attempt, own, [*islice(waiting, len(own))])
        for attempt, own in zip(attempts, places, strict=True)
    ]


def _part(whole: Attempt, start: int, end: int) -> Attempt:
    segment, presenter, request = whole.segment, whole.presenter, whole.request
    text = segment.text[start:end].rstrip()
    if end < len(segment.text):  # a model is used to whole sentences
        text = text[:-1] + ("." if text[-1].isascii() else "。")
    source = presenter.model.encode(text, presenter.direction)
    stand_ins = {name: runs for name, runs in segment.stand_ins.items() if occurrences(name, text)}
    terms = [
        term._replace(start=term.start - start, end=term.end - start)
        for term in segment.terms
        if start <= term.start < end
    ]
    part = Attempt(presenter, Segment([text_run(text)], text, source, stand_ins, terms), request)
    prefix = request.prefix[: request.unscored] if start else request.prefix
    return part.asking(source=source, prefix=prefix, min_length=0)


def _joined(
    searcher: Searcher, whole: Attempt, places: Sequence[Span], parts: Sequence[Drafts]
) -> list[Draft]:
    joined, source = list[Draft](), whole.segment.text
    for rank in range(max(len(part.shown) for part in parts)):
        drafts = [part.shown[min(rank, len(part.shown) - 1)] for part in parts]
        text = drafts[0].text
        for (start, _), draft in zip(places[1:], drafts[1:], strict=True):
            is_semicolon = source[:start].rstrip()[-1] in ";；"
            is_spaced = needs_space(text, "a") and needs_space("a", draft.text)
            mark = ("; " if is_semicolon else ", ") if is_spaced else "；" if is_semicolon else "，"
            is_kept = draft.segment.stand_ins or draft.segment.terms
            following = draft.text if is_kept else in_mid_sentence(draft.text, searcher.tokenizer)
            text = re.sub(r'[.。,，]([”"]?)$', r"\1", text) + mark + following
        if not any(draft.has_unknown or draft.is_capped for draft in drafts):
            log_prob = sum(draft.hypothesis.log_prob for draft in drafts)
            joined += filter(None, [searcher.written(whole, text, log_prob)])
    return joined
