"""Search, check, and search again where an answer falls short. A clean one is searched once."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace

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
from zhuyi.translation.runs import as_written, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.scheduling.runner import Runner
from zhuyi.translation.segmenting.segments import Segment

_LOOP_NGRAM = 3
_MAX_FORCED_NUMBERS = 8
_LEAST_SHARE = 0.35  # of a word's attention, for it to count as a translation of some source
_UNSURE = 0.15  # of a place that is guessed from the source's word order
_ATTENTIONS_AT_ONCE = 128  # each holds every head's weights
_VISIBLE = re.compile(
    rf"[^\s{UNKNOWN}\x00-\x1f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)


@dataclass(frozen=True)
class _Draft:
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
        texts = [_text(self, hypothesis.ids) for hypothesis in hypotheses]
        return _Draft(
            self.task, self.segment, self.request, hypotheses, texts, self.concerns, self.unwanted
        )

    def banning(self, *ids: int) -> "_Draft":
        return replace(self, request=replace(self.request, banned=(*self.request.banned, *ids)))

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
        self._drafts = self._searched([_Draft(t, t.segment, t.request) for t in tasks], settings)

    def solve(self) -> None:
        self._require_answers(self._drafts)
        unlooped = replace(self._settings, no_repeat_ngram=_LOOP_NGRAM)
        self._again(self._where(lambda d: self._repairs(d) and d.loops()), settings=unlooped)
        unknown = self._where(lambda d: d.task.presenter.splits and UNKNOWN in d.texts[0])
        self._again({index: self._without_unknown(draft) for index, draft in unknown.items()})
        self._drop_lost_stand_ins()

        def falls_short(draft: _Draft) -> bool:
            if draft.segment.terms and draft.lacks_terms():
                return True
            return self._repairs(draft) and 0 < len(draft.lost_numbers()) <= _MAX_FORCED_NUMBERS

        # Forcing a phrase can send a weak model into a loop, so the second try forbids repeats.
        for settings in (self._settings, unlooped):
            lacking = self._where(falls_short)
            attentions = self._attentions([(draft, 0) for draft in lacking.values()])
            constrained = map(self._constrained, lacking.values(), attentions)
            self._again(dict(zip(lacking, constrained, strict=True)), _is_better, settings)
        failed = self._where(lambda d: bool(d.segment.terms) and d.lacks_terms())
        self._again({i: _shown_again(d, terms_as_stand_ins=True) for i, d in failed.items()})
        self._drop_lost_stand_ins(also_terms=failed)
        self._answer()

    def _repairs(self, draft: _Draft) -> bool:
        return draft.task.presenter.translates and not self._settings.sampling

    def _where(self, condition: Callable[[_Draft], bool]) -> dict[int, _Draft]:
        check_cancelled()
        return {index: draft for index, draft in enumerate(self._drafts) if condition(draft)}

    def _searched(self, drafts: Sequence[_Draft], settings: SearchSettings) -> list[_Draft]:
        """A hypothesis may show nothing, as half of a character does. Another takes its place."""
        found = self._searched_once(drafts, settings)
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

    def _require_answers(self, drafts: Sequence[_Draft]) -> None:
        message = f"{self._runner.model.name} gives no finite score to any translation."
        require(all(draft.hypotheses for draft in drafts), message)

    def _again(
        self,
        changed: dict[int, _Draft],
        is_better: Callable[[_Draft, _Draft], bool] | None = None,
        settings: SearchSettings | None = None,
    ) -> None:
        searched = (
            self._searched([*changed.values()], settings or self._settings) if changed else []
        )
        if not is_better:
            self._require_answers(searched)
        for index, new in zip(changed, searched, strict=True):
            if not is_better or (new.hypotheses and is_better(new, self._drafts[index])):
                self._drafts[index] = new

    def _without_unknown(self, draft: _Draft) -> _Draft:
        word = next(word for word in draft.texts[0].split() if UNKNOWN in word)
        message = f"The model can't spell “{word.replace(UNKNOWN, '?')}”, so it chose other words."
        concerns = *draft.concerns, Concern("character", message)
        return replace(draft.banning(self._tokenizer.unk_id), concerns=concerns)

    def _drop_lost_stand_ins(self, also_terms: Container[int] = ()) -> None:
        changed = {}
        for index, draft in self._where(
            lambda d: bool(d.segment.stand_ins) and d.lacks_stand_ins()
        ).items():
            concerns = list(draft.concerns)
            for runs in draft.segment.stand_ins.values():
                kind: Kind = "term" if any(run.kind == "term" for run in runs) else "span"
                written = as_written(runs)
                message = (
                    f"The model left out {written or 'a placeholder'}, so its place is a guess."
                )
                concerns.append(Concern(kind, message, written))
            plainer = _shown_again(draft, terms_as_stand_ins=index in also_terms, stand_ins=False)
            changed[index] = replace(plainer, concerns=tuple(concerns))
        self._again(changed)

    def _attentions(self, wanted: Sequence[tuple[_Draft, int]]) -> Iterator[Attention]:
        for start in range(0, len(wanted), _ATTENTIONS_AT_ONCE):
            some = [
                (d, d.hypotheses[rank].ids)
                for d, rank in wanted[start : start + _ATTENTIONS_AT_ONCE]
            ]
            pairs = [(draft.request.source, [*ids, self._tokenizer.eos_id]) for draft, ids in some]
            for (draft, ids), forced in zip(some, self._runner.force(pairs, True), strict=True):
                yield Attention.of(forced, draft.task.presenter, draft.segment.text, ids)

    def _constrained(self, draft: _Draft, attention: Attention) -> _Draft:
        """Each term and number is expected where the draft has it, or has its own word for it."""
        text, segment, tokenizer = draft.texts[0], draft.segment, self._tokenizer
        wanted = [(term.target, term.start, term.end, True) for term in segment.terms]
        for name in segment.stand_ins:
            wanted += [(name, *place, False) for place in whole_words(name, segment.text)[:1]]
        if self._repairs(draft):
            language, lost = draft.task.presenter.direction.target, draft.lost_numbers()
            in_terms = [
                n for n in lost for t in segment.terms if t.start < n.end and n.start < t.end
            ]
            wanted += [
                (spell_for(n, language), n.start, n.end, False)
                for n in lost[:_MAX_FORCED_NUMBERS]
                if n not in in_terms
            ]
            kept = [
                n
                for n in find_numbers(segment.text)
                if n not in lost and n.written not in segment.stand_ins
            ]
            wanted += [
                (n.written, n.start, n.end, False)
                for n in kept
                if lost and whole_words(n.written, text)
            ]
        units = [unit.span() for unit in UNIT.finditer(text)] or [(0, 0)]
        located, unplaced, taken, unwanted = [], [], set(), []
        for target, start, end, is_term in wanted:
            present = [place for place in whole_words(target, text) if place not in taken]
            if present:
                stretch = present[0]
            elif max(attention.share((start, end), units)) < _LEAST_SHARE:  # the draft left it out
                ids = tokenizer.encode_phrase(target, after=text)
                unplaced.append(Phrase(tuple(ids), attention.tokens_before(start), _UNSURE))
                continue
            else:
                stretch = attention.best_stretch((start, end), units)
                own = text[slice(*stretch)]
                if (
                    is_term
                    and len(own) > 1
                    and own not in target
                    and len(whole_words(own, text)) == 1
                ):
                    unwanted.append(own)
            taken.add(stretch)
            ids = tokenizer.encode_phrase(target, after=text[: stretch[0]])
            located.append((attention.target_tokens(*stretch), tuple(ids)))
        phrases, shift = unplaced, 0
        for (first, last), phrase in sorted(located):
            phrases.append(Phrase(phrase, first + shift))
            shift += len(phrase) - (last - first)
        needed = {id_ for phrase in phrases for id_ in phrase.ids}
        spellings = [tokenizer.encode_phrase(word) for word in unwanted]
        banned = [ids[0] for ids in spellings if len(ids) == 1 and ids[0] not in needed]
        cap = draft.request.max_length + sum(len(phrase.ids) for phrase in phrases)
        request = replace(
            draft.request,
            phrases=tuple(phrases),
            banned=(*draft.request.banned, *banned),
            max_length=min(cap, self._runner.model.config.max_length),
        )
        return replace(draft, request=request, unwanted=tuple(unwanted))

    def _answer(self) -> None:
        marked = [
            (d, rank) for d in self._drafts if d.segment.marks for rank in range(len(d.texts))
        ]
        attentions = self._attentions(marked)
        for draft in self._drafts:
            check_cancelled()
            task, segment, presenter = draft.task, draft.segment, draft.task.presenter
            spans = task.layout.spans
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
                if _VISIBLE.search(text) and _VISIBLE.search(outline(runs)):
                    task.answers.append(Answer(runs, hypothesis))
            task.concerns = [*draft.concerns, *_concerns(draft)]
            if not task.answers:
                runs = [text_run(run.text) if run.kind == "term" else run for run in segment.runs]
                task.answers = [Answer(runs, draft.hypotheses[0])]
                task.concerns = [
                    Concern("short", "The model wrote nothing, so the text is copied.")
                ]


def _text(draft: _Draft, ids: Sequence[int]) -> str:
    presenter = draft.task.presenter
    text = presenter.spelling.decode(ids)
    if presenter.splits and UNKNOWN in text:
        return presenter.spelling.recover(
            text, as_written(draft.segment.runs), presenter.direction.target
        )
    return text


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
    own = [
        h for h, text in zip(draft.hypotheses, draft.texts, strict=True) if _VISIBLE.search(text)
    ]
    others = sorted(spare.hypotheses, key=lambda other: any(other.ids == h.ids for h in own))
    filled = sorted([*own, *others][: len(draft.hypotheses)], key=lambda h: -h.score)
    return draft.answered(filled) if filled else draft


def _shown_again(draft: _Draft, **how: bool) -> _Draft:
    segment = draft.task.presenter.present(draft.segment.runs, **how)
    longest = draft.task.presenter.model.config.max_length
    source = segment.source if len(segment.source) <= longest else draft.request.source
    request = replace(draft.task.request, source=source)
    return _Draft(draft.task, segment, request, concerns=draft.concerns)


def _is_better(new: _Draft, old: _Draft) -> bool:
    if new.lacks_stand_ins() or (UNKNOWN in new.texts[0] and new.task.presenter.splits):
        return False
    if old.segment.terms and (old.lacks_terms() or new.lacks_terms()):
        return not new.lacks_terms()
    return (
        len(new.lost_numbers()) < len(old.lost_numbers()) and not new.loops() and not new.is_capped
    )


def _concerns(draft: _Draft) -> Iterator[Concern]:
    text, presenter = draft.texts[0], draft.task.presenter
    if presenter.summarises and len(draft.request.source) < draft.request.min_length:
        yield Concern(
            "long",
            Message(
                "The text is shorter than the shortest summary allowed, so the model may make "
                "things up. Each line of a file is a text of its own.",
                "{min_length:0} allows any length.",
            ),
        )
    if draft.is_capped:
        problem = "The translation reached the length cap, and may be cut short."
        yield Concern("long", Message(problem, "{max_extra_tokens} raises it."))
    if UNKNOWN in text:
        yield Concern("character", "The model wrote a character that it can't spell.")
    for target in missing_terms(draft.segment, text) if draft.segment.terms else ():
        yield Concern("term", f"The term {target} is missing.", target)
    if presenter.translates:
        yield from check(draft.segment.text, text, presenter.direction)
