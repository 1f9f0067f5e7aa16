"""The model's passes for a batch of sentences: searches, scores and attention."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from zhuyi.errors import require
from zhuyi.search.engine import Forced
from zhuyi.search.rules import finish
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.repairing.drafts import VISIBLE, Attempt, Draft, Drafts
from zhuyi.translation.scheduling.runner import Runner

_LOOP_NGRAM = 3
_ATTENTIONS_AT_ONCE = 128  # each holds every head's weights


class Searcher:
    def __init__(self, runner: Runner, settings: SearchSettings) -> None:
        self.runner, self.settings, self.tokenizer = runner, settings, runner.model.tokenizer

    def start(self, attempts: Sequence[Attempt]) -> list[Drafts]:
        found = self.search(attempts)
        require(all(found), f"{self.runner.model.name} gives no finite score to any translation.")
        return [Drafts(drafts, self.settings) for drafts in found]

    def search(self, attempts: Sequence[Attempt], may_repeat: bool = True) -> list[list[Draft]]:
        """A hypothesis may show nothing, as half of a character does. Another takes its place."""
        if not attempts:
            return []
        settings = self.settings
        if (
            attempts[0].presenter.translates and not attempts[0].request.phrases
        ):  # the runners-up may be needed
            settings = replace(settings, n_best=settings.width)
        if not may_repeat:
            settings = replace(settings, no_repeat_ngram=_LOOP_NGRAM)
        found, shown = self._search(attempts, settings), self.settings.n_best
        empty = [drafts for drafts in found if not all(map(_is_visible, drafts[:shown]))]
        if empty:
            invisible = self._invisible_ids()
            others = self._search([d[0].attempt.banning(*invisible) for d in empty], settings)
            for drafts, spares in zip(empty, others, strict=True):
                drafts[:] = _filled_from(spares, drafts) or drafts
        return found

    def scored(self, texts: Sequence[tuple[Attempt, str]]) -> list[Draft | None]:
        """Each text as a draft with the model's score, or None if it is too long for the model."""
        drafts = [self.written(attempt, text, 0.0) for attempt, text in texts]
        fitting = [*filter(None, drafts)]
        for draft, forced in zip(fitting, self.forced(fitting, False), strict=True):
            log_prob = float(forced.log_probs[draft.attempt.request.unscored :].sum(dtype=float))
            draft.hypothesis = finish(draft.hypothesis.ids, log_prob, self.settings.length_penalty)
        return drafts

    def written(self, attempt: Attempt, text: str, log_prob: float) -> Draft | None:
        """A draft of a text that no one search gave."""
        request, longest = attempt.request, self.runner.model.config.max_length
        ids = [*request.prefix[: request.unscored], *self.tokenizer.encode_target(text)]
        if len(ids) + 1 >= longest:
            return None
        hypothesis = finish(ids, log_prob, self.settings.length_penalty)
        return Draft(attempt.asking(max_length=longest), hypothesis)

    def forced(self, drafts: Sequence[Draft], attention: bool) -> Iterator[Forced]:
        eos = self.tokenizer.eos_id
        for start in range(0, len(drafts), _ATTENTIONS_AT_ONCE):
            some = drafts[start : start + _ATTENTIONS_AT_ONCE]
            pairs = [(draft.attempt.request.source, [*draft.hypothesis.ids, eos]) for draft in some]
            yield from self.runner.force(pairs, attention)

    def attentions(self, drafts: Sequence[Draft]) -> Iterator[Attention]:
        for draft, forced in zip(drafts, self.forced(drafts, True), strict=True):
            yield Attention.of(forced, draft.presenter, draft.segment.text, draft.hypothesis.ids)

    def _search(self, attempts: Sequence[Attempt], settings: SearchSettings) -> list[list[Draft]]:
        found = self.runner.search([each.request for each in attempts], settings)
        pairs = zip(attempts, found, strict=True)
        return [[Draft(attempt, each) for each in hypotheses] for attempt, hypotheses in pairs]

    def _invisible_ids(self) -> list[int]:
        """Tokens that show nothing on their own, apart from the space and the end token."""
        tokenizer = self.tokenizer
        return [
            id_
            for id_ in range(min(len(tokenizer.target_pieces), self.runner.model.config.vocab_size))
            if not VISIBLE.search(tokenizer.decode_line([id_]))
            and id_ != tokenizer.eos_id
            and tokenizer.spell(id_) != b" "
        ]


def _is_visible(draft: Draft) -> bool:
    return bool(VISIBLE.search(draft.text))


def _filled_from(spares: Sequence[Draft], drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts, with spares in the places of the empty ones. New ones go first."""
    own = [*filter(_is_visible, drafts)]
    others = sorted(spares, key=lambda other: any(other.text == draft.text for draft in own))
    return sorted([*own, *others][: len(drafts)], key=lambda draft: -draft.hypothesis.score)
