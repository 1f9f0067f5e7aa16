"""Search, check, and repair what falls short. A clean sentence is searched once."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from zhuyi.errors import Message
from zhuyi.models.directions import Direction
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.aligning.restoring import restore
from zhuyi.translation.checking.checks import Concern, Kind
from zhuyi.translation.checking.omissions import OmissionFinder
from zhuyi.translation.jobs import Answer, Task
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.protecting.spelling import UNKNOWN
from zhuyi.translation.repairing.clauses import add_by_clauses, by_clauses, is_a_list, is_divisible
from zhuyi.translation.repairing.completing import complete, find_omissions
from zhuyi.translation.repairing.drafts import VISIBLE, Attempt, Draft, Drafts
from zhuyi.translation.repairing.requiring import require_phrases
from zhuyi.translation.repairing.searching import Searcher
from zhuyi.translation.repairing.substituting import substitute
from zhuyi.translation.runs import Run, Runs, as_written, outline, text_run
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.scheduling.overlapping import overlapped
from zhuyi.translation.scheduling.runner import Runner

_COPIED = Concern("short", "The model wrote nothing, so the text is copied.")


class Solver:
    """Fills in each task's answers and concerns."""

    def __init__(
        self,
        runner: Runner,
        finder: OmissionFinder,
        learnt: Sequence[Direction],
        settings: SearchSettings,
    ) -> None:
        self._searcher, self._finder, self._learnt = Searcher(runner, settings), finder, learnt
        self._lists: dict[Task, Attempt] = {}  # these go clause by clause from the start
        self._unsettled: dict[Task, Drafts] = {}

    def solve(self, tasks: Sequence[Task]) -> None:
        self._settle(self._search(self._attempts(tasks)))
        self._repair()

    def solve_batches(self, batches: Iterable[Sequence[Task]]) -> None:
        """One batch is searched while others are laid out and checked. Repairs are few, so they
        wait for each other."""
        with overlapped(self._search, map(self._attempts, batches)) as searched:
            for sentences in searched:
                self._settle(sentences)
        self._repair()

    def _attempts(self, tasks: Sequence[Task]) -> dict[Task, Attempt]:
        """Of those that are searched whole."""
        attempts, samples = dict[Task, Attempt](), self._searcher.settings.sampling
        for task in tasks:
            is_list = task.presenter.translates and not samples and is_a_list(task.segment)
            chosen = self._lists if is_list else attempts
            chosen[task] = Attempt(task.presenter, task.segment, task.request)
        return attempts

    def _search(self, attempts: dict[Task, Attempt]) -> dict[Task, Drafts]:
        return dict(zip(attempts, self._searcher.start([*attempts.values()]), strict=True))

    def _settle(self, sentences: dict[Task, Drafts]) -> None:
        """Answers those that need no repair."""
        for sentence in sentences.values():
            check_cancelled()
            if not sentence.best.has_unknown:
                sentence.prefer_runners_up()
        repaired = [sentence.best for sentence in sentences.values() if sentence.is_repaired]
        find_omissions(self._searcher, self._finder, repaired)
        self._unsettled |= {t: s for t, s in sentences.items() if not s.is_sound}
        self._answer({t: s for t, s in sentences.items() if t not in self._unsettled})

    def _repair(self) -> None:
        """The cheaper repairs come first, and each takes only what is still wrong."""
        if not (self._unsettled or self._lists):
            return
        searcher, whole = self._searcher, [*self._unsettled]
        joined = by_clauses(searcher, [*self._lists.values()])
        for task, drafts in zip(self._lists, joined, strict=True):
            if drafts:
                self._unsettled[task] = Drafts(drafts, searcher.settings)
        self._restart({t: a for t, a in self._lists.items() if t not in self._unsettled})
        self._mend_spelling_and_loops(whole)
        self._drop_lost_stand_ins()
        sentences = [self._unsettled[task] for task in whole]
        substitute(searcher, sentences)
        divided = {s: None for s in sentences if _loses_numbers(s) and is_divisible(s)}
        add_by_clauses(searcher, [*divided])
        require_phrases(searcher, [s for s in sentences if s not in divided or _lacks_terms(s)])
        complete(searcher, self._finder, sentences, self._learnt)
        failed = {t: s.best for t, s in self._unsettled.items() if _lacks_terms(s)}
        self._restart({t: _shown_again(t, d, terms_as_stand_ins=True) for t, d in failed.items()})
        self._drop_lost_stand_ins(also_terms=failed)
        self._answer(self._unsettled)

    def _restart(self, attempts: dict[Task, Attempt]) -> None:
        """Each task's drafts give way to those of its attempt."""
        self._unsettled |= self._search(attempts)
        self._mend_spelling_and_loops(attempts)

    def _mend_spelling_and_loops(self, tasks: Collection[Task]) -> None:
        best = {task: self._unsettled[task].best for task in tasks}
        unspelt = {
            task: _without_unknown(draft) for task, draft in best.items() if draft.has_unknown
        }
        self._unsettled |= self._search(unspelt)
        sentences = [self._unsettled[task] for task in tasks]
        for sentence in sentences:
            sentence.prefer_runners_up()
        looping = [each for each in sentences if each.is_repaired and each.best.loop]
        again = self._searcher.search([each.best.attempt for each in looping], may_repeat=False)
        for sentence, drafts in zip(looping, again, strict=True):
            sentence.add(drafts)

    def _drop_lost_stand_ins(self, also_terms: Container[Task] = ()) -> None:
        self._restart(
            {
                task: _without_stand_ins(task, sentence.best, task in also_terms)
                for task, sentence in self._unsettled.items()
                if any(draft.lacks_stand_ins for draft in sentence.shown)
            }
        )

    def _answer(self, sentences: dict[Task, Drafts]) -> None:
        shown = [draft for sentence in sentences.values() for draft in sentence.shown]
        find_omissions(self._searcher, self._finder, [d for d in shown if d.presenter.translates])
        attentions = self._searcher.attentions([draft for draft in shown if draft.segment.marks])
        for task, sentence in sentences.items():
            check_cancelled()
            drafts, best = sentence.shown, sentence.best
            segment, presenter, spans = best.segment, task.presenter, task.layout.spans
            if presenter.translates and any("<" in d.text for d in drafts):  # tags of its own
                found = (run for draft in drafts for *_, run in find_spans(draft.text))
                spans = spans | {run.text for run in found if run.kind in ("open", "close")}
            is_bare = not (segment.marks or segment.terms or segment.stand_ins or spans)
            is_bare = is_bare and not (segment.in_capitals or presenter.writes_traditional)
            task.segment, task.request, task.answers = segment, best.attempt.request, []
            for draft in drafts:
                text, hypothesis = draft.text, draft.hypothesis
                if is_bare and UNKNOWN not in text:
                    runs = [text_run(text)]
                else:
                    attention = next(attentions) if segment.marks else None
                    runs = restore(segment, text, attention, spans, presenter.writes_traditional)
                runs = _for_icu(runs) if task.layout.branches else runs
                if task.answers and not self._searcher.settings.sampling:  # the scores must fall
                    ceiling = task.answers[-1].hypothesis.score
                    hypothesis = hypothesis._replace(score=min(hypothesis.score, ceiling))
                if VISIBLE.search(text) and VISIBLE.search(outline(runs)):
                    task.answers.append(Answer(runs, hypothesis, [*_concerns(draft)]))
            if not task.answers:
                runs = [text_run(run.text) if run.kind == "term" else run for run in segment.runs]
                runs = _for_icu(runs) if task.layout.branches else runs
                task.answers = [Answer(runs, best.hypothesis, [_COPIED])]


