"""Batches by token count and length, in an order that follows from the seed alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from zhuyi.search.engine import Ids, padded
from zhuyi.training.dataset import Dataset, Example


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


class BatchStream:
    """An endless run of groups. Its whole state is `epoch` and `position`."""

    def __init__(self, dataset: Dataset, weights: Sequence[float], tokens: int, seed: int) -> None:
        self._dataset, self._tokens, self._seed = dataset, tokens, seed
        self._weights = weights or [1.0] * len(dataset.sizes)
        self.seek(0, 0)

    def seek(self, epoch: int, position: int) -> None:
        self.epoch, self.position = epoch, position
        self._groups: list[Ids] = []

    def take(self) -> Ids:
        self._groups = self._groups or self._plan_epoch()
        group = self._groups[self.position]
        self.position += 1
        if self.position == len(self._groups):
            self.seek(self.epoch + 1, 0)
        return group

    def _plan_epoch(self) -> list[Ids]:
        random = np.random.default_rng([self._seed, self.epoch])
        chosen, start = [], 0
        for size, weight in zip(self._dataset.sizes, self._weights, strict=True):
            chosen.append(start + np.resize(random.permutation(size), int(np.ceil(size * weight))))
            start += size
        indices = random.permutation(np.concatenate(chosen))
        groups = group_by_length(self._dataset.lengths, indices, self._tokens)
        return [groups[index] for index in random.permutation(len(groups))]
