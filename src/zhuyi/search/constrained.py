"""Beam search in which given phrases must appear, by dynamic beam allocation (Post and Vilar 2018).

Hypotheses are banked by how many required tokens they hold, and every bank gets a share of the
beam. So one that has paid for a phrase competes with its like, not with those that haven't yet.
A phrase begun far from its expected place is marked down: left alone, the search tends to tack
phrases on at the end. The native engine does the same in native/beam.cpp and native/phrases.cpp.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zhuyi.search.engine import NO_ID, Decoder, padded
from zhuyi.search.rules import Finished, Phrase, Request, Rules, Steps
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.spacing import needs_space
from zhuyi.tokenizing.tokenizer import Tokenizer

_MIN_BEAM = 5  # the banks need some room, even where the user asked for greedy search
_SPARE_CANDIDATES = 6  # for those that would run on from the end of a phrase
_PENALTY_PER_DISPLACED_TOKEN = 1.5  # in log-probability


@dataclass(frozen=True)
class _State:
    owner: int
    parent: int  # its row in the last step
    ids: tuple[int, ...]
    log_prob: float
    unmet: tuple[Phrase, ...]
    current: Phrase | None = None  # the one that the last token belongs to
    committed: tuple[int, ...] = ()  # the rest of it
    displacement: float = 0  # how many tokens from their places its phrases began

    @property
    def owed(self) -> int:
        return len(self.committed) + sum(len(phrase.ids) for phrase in self.unmet)

    @property
    def deduction(self) -> float:
        overdue = sum(
            phrase.sureness * max(len(self.ids) - phrase.place - len(phrase.ids), 0)
            for phrase in self.unmet
        )
        return _PENALTY_PER_DISPLACED_TOKEN * (self.displacement + overdue)

    @property
    def adjusted_log_prob(self) -> float:
        return self.log_prob - self.deduction

    def then(self, row: int, token: int, log_prob: float, begun: Phrase | None = None) -> "_State":
        ids = (*self.ids, token)
        child = replace(self, parent=row, ids=ids, log_prob=self.log_prob + log_prob)
        if self.committed:
            return replace(child, committed=self.committed[1:])
        by_chance = [] if self.current else [p for p in self.unmet if ids[-len(p.ids) :] == p.ids]
        met = begun or min(by_chance, key=lambda p: abs(len(ids) - p.place), default=None)
        if not met:
            return replace(child, current=None)
        start = len(self.ids) if begun else len(ids) - len(met.ids)
        index = self.unmet.index(met)
        return replace(
            child,
            unmet=self.unmet[:index] + self.unmet[index + 1 :],
            current=met,
            committed=begun.ids[1:] if begun else (),
            displacement=self.displacement + met.sureness * abs(start - met.place),
        )


def constrained_beam(settings: SearchSettings) -> int:
    return max(settings.beam, settings.n_best, _MIN_BEAM)


def ends_a_word(phrase: Phrase, tokenizer: Tokenizer) -> bool:
    """Whether letters straight after the phrase would make it part of a longer word."""
    return phrase.is_whole and needs_space(tokenizer.decode(phrase.ids), "a")


def constrained_steps(
    decoder: Decoder, tokenizer: Tokenizer, requests: Sequence[Request], settings: SearchSettings
) -> Steps:
    rules, eos = Rules(requests, tokenizer, settings.no_repeat_ngram), tokenizer.eos_id
    decoding = decoder.start([request.source for request in requests], rules.max_steps)
    beam, finished = constrained_beam(settings), Finished(requests, settings)
    live = [_State(i, i, (), 0.0, r.phrases) for i, r in enumerate(requests)]
    while live:
        history = np.array([state.ids for state in live], np.int64).reshape(len(live), -1)
        forced = [_forced(state, requests[state.owner], eos) for state in live]
        wanted = [
            own or [*(p.ids[0] for p in state.unmet), eos]
            for state, own in zip(live, forced, strict=True)
        ]
        step = decoding.step(
            np.array([state.parent for state in live]),
            np.array([state.ids[-1] if state.ids else 0 for state in live]),
            min(beam + _SPARE_CANDIDATES, decoder.vocab_size),
            padded(wanted, NO_ID),
            rules.banned(np.array([state.owner for state in live]), history),
        )
        children: dict[int, list[_State]] = defaultdict(list)
        for row, (state, ids, log_probs, asked) in enumerate(
            zip(live, *(a.tolist() for a in step), strict=True)
        ):
            request, own = requests[state.owner], children[state.owner]
            if forced[row]:
                cost = 0.0 if len(state.ids) < request.unscored else asked[0]
                own.append(state.then(row, forced[row][0], cost))
            else:
                room = request.max_length - 1 - len(state.ids)
                own += _children(state, row, room, tokenizer, ids, log_probs, asked)
        live = []
        for owner, candidates in children.items():
            kept = _allocate(candidates, beam)
            for state in kept:
                *text, last = state.ids
                if last == eos and all(text != other.ids for other in finished[owner]):
                    finished.add(owner, text, state.log_prob, state.deduction)
            live += [
                state
                for state in kept
                if state.ids[-1] != eos and finished.can_be_beaten(owner, state.adjusted_log_prob)
            ]
        yield {owner: finished[owner] for owner in children.keys() - {s.owner for s in live}}


def _forced(state: _State, request: Request, eos: int) -> Sequence[int]:
    """The one token that must come next, or none."""
    done = len(state.ids)
    if done + 1 == request.max_length:
        return [eos]
    return request.prefix[done : done + 1] or state.committed[:1]


def _children(
    state: _State,
    row: int,
    room: int,  # tokens that still fit before the end token
    tokenizer: Tokenizer,
    ids: list[int],
    log_probs: list[float],
    wanted: list[float],  # for each unmet phrase's first token, and then for the end token
) -> Iterator[_State]:
    eos = tokenizer.eos_id
    after_a_word = state.current and ends_a_word(state.current, tokenizer)

    def may_follow(token: int) -> bool:
        return not (after_a_word and tokenizer.continues_a_word(token))

    for phrase, log_prob in zip(state.unmet, wanted, strict=False):
        if may_follow(phrase.ids[0]):
            yield state.then(row, phrase.ids[0], log_prob, begun=phrase)
    if state.current and not state.unmet:
        yield state.then(row, eos, wanted[0])
    if state.owed < room:  # otherwise there is only just room for the phrases
        for token, log_prob in zip(ids, log_probs, strict=True):
            if (token != eos or not state.unmet) and may_follow(token):
                yield state.then(row, token, log_prob)


def _allocate(candidates: list[_State], beam: int) -> list[_State]:
    """The best of each bank, the fullest bank first; then the second best of each; and so on."""
    ranks: dict[int, int] = defaultdict(int)
    placed, seen = [], set()
    for state in sorted(candidates, key=lambda state: -state.adjusted_log_prob):
        if state.log_prob > -math.inf and (key := (state.ids, state.committed)) not in seen:
            seen.add(key)
            owed = state.owed
            placed.append((ranks[owed], owed, state))
            ranks[owed] += 1
    placed.sort(key=lambda entry: entry[:2])
    # With more banks than places, each bank still keeps its best, up to four times the beam.
    return [state for *_, state in placed[: min(max(beam, len(ranks) + 1), 4 * beam)]]