def _loses_numbers(sentence: Drafts) -> bool:
    return sentence.is_repaired and any(each.kind == "lost" for each in sentence.best.mismatches)


def _lacks_terms(sentence: Drafts) -> bool:
    return bool(sentence.best.segment.terms) and any(d.lacks_terms for d in sentence.shown)


def _for_icu(runs: Runs) -> list[Run]:
    """In a message, a brace is syntax, and an apostrophe before one or before # quotes it."""
    return [
        text_run(re.sub("'$", "’", re.sub("[{}]", "", run.text))) if run.kind == "text" else run
        for run in runs
    ]


def _without_unknown(draft: Draft) -> Attempt:
    word = next(word for word in draft.text.split() if UNKNOWN in word)
    message = f"The model can't spell “{word.replace(UNKNOWN, '?')}”, so it chose other words."
    attempt = draft.attempt.banning(draft.presenter.model.tokenizer.unk_id)
    return attempt._replace(concerns=(*attempt.concerns, Concern("character", message)))


def _shown_again(task: Task, draft: Draft, **how: bool) -> Attempt:
    segment = task.presenter.present(draft.segment.runs, **how)
    fits = len(segment.source) <= task.presenter.model.config.max_length
    attempt = Attempt(task.presenter, segment, task.request, draft.attempt.concerns)
    return attempt.asking(source=segment.source if fits else draft.attempt.request.source)


def _without_stand_ins(task: Task, draft: Draft, terms_as_stand_ins: bool) -> Attempt:
    concerns = list(draft.attempt.concerns)
    for runs in draft.segment.stand_ins.values():
        kind: Kind = "term" if any(run.kind == "term" for run in runs) else "span"
        written = as_written(runs)
        named = written or "".join(run.shown for run in runs) or "a placeholder"
        message = f"The model left out {named}, so its place is a guess."
        concerns.append(Concern(kind, message, written))
    plainer = _shown_again(task, draft, terms_as_stand_ins=terms_as_stand_ins, stand_ins=False)
    return plainer._replace(concerns=tuple(concerns))


def _concerns(draft: Draft) -> Iterator[Concern]:
    presenter, request = draft.presenter, draft.attempt.request
    yield from draft.attempt.concerns
    if presenter.summarises and len(request.source) < request.min_length:
        problem = (
            "The text is shorter than the shortest summary allowed, so the model may make "
            "things up. Each line of a file is a text of its own."
        )
        yield Concern("long", Message(problem, "{min_length:0} allows any length."))
    if draft.is_capped:
        problem = "The translation reached the length cap, and may be cut short."
        yield Concern("long", Message(problem, "{max_extra_tokens} raises it."))
    if UNKNOWN in draft.text:
        yield Concern("character", "The model wrote a character that it can't spell.")
    for target in draft.missing_terms if draft.segment.terms else ():
        yield Concern("term", f"The term {target} is missing.", target)
    if presenter.translates:
        yield from draft.concerns()
