"""A sentence's candidate translations, what is wrong with each, and which is best."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from zhuyi.search.rules import Hypothesis, Request, length_penalty
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.aligning.restoring import has_stand_ins
from zhuyi.translation.checking.checks import Comparison, Concern
from zhuyi.translation.checking.omissions import SUSPECT
from zhuyi.translation.protecting.glossary import whole_words
from zhuyi.translation.protecting.inflection import count_forms
from zhuyi.translation.protecting.spelling import UNKNOWN
from zhuyi.translation.runs import as_written
from zhuyi.translation.segmenting.segments import Presenter, Segment

VISIBLE = re.compile(
    rf"[^\s{UNKNOWN}\x00-\x1f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)

# What a fault costs, in log-probability. A repair that costs the model more is implausible.
_MISMATCH_COSTS = {"lost": 9.0, "unit": 14.0, "added": 10.0, "spelt": 6.0}
_SHORTFALL_WEIGHT = 5.0  # in score
_SHORT = 0.1  # a shortfall from which the runners-up are worth a look


class Attempt(NamedTuple):
    """One way of asking the model for a sentence."""

    presenter: Presenter
    segment: Segment
    request: Request
    concerns: tuple[Concern, ...] = ()  # about whatever comes of it
    unwanted: frozenset[str] = frozenset()  # what must not remain of a term that is replaced

    def asking(self, **changes: object) -> "Attempt":
        return self._replace(request=replace(self.request, **changes))  # type: ignore[arg-type]

    def banning(self, *ids: int) -> "Attempt":
        return self.asking(banned=(*self.request.banned, *ids))


class Draft(Comparison):
    """One hypothesis, beside the source as the model saw it."""

    def __init__(self, attempt: Attempt, hypothesis: Hypothesis) -> None:
        self.attempt, self.hypothesis = attempt, hypothesis
        self.presenter, self.segment = presenter, segment = attempt.presenter, attempt.segment
        text = presenter.spelling.decode(hypothesis.ids)
        if presenter.splits and UNKNOWN in text:
            written = as_written(segment.runs)
            text = presenter.spelling.recover(text, written, presenter.direction.target)
        super().__init__(segment.text, text, presenter.direction)

    @cached_property
    def missing_terms(self) -> list[str]:
        """Each term is needed as a whole word, once for each time that its source occurs."""
        terms, language = self.segment.terms, self.presenter.direction.target
        missing = []
        for target in dict.fromkeys(term.target for term in terms):
            exact = len(whole_words(target, self.text))
            inflected = [term.inflects for term in terms if term.target == target]
            if exact < len(inflected) and (
                exact < inflected.count(False)
                or count_forms(target, self.text, language) < len(inflected)
            ):
                missing.append(target)
        return missing

    @property
    def evidence(self) -> float:
        """Of an omission."""
        return self.omission.evidence if self.omission else 0.0

    @property
    def is_capped(self) -> bool:
        return len(self.hypothesis.ids) + 1 >= self.attempt.request.max_length

    @property
    def has_unknown(self) -> bool:
        return self.presenter.splits and UNKNOWN in self.text

    @property
    def lacks_stand_ins(self) -> bool:
        return bool(self.segment.stand_ins) and not has_stand_ins(self.segment, self.text)

    @property
    def lacks_terms(self) -> bool:
        """Or has them only beside debris, or in a search that was forced into a loop."""
        if not self.segment.terms:
            return False
        if self.attempt.request.phrases and (self.loop or self.is_capped):
            return True
        lower = self.text.lower()
        has_debris = any(whole_words(word.lower(), lower) for word in self.attempt.unwanted)
        return has_debris or bool(self.missing_terms)


class Merit(NamedTuple):
    """Compared field by field."""

    is_usable: bool
    has_terms: bool
    ends_well: bool
    score: float


class Drafts:
    """All of one sentence's drafts, best first. The first `n_best` are shown."""

    def __init__(self, drafts: list[Draft], settings: SearchSettings) -> None:
        self.all, self._settings = drafts, settings
        self.attempt = drafts[0].attempt  # before any repair
        self.is_repaired = drafts[0].presenter.translates and not settings.sampling

    @property
    def best(self) -> Draft:
        return self.all[0]

    @property
    def shown(self) -> list[Draft]:
        return self.all[: self._settings.n_best]

    @property
    def is_sound(self) -> bool:
        """Whether it needs no repair. Omissions must have been looked for."""
        if self.best.has_unknown or (self.is_repaired and self.best.evidence > SUSPECT):
            return False
        return not any(map(self._has_faults, self.shown))

    def add(self, drafts: Iterable[Draft]) -> None:
        usable = {draft.text for draft in self.all if not draft.lacks_terms}
        self.all += {draft.text: draft for draft in drafts if draft.text not in usable}.values()
        self._rank()

    def prefer_runners_up(self) -> None:
        """To those that fall short. The beam has them already, so this needs no search."""
        if len(self.all) == 1:
            return
        is_short = self.is_repaired and self.best.shortfall > _SHORT
        if is_short or any(map(self._has_faults, self.shown)):
            self._rank()

    def merit(self, draft: Draft) -> Merit:
        is_visible, score = bool(VISIBLE.search(draft.text)), self._faultless_score(draft)
        is_usable = is_visible and not (draft.lacks_stand_ins or draft.has_unknown)
        if not self.is_repaired:
            return Merit(is_usable, not draft.lacks_terms, True, score)
        if faults := sum([_MISMATCH_COSTS[mismatch.kind] for mismatch in draft.mismatches]):
            tokens = len(draft.hypothesis.ids) + 1
            score -= faults / length_penalty(tokens, self._settings.length_penalty)
        return Merit(is_usable, not draft.lacks_terms, not (draft.loop or draft.is_capped), score)

    def _faultless_score(self, draft: Draft) -> float:
        lack = max(draft.shortfall, 0) if self.is_repaired else 0
        return draft.hypothesis.score - _SHORTFALL_WEIGHT * lack

    def _has_faults(self, draft: Draft) -> bool:
        if self.is_repaired and (draft.loop or draft.mismatches):
            return True
        return draft.lacks_stand_ins or draft.lacks_terms

    def _rank(self) -> None:
        """A draft that would stay behind even if it had no fault needs no checking."""
        merits = {draft: self.merit(draft) for draft in self.shown}
        floor, behind = min(merits.values()), []
        for draft in self.all[len(merits) :]:
            if Merit(True, True, True, self._faultless_score(draft)) > floor:
                merits[draft] = self.merit(draft)
            else:
                behind.append(draft)
        self.all = sorted(merits, key=merits.__getitem__, reverse=True) + behind
