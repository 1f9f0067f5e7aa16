"""Search again with the missing terms and numbers required, each where attention puts it."""

import math
from collections.abc import Iterator, Sequence

from zhuyi.search.rules import Phrase
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.aligning.tags import UNIT
from zhuyi.translation.checking.numerals import find_numbers
from zhuyi.translation.checking.quantities import Quantity, spelt
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.protecting.inflection import WORD
from zhuyi.translation.repairing.drafts import Attempt, Draft, Drafts
from zhuyi.translation.repairing.searching import Searcher
from zhuyi.translation.segmenting.segments import Term

_MOST_NUMBERS = 3  # more than these, forced into a sentence, make nonsense of it
_LEAST_SHARE = 0.35  # of a word's attention, for it to count as a translation of some source
_UNSURE = 0.15  # of a place that is guessed from the source's word order
_SPARE_TOKENS = 6
_LEEWAY = 4  # tokens before the first missing phrase that may change, such as its article


def require_phrases(searcher: Searcher, sentences: Sequence[Drafts]) -> None:
    lacking = [s for s in sentences if any(d.lacks_terms for d in s.shown) or _lost(s)]
    attentions = searcher.attentions([sentence.best for sentence in lacking])
    found = searcher.search([*map(_constrained, lacking, attentions)])
    # Forcing a phrase can send a weak model into a loop.
    looping = [drafts for drafts in found if drafts and drafts[0].loop]
    again = searcher.search([drafts[0].attempt for drafts in looping], may_repeat=False)
    for drafts, others in zip(looping, again, strict=True):
        drafts += others
    for sentence, drafts in zip(lacking, found, strict=True):
        sentence.add(drafts)


def _lost(sentence: Drafts) -> list[Quantity]:
    found = sentence.best.mismatches if sentence.is_repaired else ()
    lost = [each.wanted for each in found if each.wanted and not each.found]
    return lost if len(lost) <= _MOST_NUMBERS else []


def _required(sentence: Drafts) -> Iterator[Term]:
    """The terms and the stand-ins. If a number is lost, also it and those that were kept."""
    draft, lost = sentence.best, _lost(sentence)
    segment, language = draft.segment, draft.presenter.direction.target
    yield from segment.terms
    for name in segment.stand_ins:
        yield from (Term(name, *place) for place in whole_words(name, segment.text)[:1])
    numbers = [Term(spelt(each, segment.text, language), each.start, each.end) for each in lost]
    for number in find_numbers(segment.text) if lost else ():
        is_kept = all(number != each.number for each in lost)
        if is_kept and number.written not in segment.stand_ins:
            kept = whole_words(number.written, draft.text)[:1]
            numbers += [Term(number.written, number.start, number.end) for _ in kept]
    for each in numbers:
        if not any(term.start < each.end and each.start < term.end for term in segment.terms):
            yield each


def _constrained(sentence: Drafts, attention: Attention) -> Attempt:
    """Each phrase is expected where the draft has it, or has its own word for it."""
    draft = sentence.best
    text, model = draft.text, draft.presenter.model
    tokenizer, request = model.tokenizer, draft.attempt.request
    units = [unit.span() for unit in UNIT.finditer(text)] or [(0, 0)]
    located, phrases, taken, unwanted = [], [], set(), set()
    added = 0  # tokens of the missing phrases
    sound = len(draft.hypothesis.ids) if len(sentence.shown) == 1 else 0  # tokens at the start
    for term in _required(sentence):
        source = term.start, term.end
        if present := [place for place in whole_words(term.target, text) if place not in taken]:
            stretch = present[0]
        elif max(attention.share(source, units)) < _LEAST_SHARE:  # the draft left it out
            ids, place = (
                tokenizer.encode_phrase(term.target, text),
                attention.tokens_before(term.start),
            )
            phrases.append(Phrase(tuple(ids), place, _UNSURE, not term.inflects))
            sound, added = 0, added + len(ids)
            continue
        else:
            stretch = attention.best_stretch(source, units)
            sound = min(sound, attention.target_tokens(*stretch)[0] - _LEEWAY)
            own, added = text[slice(*stretch)], added + len(tokenizer.encode_phrase(term.target))
            if term.target in draft.missing_terms and len(own) > 1:
                is_part = own.lower() in term.target.lower()
                unwanted |= {own} if not is_part and len(whole_words(own, text)) == 1 else set()
        taken.add(stretch)
        ids = tokenizer.encode_phrase(term.target, after=text[: stretch[0]])
        located.append((attention.target_tokens(*stretch), tuple(ids), not term.inflects))
    shift = 0
    for (first, last), phrase, is_whole in sorted(located):
        phrases.append(Phrase(phrase, first + shift, is_whole=is_whole))
        shift += len(phrase) - (last - first)
    needed = {id_ for phrase in phrases for id_ in phrase.ids}
    spellings = [tokenizer.encode_phrase(word) for word in sorted(unwanted)]
    banned = [ids[0] for ids in spellings if len(ids) == 1 and ids[0] not in needed]
    # Under a looser cap, unlikely hypotheses would run on for most of the search's time.
    expected = int(len(draft.hypothesis.ids) * math.exp(max(draft.shortfall, 0))) + _SPARE_TOKENS
    cap = min(max(expected, request.min_length + 1), request.max_length) + added
    attempt = draft.attempt.banning(*banned).asking(
        phrases=tuple(phrases),
        max_length=min(cap, model.config.max_length),
        prefix=max(request.prefix, draft.hypothesis.ids[: max(sound, 0)], key=len),
    )
    return attempt._replace(unwanted=frozenset([*unwanted, *_debris(draft)]))


def _debris(draft: Draft) -> Iterator[str]:
    """A model that is denied its own word for a term may copy the source's, or a piece of it."""
    source, terms = draft.segment.text, draft.segment.terms
    fine = set(WORD.findall(" ".join([source, *(term.target for term in terms)]).lower()))
    drafted = set(WORD.findall(draft.text.lower()))
    for term in (term for term in terms if term.target in draft.missing_terms):
        for word in WORD.findall(source[term.start : term.end].lower()):
            yield from {word[:size] for size in range(3, len(word))} - fine - drafted
            is_alone = len(whole_words(word, source.lower())) == 1
            if is_alone and len(word) > 3 and not any(word in t.target.lower() for t in terms):
                yield word
