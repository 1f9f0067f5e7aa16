"""Batches of two fixed shapes for a GPU: rows of one width, each packed with several pairs."""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from zhuyi.nn import Masks, Transformer
from zhuyi.training.data.dataset import Example
from zhuyi.training.optimizing.batches import Pools, Position

ROW_TOKENS = 128  # attention's kernels work in tiles of this size, so a narrower row gains nothing
MAX_PROCESSES = 12
PADDING = -1  # in place of a position


class PackedBatch(NamedTuple):
    array: NDArray[np.int32]  # (source and target, ids and positions, rows, width)
    tokens: int  # real target tokens


def is_packable(model: Transformer) -> bool:
    """Packed rows go to `encode` and `decode`, past any `forward` of a subclass."""
    return model.packable and type(model).forward is Transformer.forward


@dataclass(frozen=True)
class _PackedMasks(Masks):
    blocks: Tensor | None = None  # (B, 1, Q, K): made once, and not in each layer

    def visible(self, q: Tensor, k: Tensor) -> Tensor | None:
        return self.blocks


def packed_masks(source: Tensor, target: Tensor) -> tuple[Masks, Masks, Masks]:
    """From each side's positions: the masks of the encoder, the decoder and cross-attention."""
    # The pairs of a row are counted from 1, with 0 for padding.
    source_pairs, target_pairs = ((p == 0).cumsum(1) * (p != PADDING) for p in (source, target))

    def same_pair(queries: Tensor, keys: Tensor) -> Tensor:
        # Padding sees everything, so that its softmax is finite. It counts for nothing later.
        return ((queries[:, :, None] == keys[:, None]) | (queries[:, :, None] == 0))[:, None]

    return (
        _PackedMasks(positions=source.clamp(min=0), blocks=same_pair(source_pairs, source_pairs)),
        _PackedMasks(
            positions=target.clamp(min=0), blocks=same_pair(target_pairs, target_pairs).tril()
        ),
        _PackedMasks(blocks=same_pair(target_pairs, source_pairs)),
    )


class Packer:
    """Pairs too long for a usual row go into batches of fewer and wider rows."""

    def __init__(self, pools: Pools, tokens: int) -> None:
        self.pools, self._tokens = pools, tokens
        self._wide = 16 * math.ceil(pools.longest / 16)
        self.width = min(ROW_TOKENS, self._wide)

    def batches(self, epoch: int, pool: int) -> list[PackedBatch]:
        examples = self.pools.examples(epoch, pool)
        filler = _RowFiller(examples, self.width)
        wide_rows = [filler.fill(self._wide, index) for index in filler.overlong]
        while len(wide_rows) % self._rows(self._wide) and (row := filler.fill(self._wide)):
            wide_rows.append(row)
        rows = list(iter(lambda: filler.fill(self.width), []))
        batches = [
            self._as_batch([[examples[i] for i in row] for row in some[start::count]], width)
            for some, width in ((rows, self.width), (wide_rows, self._wide))
            for count in [math.ceil(len(some) / self._rows(width))]
            for start in range(count)
        ]
        return [batches[index] for index in self.pools.shuffled(epoch, pool, len(batches))]

    def _rows(self, width: int) -> int:
        return max(1, round(self._tokens / width))

    def _as_batch(self, rows: Sequence[Sequence[Example]], width: int) -> PackedBatch:
        array = np.zeros((2, 2, self._rows(width), width), np.int32)
        array[:, 1] = PADDING
        for side in (0, 1):
            sentences = [example[side] for row in rows for example in row]
            lengths = np.array([len(sentence) for sentence in sentences])
            filled = np.array([sum(len(example[side]) for example in row) for row in rows])
            ids, positions = array[side, :, : len(rows)]
            real = np.arange(width) < filled[:, None]
            ids[real] = np.fromiter(chain.from_iterable(sentences), np.int32)
            positions[real] = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(
                lengths
            )
        return PackedBatch(array, int(lengths.sum()))


class _RowFiller:
    """Takes pairs in their random order while they fit, and then the largest that still does."""

    def __init__(self, examples: Sequence[Example], width: int) -> None:
        self._lengths = [(len(source), len(target)) for source, target in examples]
        self._by_size: list[dict[int, None]] = [{} for _ in range(width + 1)]
        self.overlong, self._waiting = [], []
        for index, size in enumerate(map(max, self._lengths)):
            if size > width:
                self.overlong.append(index)
            else:
                self._waiting.append(index)
                self._by_size[size][index] = None

    def fill(self, width: int, first: int | None = None) -> list[int]:
        row, source_room, target_room = [], width, width
        index = self._take(width, width) if first is None else first
        while index is not None:
            row.append(index)
            source_room -= self._lengths[index][0]
            target_room -= self._lengths[index][1]
            index = self._take(source_room, target_room)
        return row

    def _take(self, source_room: int, target_room: int) -> int | None:
        while self._waiting:
            source, target = self._lengths[index := self._waiting[-1]]
            if index in (alike := self._by_size[max(source, target)]):
                if source > source_room or target > target_room:
                    break
                del alike[index]
                return self._waiting.pop()
            self._waiting.pop()  # it has topped up an earlier row
        for alike in self._by_size[min(source_room, target_room) :: -1]:
            if alike:
                return alike.popitem()[0]
        return None


class PackedStream:
    """An endless run of batches. Other processes make them ahead, a pool each."""

    def __init__(self, packer: Packer, processes: int) -> None:
        self._packer = packer
        # Without fork, each process would run the user's script again.
        self._processes = min(processes, MAX_PROCESSES) if sys.platform == "linux" else 0
        self._executor: ProcessPoolExecutor | None = None
        self.seek(Position())

    def seek(self, position: Position) -> None:
        self.position, self._batches = position, self._run(position)

    def take(self) -> PackedBatch:
        return next(self._batches)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def _run(self, start: Position) -> Iterator[PackedBatch]:
        for batches in self._pools(start):
            for batch in batches[self.position.batch :]:
                self.position = self.position._replace(batch=self.position.batch + 1)
                yield batch
            self.position = self._packer.pools.after(self.position)

    def _pools(self, position: Position) -> Iterator[list[PackedBatch]]:
        if self._processes and not self._executor:
            context = multiprocessing.get_context("fork")
            self._executor = ProcessPoolExecutor(self._processes, context, _start, (self._packer,))
        ahead: deque[Future[list[PackedBatch]]] = deque()
        while True:
            if not self._executor:
                yield self._packer.batches(position.epoch, position.pool)
            else:
                ahead.append(self._executor.submit(_batches, position.epoch, position.pool))
                if len(ahead) > self._processes:
                    yield ahead.popleft().result()
            position = self._packer.pools.after(position)


_packer: Packer  # of this worker process


def _start(packer: Packer) -> None:
    """A worker leaves signals to the trainer, and ends with it, also after `kill -9`."""
    global _packer
    _packer = packer
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def end_with_the_trainer() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    threading.Thread(target=end_with_the_trainer, daemon=True).start()


def _batches(epoch: int, pool: int) -> list[PackedBatch]:
    return _packer.batches(epoch, pool)
