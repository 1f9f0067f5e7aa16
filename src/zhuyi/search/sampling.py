"""Seeded sampling, with temperature, top-k and top-p."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zhuyi.search.engine import Decoder, Floats, Ids
from zhuyi.search.rules import Finished, Request, Rules, Steps
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


def sampling_steps(
    decoder: Decoder, tokenizer: Tokenizer, requests: Sequence[Request], settings: SearchSettings
) -> Steps:
    """`n_best` samples for each request, best first. Scores are the model's, not the sampler's."""
    rules = Rules(requests, tokenizer, settings.no_repeat_ngram)
    decoding = decoder.start([request.source for request in requests], rules.max_steps)
    k = min(settings.top_k, decoder.vocab_size) or None
    finished = Finished(requests, settings)

    parents = owners = np.arange(len(requests)).repeat(settings.n_best)
    history = np.zeros((len(owners), 0), dtype=np.int64)
    log_probs = np.zeros(len(owners))
    draws = uniform_draws(requests, settings.n_best, rules.max_steps)
    while running := set(owners.tolist()):
        ids, next_log_probs = rules.candidates(decoding, parents, owners, history, k)
        rows = np.arange(len(owners))
        chosen = _draw(next_log_probs, draws[:, history.shape[1]], settings)
        tokens, log_probs = ids[rows, chosen], log_probs + next_log_probs[rows, chosen]
        ended = tokens == tokenizer.eos_id
        for row in np.flatnonzero(ended):
            finished.add(owners[row], history[row].tolist(), float(log_probs[row]))
        parents = rows[~ended]
        owners, log_probs, draws = owners[parents], log_probs[parents], draws[parents]
        history = np.concatenate([history[parents], tokens[parents, None]], axis=1)
        yield {owner: finished[owner] for owner in running.difference(owners.tolist())}


def uniform_draws(requests: Sequence[Request], samples: int, steps: int) -> NDArray[np.float64]:
    """Each sample has a random stream of its own, so that its batch mates don't matter."""
    seeds = ([*request.seed, index] for request in requests for index in range(samples))
    return np.array([np.random.default_rng(seed).random(steps) for seed in seeds])


def _draw(log_probs: Floats, uniform: NDArray[np.float64], settings: SearchSettings) -> Ids:
    """One column for each row, by inverting the cumulative distribution at `uniform`."""
    shifted = log_probs.astype(np.float64) - log_probs.max(1, keepdims=True)
    weights = np.exp(shifted / settings.temperature)
    if settings.top_p < 1:
        descending = -np.sort(-weights, axis=1)
        mass = descending.cumsum(1)
        last = (mass < settings.top_p * mass[:, -1:]).sum(1, keepdims=True)
        weights[weights < np.take_along_axis(descending, last, axis=1)] = 0
    cumulative = weights.cumsum(1)
    columns: Ids = (cumulative > uniform[:, None] * cumulative[:, -1:]).argmax(1)
    return columns
