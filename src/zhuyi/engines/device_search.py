"""Greedy search, beam search and sampling as tensor operations, with no read-back in a step.

Each sentence has a slot, with one row for each hypothesis. A test holds the results equal to
those of `zhuyi.search`. Axis names: N slots, W hypotheses, T target positions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zhuyi.engines.devices import upload
from zhuyi.engines.slot_decoder import Context, SlotDecoder, mean_log_probs
from zhuyi.models.shortlist import Listed
from zhuyi.nn import Transformer
from zhuyi.search.engine import NO_ID, Ids, padded
from zhuyi.search.rules import Hypothesis, Request, forced_tokens
from zhuyi.search.sampling import uniform_draws
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer

_LOGIT_BLOCK = 128


class Capacity(NamedTuple):
    slots: int
    source: int  # tokens in each
    target: int


class DeviceSearch:
    def __init__(
        self,
        models: Sequence[Transformer],
        tokenizer: Tokenizer,
        settings: SearchSettings,
        capacity: Capacity,
        shortlist: Listed | None = None,
    ) -> None:
        self.capacity, self._settings, self._eos = capacity, settings, tokenizer.eos_id
        slots, width, length = capacity.slots, settings.width, capacity.target
        self._models, self._shortlist = models, shortlist
        self._decoders = [
            SlotDecoder(model, slots * capacity.source, slots * width * length) for model in models
        ]
        self._device, self._vocab_size = models[0].output_weight.device, models[0].config.vocab_size

        def full(value: float, *shape: int) -> Tensor:
            return torch.full(shape, value, device=self._device)

        self._banned = torch.tensor(tokenizer.banned_ids, dtype=torch.long, device=self._device)
        self._is_blank = full(False, self._vocab_size)
        self._is_blank[tokenizer.blank_ids(self._vocab_size)] = True
        self._listed = full(True, slots, self._vocab_size if shortlist else 0)
        self.is_done = full(True, slots)
        self._position, self._cap, self._source_length = (full(n, slots) for n in (0, 1, 1))
        self._min_length, self._unscored = full(0, slots), full(0, slots)
        self._forced = full(self._eos, slots, length)
        self._log_probs = full(-math.inf, slots, width)  # minus infinity for a row that isn't live
        self._has_text = full(False, slots, width)
        self._ids, self._cells = (full(0, slots, width, length).int() for _ in range(2))
        self._draws = full(0.0, slots, width, length * settings.sampling)
        self._best_ids = full(0, slots, settings.n_best, length).int()
        self._best = full(-math.inf, slots, settings.n_best, 3)  # score, log-probability, length

    def admit(self, slots: Ids, requests: Sequence[Request]) -> None:
        sources = [request.source for request in requests]
        facts = [(len(r.source), r.max_length, r.min_length, r.unscored) for r in requests]
        columns = slots, facts, forced_tokens(requests, self._eos, self.capacity.target)
        table = self.upload(np.column_stack([*columns, padded(sources, 0)]))
        counts, forced, source = table.tensor_split([5, 5 + self.capacity.target], dim=1)
        places, lengths, caps, shortest, unscored = counts.T
        cells = places[:, None] * self.capacity.source + self._range(source.size(1))
        for decoder in self._decoders:
            decoder.encode(source, lengths, cells)
        self._source_length[places], self._cap[places] = lengths, caps
        self._min_length[places], self._unscored[places] = shortest, unscored
        self._forced[places] = forced
        if self._shortlist:
            self._listed[places] = self.upload(np.stack([*map(self._shortlist, sources)]))
        for state, value in ((self._position, 0), (self.is_done, 0), (self._has_text, 0)):
            state.index_fill_(0, places, value)
        self._best.index_fill_(0, places, -math.inf)
        self._log_probs.index_fill_(0, places, 0)
        if self._settings.sampling:
            draws = uniform_draws(requests, self._settings.n_best, self.capacity.target)
            self._draws[places] = self.upload(draws.astype(np.float32)).view_as(self._draws[places])
        else:  # a beam starts as one hypothesis
            self._log_probs[:, 1:].index_fill_(0, places, -math.inf)

    def results(self, slots: Ids) -> list[list[Hypothesis]]:
        places = self.upload(slots)
        best = self._best[places].cpu().numpy()
        longest = int(best[..., 2].max(initial=0))
        ids = self._best_ids[places, :, :longest].tolist()
        return [
            [
                Hypothesis(tokens[: int(length)], log_prob, score)
                for tokens, (score, log_prob, length) in zip(*sentence, strict=True)
                if score > -math.inf
            ]
            for sentence in zip(ids, best.tolist(), strict=True)
        ]

    def step(self, slots: Tensor, source_tokens: int, target_tokens: int) -> None:
        """One more token in each slot. No slot's source or target is longer than those given."""
        settings, width, count = self._settings, self._settings.width, len(slots)
        position, cap = self._position[slots], self._cap[slots]  # (N,)
        here = (self._range(self.capacity.target) == position[:, None])[:, None]  # (N, 1, T)
        rows = slots[:, None] * width + self._range(width)  # (N, W)
        new_cells = rows * self.capacity.target + position[:, None]
        ids = self._ids[slots]
        cells = torch.where(here, new_cells[..., None].int(), self._cells[slots])
        last = (position - 1).clamp(min=0)[:, None, None].expand(count, width, 1)
        lengths = self._source_length[slots]
        source_cells = slots[:, None] * self.capacity.source + self._range(source_tokens)
        contexts = (
            self._context(cells[..., :target_tokens], position + 1),
            self._context(source_cells.int()[:, None].expand(-1, width, -1), lengths),
        )
        previous = ids.gather(2, last).flatten()
        states = [d.states(previous, new_cells.flatten(), *contexts) for d in self._decoders]
        listed = self._listed[slots].repeat_interleave(width, 0) if self._shortlist else None
        log_probs = mean_log_probs(self._models, states, listed)  # (N * W, V)

        has_text = self._has_text[slots]
        tokens, gains = self._candidates(log_probs, listed, slots, position, ids, has_text)
        if settings.sampling:
            draws = self._draws[slots].gather(2, position[:, None, None].expand_as(last)).flatten()
            chosen = self._draw(gains, draws)[:, None]
            tokens, gains = tokens.gather(1, chosen), gains.gather(1, chosen)
        totals = (self._log_probs[slots].view(-1, 1) + gains).view(count, -1)
        tokens = tokens.view(count, -1)
        if not settings.sampling and width > 1:
            totals, order = totals.topk(width)
            parents, tokens = order // gains.size(1), tokens.gather(1, order)
            has_text = has_text.gather(1, parents)
            ids, cells = (t.gather(1, parents[..., None].expand_as(t)) for t in (ids, cells))

        ended = tokens == self._eos
        to_beat = self._keep_best(slots, ids, totals.masked_fill(~ended, -math.inf), position)
        # A log-probability only falls, so this is the best score that a row can still reach.
        reachable = totals / self._penalty(cap)[:, None]
        live = ~ended & (reachable > (-math.inf if settings.sampling else to_beat))
        self._log_probs[slots] = totals.masked_fill(~live, -math.inf)
        self._ids[slots] = torch.where(here, tokens[..., None].int(), ids)
        self._cells[slots] = cells
        self._has_text[slots] = has_text | ~self._is_blank[tokens]
        self._position[slots] = position + live.any(1)
        self.is_done[slots] = ~live.any(1)

    def _context(self, cells: Tensor, lengths: Tensor) -> Context:  # (N, W, L), (N,)
        real = self._range(cells.size(2)) < lengths[:, None, None]
        cells = torch.where(real, cells, cells[..., :1]).flatten(0, 1).contiguous()
        lengths = lengths[:, None].expand(-1, self._settings.width)
        return Context(cells, lengths.flatten().contiguous())

    def _candidates(
        self,
        log_probs: Tensor,
        listed: Tensor | None,
        slots: Tensor,
        position: Tensor,
        history: Tensor,
        has_text: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Each row's allowed tokens and their log-probabilities, as in `Rules.candidates`."""
        settings, rows = self._settings, len(log_probs)
        forced = self._forced[slots, position][:, None].expand_as(has_text).reshape(rows, 1)
        cost = log_probs.gather(1, forced.clamp(min=0)).view_as(has_text)
        cost = cost.masked_fill((position < self._unscored[slots])[:, None], 0).view(rows, 1)
        if listed is not None:
            log_probs.masked_fill_(~listed, -math.inf)
        log_probs.index_fill_(1, self._banned, -math.inf)
        may_end = has_text & (position >= self._min_length[slots])[:, None]
        log_probs[:, self._eos].masked_fill_(~may_end.flatten(), -math.inf)
        if 0 < settings.no_repeat_ngram <= self.capacity.target:
            self._ban_repeats(log_probs, history.long(), position)
        k = min(settings.top_k if settings.sampling else settings.beam, self._vocab_size)
        if k:
            # The best k lie in the k blocks with the largest maxima, which are quick to find,
            # or in the remainder after the last whole block.
            whole = self._vocab_size - self._vocab_size % _LOGIT_BLOCK
            blocks = log_probs[:, :whole].view(rows, whole // _LOGIT_BLOCK, _LOGIT_BLOCK)
            best = blocks.amax(2).topk(min(k, blocks.size(1))).indices
            ids = (best[..., None] * _LOGIT_BLOCK + self._range(_LOGIT_BLOCK)).flatten(1)
            remainder = whole + self._range(self._vocab_size - whole)
            ids = torch.cat([ids, remainder.expand(rows, -1)], 1)
            gains, order = log_probs.gather(1, ids).topk(k)
            ids = ids.gather(1, order)
        else:
            ids, gains = self._range(log_probs.size(1)).expand_as(log_probs), log_probs
        only_the_forced = F.pad(cost, (0, gains.size(1) - 1), value=-math.inf)
        is_free = forced == NO_ID
        gains = torch.where(is_free, gains, only_the_forced)
        ids = torch.where(is_free, ids, forced)
        return ids, gains.nan_to_num(-math.inf, -math.inf, -math.inf)

    def _ban_repeats(self, log_probs: Tensor, history: Tensor, position: Tensor) -> None:
        n, position = self._settings.no_repeat_ngram, position[:, None, None]
        grams = history.unfold(2, n, 1)  # (N, W, grams, n)
        latest = (position - n + 1 + self._range(n - 1)).clamp(min=0)
        tail = history.gather(2, latest.expand(-1, history.size(1), -1))  # (N, W, n - 1)
        is_written = self._range(grams.size(2)) + n <= position
        repeats = (grams[..., :-1] == tail[:, :, None]).all(-1) & is_written
        bans = torch.where(repeats, -math.inf, 0)
        log_probs.scatter_add_(1, grams[..., -1].flatten(0, 1), bans.flatten(0, 1))

    def _draw(self, log_probs: Tensor, uniform: Tensor) -> Tensor:
        settings = self._settings
        weights = ((log_probs - log_probs.amax(1, keepdim=True)) / settings.temperature).exp()
        if settings.top_p < 1:
            descending = weights.sort(descending=True).values
            mass = descending.cumsum(1)
            last = (mass < settings.top_p * mass[:, -1:]).sum(1, keepdim=True)
            weights = weights.masked_fill(weights < descending.gather(1, last), 0)
        cumulative = weights.cumsum(1)
        reached = cumulative >= uniform[:, None] * cumulative[:, -1:]
        return (reached & (weights > 0)).byte().argmax(1)

    def _keep_best(self, slots: Tensor, ids: Tensor, log_probs: Tensor, position: Tensor) -> Tensor:
        """Rank the rows that have just ended among the finished. Returns the n-th best score."""
        lengths = position[:, None].expand_as(log_probs).float()
        new = torch.stack([log_probs / self._penalty(lengths + 1), log_probs, lengths], dim=2)
        facts = torch.cat([self._best[slots], new], 1)
        ids = torch.cat([self._best_ids[slots], ids], 1)
        scores, order = facts[..., 0].topk(self._settings.n_best)
        for state, table in ((self._best, facts), (self._best_ids, ids)):
            state[slots] = table.gather(1, order[..., None].expand(-1, -1, table.size(2)))
        return scores[:, -1:]

    def _penalty(self, lengths: Tensor) -> Tensor:
        penalty: Tensor = ((5 + lengths) / 6) ** self._settings.length_penalty
        return penalty

    def _range(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)

    def upload(self, array: np.ndarray) -> Tensor:
        return upload(torch.from_numpy(array), self._device)
