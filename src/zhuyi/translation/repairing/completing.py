"""Look for omissions, search again where one is suspected, and choose the fullest translation."""

import math
from collections.abc import Container, Sequence

from zhuyi.models.directions import Direction, reverse_of
from zhuyi.search.rules import length_penalty
from zhuyi.translation.checking.omissions import SUSPECT, Omission, OmissionFinder, coverage_of
from zhuyi.translation.repairing.clauses import add_by_clauses, is_divisible
from zhuyi.translation.repairing.drafts import Attempt, Draft, Drafts
from zhuyi.translation.repairing.searching import Searcher

_WORTH_A_PASS = 0.2  # the shortfall, where the search hasn't given the coverage
_CONTENDERS = 3
_EVIDENCE_WEIGHT = 3.0
_REVERSE_WEIGHT = 0.4
_SECOND_SEARCH_COST = 1.5  # in score: a model that is made to go on often only pads
_MADE_UP = 0.8  # the share of the shortfall that a second search must make up


def find_omissions(
    searcher: Searcher,
    finder: OmissionFinder,
    drafts: Sequence[Draft],
    worth_a_pass: float = _WORTH_A_PASS,
) -> None:
    """Sets each draft's `omission`."""
    new = [draft for draft in drafts if draft.omission is None]
    lacking = [d for d in new if d.hypothesis.coverage is None and d.shortfall > worth_a_pass]
    for draft, forced in zip(lacking, searcher.forced(lacking, True), strict=True):
        assert forced.attention is not None
        draft.hypothesis = draft.hypothesis._replace(coverage=coverage_of(forced.attention))
    for draft in new:
        source, coverage = draft.attempt.request.source, draft.hypothesis.coverage
        if coverage is None:
            draft.omission = Omission()
        else:
            draft.omission = finder.find(
                source, coverage, draft.shortfall, draft.presenter.direction
            )


def complete(
    searcher: Searcher,
    finder: OmissionFinder,
    sentences: Sequence[Drafts],
    learnt: Sequence[Direction],
) -> None:
    """`learnt` also has the directions that loading left out, which serve to score back."""
    repaired = [sentence for sentence in sentences if sentence.is_repaired]
    find_omissions(searcher, finder, [sentence.best for sentence in repaired])
    suspect = [sentence for sentence in repaired if sentence.best.evidence > SUSPECT]
    known = {draft for sentence in suspect for draft in sentence.all}
    add_by_clauses(searcher, [*filter(is_divisible, suspect)])
    whole = [sentence for sentence in suspect if not is_divisible(sentence)]
    for sentence, drafts in zip(
        whole, searcher.search([_longer(s.best) for s in whole]), strict=True
    ):
        sentence.add(drafts)
    contenders = {sentence: _contenders(sentence, known) for sentence in suspect}
    rivals = [draft for drafts in contenders.values() if len(drafts) > 1 for draft in drafts]
    find_omissions(searcher, finder, rivals, worth_a_pass=0)
    gains = {
        draft: _REVERSE_WEIGHT * reverse
        - _EVIDENCE_WEIGHT * max(draft.evidence - draft.shortfall, 0)
        - (0 if draft in known else _SECOND_SEARCH_COST)
        for draft, reverse in zip(rivals, _reverse_scores(searcher, learnt, rivals), strict=True)
    }
    for sentence, drafts in contenders.items():
        drafts.sort(key=lambda draft: -sentence.merit(draft).score - gains.get(draft, 0))
        sentence.all = [*dict.fromkeys([*drafts, *sentence.all])]


def _longer(draft: Draft) -> Attempt:
    tokens = len(draft.hypothesis.ids) * math.exp(_MADE_UP * draft.shortfall)
    return draft.attempt.asking(min_length=max(int(tokens), len(draft.hypothesis.ids) + 1))


def _contenders(sentence: Drafts, known: Container[Draft]) -> list[Draft]:
    """The best few of the first drafts, and the best new one if it beats them all."""
    merits = {draft: sentence.merit(draft) for draft in sentence.all}
    sound = [draft for draft in merits if merits[draft][:-1] == merits[sentence.best][:-1]]
    first = [draft for draft in sound if draft in known][:_CONTENDERS]
    return first if sentence.best in known else [sentence.best, *first]


def _reverse_scores(
    searcher: Searcher, learnt: Sequence[Direction], drafts: Sequence[Draft]
) -> list[float]:
    """How likely each draft makes its source, by a two-way model. What it left out is unlikely."""
    model, pairs = searcher.runner.model, {}
    for draft in drafts:
        if back := reverse_of(learnt, draft.presenter.direction):
            pair = model.encode(draft.text, back), model.encode_target(draft.segment.text, back)
            pairs[draft] = [
                [*ids[: model.config.max_length - 1], ids[-1]][: len(ids)] for ids in pair
            ]
    scores = dict.fromkeys(drafts, 0.0)
    forced = searcher.runner.force([(s, t) for s, t in pairs.values()], attention=False)
    for draft, (log_probs, _) in zip(pairs, forced, strict=True):
        penalty = length_penalty(len(log_probs), searcher.settings.length_penalty)
        scores[draft] = float(log_probs.sum(dtype=float)) / penalty
    return [*scores.values()]
