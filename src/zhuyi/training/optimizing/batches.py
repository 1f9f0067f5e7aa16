"""Batches by token count and length, in an order that follows from the seed alone."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from zhuyi.errors import require
from zhuyi.models.stored import StoredModel
from zhuyi.search.engine import Ids, padded
from zhuyi.training.data.augmentation import Augmenter
from zhuyi.training.data.dataset import Dataset, Example
from zhuyi.training.plan import Plan

_POOL_PAIRS, _POOL_BATCHES = 25_000, 24  # at least


class Batch(NamedTuple):
    source: Tensor  # (B, S)
    target: Tensor  # (B, T)
    source_lengths: Tensor | None  # None where nothing is padded, which saves the masks
    target_lengths: Tensor | None


def make_batch(examples: Sequence[Example], device: torch.device) -> Batch:
    def lengths(side: Sequence[Sequence[int]]) -> Tensor | None:
        sizes = [len(sentence) for sentence in side]
        return torch.tensor(sizes, device=device) if min(sizes) < max(sizes) else None

    sources, targets = zip(*examples, strict=True)
    source, target = (torch.from_numpy(padded(side, 0)).to(device) for side in (sources, targets))
    return Batch(source, target, lengths(sources), lengths(targets))


def group_by_length(lengths: NDArray[np.uint16], indices: Ids, tokens: int) -> list[Ids]:
    """Cut `indices` into groups of like length, of about `tokens` a side once padded."""
    source, target = lengths[indices].astype(np.int32).T
    # Source lengths go up, then down, so a group that spans two target lengths stays even.
    order = np.lexsort((np.where(target % 2, -source, source), target))
    # A target token is about twice the work of a source token. Groups of equal work end together.
    indices, widths = indices[order], ((2 * target + source) / 3)[order]
    groups, start = [], 0
    while start < len(indices):
        window = widths[start : start + int(tokens // widths[start]) + 1]
        cost = np.maximum.accumulate(window) * np.arange(1, len(window) + 1)
        end = start + max(1, int((cost <= tokens).sum()))
        groups.append(indices[start:end])
        start = end
    return groups


class Position(NamedTuple):
    """The whole state of a stream of batches."""

    epoch: int = 0
    batch: int = 0  # within the pool
    pool: int = 0


class Pools:
    """Each epoch's pairs in a random order, cut into pools that are augmented, then batched."""

    def __init__(
        self, dataset: Dataset, model: StoredModel, plan: Plan, whole_epochs: bool
    ) -> None:
        self.dataset, self.whole_epochs, self._seed = dataset, whole_epochs, plan.seed
        self._directions = model.directions
        self._augmenter = Augmenter(model) if plan.augment else None
        self.longest = int(dataset.lengths.max())  # of any side of any example
        if plan.augment:
            self.longest = min(self.longest * 3 // 2, model.config.max_length)
        self._counts = [
            math.ceil(size * section.weight)
            for size, section in zip(dataset.sizes, dataset.sections, strict=True)
        ]
        require(sum(self._counts), "Every corpus has the weight 0.")
        pairs_per_batch = plan.batch_tokens * sum(self._counts) / dataset.epoch_tokens
        pool_pairs = max(_POOL_PAIRS, _POOL_BATCHES * pairs_per_batch)
        self._per_epoch = 1 if whole_epochs else max(1, int(sum(self._counts) // pool_pairs))
        self._cached: tuple[int, Ids] = (-1, np.zeros(0, np.int64))

    def after(self, position: Position) -> Position:
        """The start of the next pool."""
        if position.pool + 1 < self._per_epoch:
            return Position(position.epoch, 0, position.pool + 1)
        return Position(position.epoch + 1)

    def order(self, epoch: int) -> tuple[Ids, np.random.Generator]:
        random = np.random.default_rng([self._seed, epoch])
        chosen, start = [], 0
        for size, count in zip(self.dataset.sizes, self._counts, strict=True):
            chosen.append(start + np.resize(random.permutation(size), count))
            start += size
        return random.permutation(np.concatenate(chosen)), random

    def examples(self, epoch: int, pool: int) -> list[Example]:
        if self._cached[0] != epoch:
            self._cached = epoch, self.order(epoch)[0]
        indices, dataset = self._cached[1][pool :: self._per_epoch], self.dataset
        examples = [dataset[index] for index in indices.tolist()]
        if not self._augmenter:
            return examples
        chance, previous = Random(f"{self._seed}/{epoch}/{pool}"), dict[int, Example]()
        numbers = np.searchsorted(np.cumsum(dataset.sizes), indices, side="right").tolist()
        for index, (example, number) in enumerate(zip(examples, numbers, strict=True)):
            if (section := dataset.sections[number]).may_augment:
                direction, other = (
                    self._directions[section.direction],
                    previous.get(number, example),
                )
                varied = self._augmenter.vary(example, direction, other, chance)
                if varied is not example and max(map(len, varied)) <= self.longest:
                    examples[index] = varied
                previous[number] = example
        return examples

    def shuffled(self, epoch: int, pool: int, count: int) -> Ids:
        return np.random.default_rng([self._seed, epoch, pool, 1]).permutation(count)


class BatchStream:
    """An endless run of groups of like length."""

    def __init__(self, pools: Pools, tokens: int) -> None:
        self._pools, self._tokens = pools, tokens
        self.seek(Position())

    def seek(self, position: Position) -> None:
        self.position = position
        self._groups: list[Ids] = []

    def take(self) -> list[Example]:
        if not self._groups:
            self._plan_pool()
        position = self.position  # one saved on another kind of device may lie past the end
        group = self._groups[min(position.batch, len(self._groups) - 1)]
        examples = [self._examples[index] for index in group.tolist()]
        self.position = position._replace(batch=position.batch + 1)
        if self.position.batch >= len(self._groups):
            self.seek(self._pools.after(position))
        return examples

    def _plan_pool(self) -> None:
        pools, (epoch, _, pool) = self._pools, self.position
        self._examples: Dataset | list[Example]
        if pools.whole_epochs:  # with no augmentation, only the indices need to be in memory
            self._examples, (indices, random) = pools.dataset, pools.order(epoch)
            groups = group_by_length(pools.dataset.lengths, indices, self._tokens)
            order = random.permutation(len(groups))
        else:
            self._examples = pools.examples(epoch, pool)
            lengths = np.array([(len(s), len(t)) for s, t in self._examples], np.uint16)
            groups = group_by_length(lengths, np.arange(len(lengths)), self._tokens)
            order = pools.shuffled(epoch, pool, len(groups))
        self._groups = [groups[index] for index in order]
