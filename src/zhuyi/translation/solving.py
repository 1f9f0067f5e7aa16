"""Search, check, and search again where an answer falls short. A clean one is searched once."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from zhuyi.errors import Message, require
from zhuyi.search.rules import Hypothesis, Phrase, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.aligning.restoring import has_stand_ins, missing_terms, restore
from zhuyi.translation.aligning.tags import UNIT
from zhuyi.translation.checking.checks import Concern, Kind, check, new_loop
from zhuyi.translation.checking.numbers import Number, find_numbers, missing_numbers, spell_for
from zhuyi.translation.jobs import Answer, Task
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.protecting.spelling import UNKNOWN
from zhuyi.translation.runs import Run, Runs, as_written, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.scheduling.runner import Runner
from zhuyi.translation.segmenting.segments import Segment, Term

_LOOP_NGRAM = 3
_MAX_FORCED_NUMBERS = 8
_LEAST_SHARE = 0.35  # of a word's attention, for it to count as a translation of some source
_UNSURE = 0.15  # of a place that is guessed from the source's word order
_ATTENTIONS_AT_ONCE = 128  # each holds every head's weights
_COPIED = Concern("short", "The model wrote nothing, so the text is copied.")
_VISIBLE = re.compile(
    rf"[^\s{UNKNOWN}\x00-\x1f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)


class _Draft(NamedTuple):
    task: Task
    segment: Segment
    request: Request
    hypotheses: Sequence[Hypothesis] = ()
    texts: Sequence[str] = ()
    concerns: tuple[Concern, ...] = ()
    unwanted: tuple[str, ...] = ()  # the model's own words for the glossary's terms

    @property
    def is_capped(self) -> bool:
        return len(self.hypotheses[0].ids) + 1 >= self.request.max_length

    def answered(self, hypotheses: Sequence[Hypothesis]) -> "_Draft":
        texts = [self._text(hypothesis.ids) for hypothesis in hypotheses]
        return self._replace(hypotheses=hypotheses, texts=texts)

    def _text(self, ids: Sequence[int]) -> str:
        presenter = self.task.presenter
        text = presenter.spelling.decode(ids)
        if presenter.splits and UNKNOWN in text:
            source = as_written(self.segment.runs)
            return presenter.spelling.recover(text, source, presenter.direction.target)
        return text

    def banning(self, *ids: int) -> "_Draft":
        return self._replace(request=replace(self.request, banned=(*self.request.banned, *ids)))

    def has_unknown(self) -> bool:
        return self.task.presenter.splits and UNKNOWN in self.texts[0]

    def loops(self) -> bool:
        return bool(new_loop(self.segment.text, self.texts[0]))

    def lost_numbers(self) -> list[Number]:
        language = self.task.presenter.direction.target
        return missing_numbers(self.segment.text, self.texts[0], language, keeps_digits=True)

    def lacks_stand_ins(self) -> bool:
        return not all(has_stand_ins(self.segment, text) for text in self.texts)

    def lacks_terms(self) -> bool:
        if any(whole_words(word, self.texts[0]) for word in self.unwanted):
            return True
        return any(missing_terms(self.segment, text) for text in self.texts)


def solve(runner: Runner, tasks: Sequence[Task], settings: SearchSettings) -> None:
    """Fill in each task's answers and concerns."""
    _Solver(runner, tasks, settings).solve()


