"""Learn a lexical shortlist: for each source token, the target tokens that come with it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from zhuyi.models.shortlist import Shortlist
from zhuyi.models.stored import StoredModel
from zhuyi.training.data.dataset import Dataset

Ids = NDArray[np.int64]

_BEST = 50  # targets for each source token, as in Firefox's lists
_FIRST = 320  # our subwords start with the tags and 256 bytes, and then the commonest pieces
_MOST_PAIRS = 500_000


def learn_shortlist(dataset: Dataset, model: StoredModel) -> Shortlist:
    """If the model has a shortlist already, all that it allows stays allowed."""
    config, tokenizer, before = model.config, model.tokenizer, model.shortlist
    chosen = np.random.default_rng(0).permutation(len(dataset))[:_MOST_PAIRS]
    pairs = [[np.unique(side) for side in dataset[index]] for index in chosen.tolist()]
    source_size = config.source_vocab_size or config.vocab_size
    sources, targets = zip(*pairs, strict=True)
    lists = _best_targets(sources, targets, source_size, config.vocab_size)
    if not tokenizer.is_shared:  # a name can then be copied only if its spelling is listed
        target_ids = {piece: id_ for id_, piece in enumerate(tokenizer.target_pieces)}
        for token, piece in enumerate(tokenizer.source_pieces):
            if piece in target_ids:
                lists[token] = np.union1d(lists[token], target_ids[piece])
    if before:
        old_lists = np.split(before.ids, before.offsets[1:])
        lists = [np.union1d(old, new) for old, new in zip(old_lists, lists, strict=False)]
    offsets = np.cumsum([0, *map(len, lists)]).astype(np.uint32)
    first = before.first if before else min(_FIRST, config.vocab_size)
    return Shortlist(offsets, np.concatenate(lists).astype(np.uint32), first, tokenizer.is_shared)


def _best_targets(
    sources: Sequence[Ids], targets: Sequence[Ids], source_size: int, vocab_size: int
) -> list[Ids]:
    """Each pair's target tokens are linked to the source token with the highest Dice coefficient.

    A list takes the targets that were linked to its token most often, and then the nearest others.
    """
    flat = np.concatenate(targets)
    frequencies = np.bincount(flat, minlength=vocab_size)
    best_dice, linked_to = np.zeros(len(flat)), np.zeros(len(flat), np.int64)
    nearest = []
    for token, (count, places) in enumerate(_places_beside(sources, targets, source_size)):
        met, inverse, together = np.unique(flat[places], return_inverse=True, return_counts=True)
        dice = 2 * together / (count + frequencies[met])
        nearest.append(_highest(met, dice))
        is_better = dice[inverse] > best_dice[places]
        best_dice[places[is_better]], linked_to[places[is_better]] = dice[inverse][is_better], token

    lists = []
    for linked, others in zip(_grouped(flat, linked_to, source_size), nearest, strict=True):
        commonest = _highest(*np.unique(linked, return_counts=True))
        lists.append(np.sort(np.append(commonest, others[~np.isin(others, commonest)])[:_BEST]))
    return lists


def _places_beside(
    sources: Sequence[Ids], targets: Sequence[Ids], source_size: int
) -> Iterator[tuple[int, Ids]]:
    """For each source token: how many pairs have it, and their places in the joined targets."""
    lengths = np.array([len(target) for target in targets])
    ends = lengths.cumsum()
    pair_numbers = np.arange(len(sources)).repeat([len(source) for source in sources])
    for pairs in _grouped(pair_numbers, np.concatenate(sources), source_size):
        shifts = ends[pairs] - lengths[pairs].cumsum()
        yield len(pairs), shifts.repeat(lengths[pairs]) + np.arange(lengths[pairs].sum())


def _grouped(values: Ids, keys: Ids, key_count: int) -> list[Ids]:
    ends = np.bincount(keys, minlength=key_count).cumsum()
    return np.split(values[keys.argsort(kind="stable")], ends[:-1])


def _highest(ids: Ids, scores: NDArray[np.float64] | Ids) -> Ids:
    return ids[np.argsort(-scores, kind="stable")[:_BEST]]
