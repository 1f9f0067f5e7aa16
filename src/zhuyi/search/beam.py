"""Beam search over a batch. With a beam of 1 it is greedy."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zhuyi.search.engine import Decoder, Ids
from zhuyi.search.rules import Finished, Hypothesis, Request, Rules, Steps, run_to_the_end
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


class Step(NamedTuple):
    """What one step decided. `live` and `ended` index the flattened candidates."""

    ids: Ids  # (rows, k)
    log_probs: NDArray[np.float64]  # (rows, k), of the whole hypothesis
    live: Ids  # the next step's rows
    ended: Ids


def beam_search(
    decoder: Decoder,
    tokenizer: Tokenizer,
    requests: Sequence[Request],
    settings: SearchSettings,
    watch: Callable[[Step], object] | None = None,
) -> list[list[Hypothesis]]:
    """Each request's `n_best` finished hypotheses, best first."""
    return run_to_the_end(beam_steps(decoder, tokenizer, requests, settings, watch))


def beam_steps(
    decoder: Decoder,
    tokenizer: Tokenizer,
    requests: Sequence[Request],
    settings: SearchSettings,
    watch: Callable[[Step], object] | None = None,
) -> Steps:
    rules = Rules(requests, tokenizer, settings.no_repeat_ngram)
    decoding = decoder.start([request.source for request in requests], rules.max_steps)
    k, finished = min(settings.beam, decoder.vocab_size), Finished(requests, settings)

    # A row is a live hypothesis. Rows are grouped by the sentence that owns them.
    parents = owners = np.arange(len(requests))
    history = np.zeros((len(requests), 0), dtype=np.int64)
    log_probs = np.zeros(len(requests))
    while running := set(owners.tolist()):
        ids, next_log_probs = rules.candidates(decoding, parents, owners, history, k)
        totals = (log_probs[:, None] + next_log_probs).ravel()  # (rows * k,)
        order = np.lexsort((-totals, owners.repeat(k)))  # by sentence, then best first
        kept = order[ranks_in_groups(owners[order // k]) < settings.beam]
        parents, tokens, log_probs = kept // k, ids.ravel()[kept], totals[kept]
        owners = owners[parents]

        ended = tokens == tokenizer.eos_id
        for row in np.flatnonzero(ended & (log_probs > -np.inf)):
            finished.add(owners[row], history[parents[row]].tolist(), float(log_probs[row]))
        live = ~ended & finished.can_be_beaten(owners, log_probs)
        if watch:
            watch(Step(ids, totals.reshape(-1, k), kept[live], kept[ended]))
        parents, owners, log_probs = parents[live], owners[live], log_probs[live]
        history = np.concatenate([history[parents], tokens[live, None]], axis=1)
        yield {owner: finished[owner] for owner in running.difference(owners.tolist())}


def ranks_in_groups(groups: Ids) -> Ids:
    """For sorted group numbers, each item's place in its group: 0 0 3 3 3 -> 0 1 0 1 2."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