class _Solver:
    def __init__(self, runner: Runner, tasks: Sequence[Task], settings: SearchSettings) -> None:
        self._runner, self._settings, self._tokenizer = runner, settings, runner.model.tokenizer
        self._drafts = {task: _Draft(task, task.segment, task.request) for task in tasks}

    def solve(self) -> None:
        self._search(self._drafts.values())
        unlooped = replace(self._settings, no_repeat_ngram=_LOOP_NGRAM)
        self._search(self._where(lambda d: self._repairs(d) and d.loops()), unlooped)
        self._search(map(self._without_unknown, self._where(_Draft.has_unknown)))
        self._drop_lost_stand_ins()
        # Forcing a phrase can send a weak model into a loop, so the second try forbids repeats.
        for settings in (self._settings, unlooped):
            lacking = self._where(self._falls_short)
            attentions = self._attentions([(draft, 0) for draft in lacking])
            for new in self._searched([*map(self._constrained, lacking, attentions)], settings):
                if new.hypotheses and _is_better(new, self._drafts[new.task]):
                    self._drafts[new.task] = new
        failed = self._where(lambda d: d.segment.terms and d.lacks_terms())
        self._search(_shown_again(draft, terms_as_stand_ins=True) for draft in failed)
        self._drop_lost_stand_ins(also_terms={draft.task for draft in failed})
        self._answer()

    def _repairs(self, draft: _Draft) -> bool:
        return draft.task.presenter.translates and not self._settings.sampling

    def _falls_short(self, draft: _Draft) -> bool:
        if draft.segment.terms and draft.lacks_terms():
            return True
        return self._repairs(draft) and 0 < len(draft.lost_numbers()) <= _MAX_FORCED_NUMBERS

    def _where(self, condition: Callable[[_Draft], object]) -> list[_Draft]:
        check_cancelled()
        return list(filter(condition, self._drafts.values()))

    def _search(self, drafts: Iterable[_Draft], settings: SearchSettings | None = None) -> None:
        """Each of the drafts, once answered, becomes its task's own."""
        message = f"{self._runner.model.name} gives no finite score to any translation."
        for draft in self._searched([*drafts], settings or self._settings):
            require(draft.hypotheses, message)
            self._drafts[draft.task] = draft

    def _searched(self, drafts: Sequence[_Draft], settings: SearchSettings) -> list[_Draft]:
        """A hypothesis may show nothing, as half of a character does. Another takes its place."""
        found = self._searched_once(drafts, settings) if drafts else []
        empty = {i: d for i, d in enumerate(found) if not all(map(_VISIBLE.search, d.texts))}
        if empty:
            invisible = _invisible_ids(self._tokenizer, self._runner.model.config.vocab_size)
            spares = self._searched_once([d.banning(*invisible) for d in empty.values()], settings)
            for (index, draft), spare in zip(empty.items(), spares, strict=True):
                found[index] = _filled_from(spare, draft)
        return found

    def _searched_once(self, drafts: Sequence[_Draft], settings: SearchSettings) -> list[_Draft]:
        found = self._runner.search([draft.request for draft in drafts], settings)
        return [draft.answered(best) for draft, best in zip(drafts, found, strict=True)]

    def _without_unknown(self, draft: _Draft) -> _Draft:
        word = next(word for word in draft.texts[0].split() if UNKNOWN in word)
        message = f"The model can't spell “{word.replace(UNKNOWN, '?')}”, so it chose other words."
        concerns = *draft.concerns, Concern("character", message)
        return draft.banning(self._tokenizer.unk_id)._replace(concerns=concerns)

    def _drop_lost_stand_ins(self, also_terms: Container[Task] = ()) -> None:
        lost = self._where(lambda d: d.segment.stand_ins and d.lacks_stand_ins())
        self._search(_without_stand_ins(draft, draft.task in also_terms) for draft in lost)

    def _attentions(self, wanted: Sequence[tuple[_Draft, int]]) -> Iterator[Attention]:
        """For each draft, that of its hypothesis of the given rank."""
        answers = [(draft, draft.hypotheses[rank].ids) for draft, rank in wanted]
        for start in range(0, len(answers), _ATTENTIONS_AT_ONCE):
            some = answers[start : start + _ATTENTIONS_AT_ONCE]
            pairs = [(draft.request.source, [*ids, self._tokenizer.eos_id]) for draft, ids in some]
            for (draft, ids), forced in zip(some, self._runner.force(pairs, True), strict=True):
                yield Attention.of(forced, draft.task.presenter, draft.segment.text, ids)

    def _required(self, draft: _Draft) -> Iterator[Term]:
        """The terms and the stand-ins. If a number is lost, also it and those that were kept."""
        segment, language = draft.segment, draft.task.presenter.direction.target
        yield from segment.terms
        for name in segment.stand_ins:
            yield from (Term(name, *place) for place in whole_words(name, segment.text)[:1])
        lost = draft.lost_numbers() if self._repairs(draft) else []
        for number in lost[:_MAX_FORCED_NUMBERS]:
            if not any(t.start < number.end and number.start < t.end for t in segment.terms):
                yield Term(spell_for(number, language), number.start, number.end)
        for number in find_numbers(segment.text) if lost else ():
            is_kept = number not in lost and whole_words(number.written, draft.texts[0])
            if is_kept and number.written not in segment.stand_ins:
                yield Term(number.written, number.start, number.end)

    def _constrained(self, draft: _Draft, attention: Attention) -> _Draft:
        """Each term and number is expected where the draft has it, or has its own word for it."""
        text, tokenizer = draft.texts[0], self._tokenizer
        units = [unit.span() for unit in UNIT.finditer(text)] or [(0, 0)]
        located, phrases, taken, unwanted = [], [], set(), []
        for required in self._required(draft):
            target, start, end = required
            if present := [place for place in whole_words(target, text) if place not in taken]:
                stretch = present[0]
            elif max(attention.share((start, end), units)) < _LEAST_SHARE:  # the draft left it out
                ids = tokenizer.encode_phrase(target, after=text)
                phrases.append(Phrase(tuple(ids), attention.tokens_before(start), _UNSURE))
                continue
            else:
                stretch = attention.best_stretch((start, end), units)
                own = text[slice(*stretch)]
                can_go = len(own) > 1 and own not in target and len(whole_words(own, text)) == 1
                if can_go and required in draft.segment.terms:
                    unwanted.append(own)
            taken.add(stretch)
            ids = tokenizer.encode_phrase(target, after=text[: stretch[0]])
            located.append((attention.target_tokens(*stretch), tuple(ids)))
        shift = 0
        for (first, last), phrase in sorted(located):
            phrases.append(Phrase(phrase, first + shift))
            shift += len(phrase) - (last - first)
        needed = {id_ for phrase in phrases for id_ in phrase.ids}
        spellings = [tokenizer.encode_phrase(word) for word in unwanted]
        banned = [ids[0] for ids in spellings if len(ids) == 1 and ids[0] not in needed]
        cap = draft.request.max_length + sum(len(phrase.ids) for phrase in phrases)
        cap = min(cap, self._runner.model.config.max_length)
        request = replace(draft.request, phrases=tuple(phrases), max_length=cap)
        return draft._replace(request=request, unwanted=tuple(unwanted)).banning(*banned)

    def _answer(self) -> None:
        marked = self._where(lambda d: d.segment.marks)
        attentions = self._attentions([(d, rank) for d in marked for rank in range(len(d.texts))])
        for task, draft in self._drafts.items():
            check_cancelled()
            segment, presenter, spans = draft.segment, task.presenter, task.layout.spans
            if presenter.translates and any("<" in text for text in draft.texts):  # tags of its own
                found = (run for text in draft.texts for *_, run in find_spans(text))
                spans = spans | {run.text for run in found if run.kind in ("open", "close")}
            is_bare = not (segment.marks or segment.terms or segment.stand_ins or spans)
            is_bare = is_bare and not (segment.in_capitals or presenter.writes_traditional)
            task.segment, task.request, task.answers = segment, draft.request, []
            for hypothesis, text in zip(draft.hypotheses, draft.texts, strict=True):
                if is_bare and UNKNOWN not in text:
                    runs = [text_run(text)]
                else:
                    attention = next(attentions) if segment.marks else None
                    runs = restore(segment, text, attention, spans, presenter.writes_traditional)
                runs = _for_icu(runs) if task.layout.branches else runs
                if _VISIBLE.search(text) and _VISIBLE.search(outline(runs)):
                    alone = draft._replace(hypotheses=[hypothesis], texts=[text])
                    concerns = [*draft.concerns, *_concerns(alone)]
                    task.answers.append(Answer(runs, hypothesis, concerns))
            if not task.answers:
                runs = [text_run(run.text) if run.kind == "term" else run for run in segment.runs]
                runs = _for_icu(runs) if task.layout.branches else runs
                task.answers = [Answer(runs, draft.hypotheses[0], [_COPIED])]


def _for_icu(runs: Runs) -> list[Run]:
    """In a message, a brace is syntax, and an apostrophe before one or before # quotes it."""
    return [
        text_run(re.sub("'$", "’", re.sub("[{}]", "", run.text))) if run.kind == "text" else run
        for run in runs
    ]


def _invisible_ids(tokenizer: Tokenizer, vocab_size: int) -> list[int]:
    """Tokens that show nothing on their own, apart from the space and the end token."""
    return [
        id_
        for id_ in range(min(len(tokenizer.target_pieces), vocab_size))
        if not _VISIBLE.search(tokenizer.decode_line([id_]))
        and id_ != tokenizer.eos_id
        and tokenizer.spell(id_) != b" "
    ]


def _filled_from(spare: _Draft, draft: _Draft) -> _Draft:
    """The draft, with the spare's hypotheses in the places of its empty ones. New ones go first."""
    own = list(compress(draft.hypotheses, map(_VISIBLE.search, draft.texts)))
    others = sorted(spare.hypotheses, key=lambda other: any(other.ids == h.ids for h in own))
    filled = sorted([*own, *others][: len(draft.hypotheses)], key=lambda h: -h.score)
    return draft.answered(filled) if filled else draft


def _shown_again(draft: _Draft, **how: bool) -> _Draft:
    segment = draft.task.presenter.present(draft.segment.runs, **how)
    longest = draft.task.presenter.model.config.max_length
    source = segment.source if len(segment.source) <= longest else draft.request.source
    request = replace(draft.task.request, source=source)
    return _Draft(draft.task, segment, request, concerns=draft.concerns)


def _without_stand_ins(draft: _Draft, terms_as_stand_ins: bool) -> _Draft:
    concerns = list(draft.concerns)
    for runs in draft.segment.stand_ins.values():
        kind: Kind = "term" if any(run.kind == "term" for run in runs) else "span"
        written = as_written(runs)
        message = f"The model left out {written or 'a placeholder'}, so its place is a guess."
        concerns.append(Concern(kind, message, written))
    plainer = _shown_again(draft, terms_as_stand_ins=terms_as_stand_ins, stand_ins=False)
    return plainer._replace(concerns=tuple(concerns))


def _is_better(new: _Draft, old: _Draft) -> bool:
    if new.lacks_stand_ins() or new.has_unknown():
        return False
    if old.segment.terms and (old.lacks_terms() or new.lacks_terms()):
        return not new.lacks_terms()
    loses_fewer = len(new.lost_numbers()) < len(old.lost_numbers())
    return loses_fewer and not new.loops() and not new.is_capped


def _concerns(draft: _Draft) -> Iterator[Concern]:
    text, presenter = draft.texts[0], draft.task.presenter
    if presenter.summarises and len(draft.request.source) < draft.request.min_length:
        problem = (
            "The text is shorter than the shortest summary allowed, so the model may make "
            "things up. Each line of a file is a text of its own."
        )
        yield Concern("long", Message(problem, "{min_length:0} allows any length."))
    if draft.is_capped:
        problem = "The translation reached the length cap, and may be cut short."
        yield Concern("long", Message(problem, "{max_extra_tokens} raises it."))
    if UNKNOWN in text:
        yield Concern("character", "The model wrote a character that it can't spell.")
    for target in missing_terms(draft.segment, text) if draft.segment.terms else ():
        yield Concern("term", f"The term {target} is missing.", target)
    if presenter.translates:
        yield from check(draft.segment.text, text, presenter.direction)
