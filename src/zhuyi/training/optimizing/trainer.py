"""One update: gradients over the parts of a batch, and the optimiser's step."""

import logging
import math
import zlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from zhuyi.engines.devices import has_bfloat16, upload
from zhuyi.errors import require
from zhuyi.nn import Transformer
from zhuyi.training.data.dataset import Example
from zhuyi.training.optimizing import kernels
from zhuyi.training.optimizing.batches import Batch, BatchStream, Pools, make_batch
from zhuyi.training.optimizing.dropout import NoisePool, set_dropout
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.optimizers import Optimizer
from zhuyi.training.optimizing.packing import PackedBatch, PackedStream, Packer
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.plan import Hardware, Plan

Part = list[Example] | PackedBatch

_UPDATES_IN_FLIGHT = 4  # on a GPU

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    step: int
    loss: float  # a token; NaN if the update was skipped
    tokens: int
    rate: float


class Trainer:
    """A batch is `plan.accumulate` parts, dealt out to threads or to processes.

    A small model's operations are too short to split over cores well. So on a CPU each part
    runs on a worker thread of its own, which meets the others only once an update. For a GPU
    the host only queues work, and reads each loss a few updates later.
    """

    def __init__(
        self,
        model: Transformer,
        pools: Pools,
        plan: Plan,
        hardware: Hardware,
        group: ProcessGroup,
        packs: bool = False,  # several pairs to a row, which gives batches a fixed shape
    ) -> None:
        self.model, self._plan, self._group, self._device = model, plan, group, group.device
        self._on_cpu, self._parts = hardware.on_cpu, plan.accumulate
        if packs:  # however many workers the run began with, each of today's gets as many parts
            self._parts = group.size * math.ceil(plan.accumulate / group.size)
        part_tokens = max(1, plan.batch_tokens // self._parts)
        self._packer = Packer(pools, part_tokens)
        self.stream: BatchStream | PackedStream = BatchStream(pools, part_tokens)
        if packs:
            self.stream = PackedStream(self._packer, hardware.threads - 1)

        worker_threads = min(hardware.worker_threads, plan.accumulate)
        self._pool = ThreadPoolExecutor(worker_threads) if worker_threads > 1 else None
        self._threads_per_worker = max(1, hardware.threads // worker_threads)
        # The kernels use one thread each, so with more to a worker PyTorch's are kept.
        may_be_native = plan.kernels and hardware.on_cpu and self._threads_per_worker == 1
        self._instructions = kernels.choose(plan.instructions) if may_be_native else ""
        self.native = bool(self._instructions)
        matmul = (
            partial(kernels.matmul, self._instructions) if self.native else kernels.plain_matmul
        )

        self._noise = None
        if hardware.on_cpu and plan.dropout:
            rows = max(4 * part_tokens, pools.longest)
            self._noise = NoisePool(plan.dropout, rows * model.config.d_model, plan.seed)
        set_dropout(model, plan.dropout, pooled=hardware.on_cpu)
        group.copy_from_leader(model.state_dict().values())
        self._loss = TranslationLoss(model, plan.label_smoothing, matmul, hardware.on_cpu)
        self.optimizer = Optimizer(model, plan, self._pool.map if self._pool else map, matmul)

        self._tokens = 1  # of this update
        self._pieces = 1  # that each part is cut into, to fit in memory
        self._in_flight: deque[tuple[Outcome, Tensor, torch.cuda.Event | None]] = deque()

    def update(self, step: int, rate: float) -> list[Outcome]:
        """Returns the outcomes that are known by now. A non-finite loss changes nothing."""
        torch.set_num_threads(self._threads_per_worker)
        if not self.model.training:
            self.model.train()
        parts: list[Part] = [self.stream.take() for _ in range(self._parts)]
        tokens = self._tokens = sum(map(_target_tokens, parts))
        mine = range(self._group.rank, len(parts), self._group.size)
        seeds = [f"{self._plan.seed}/{step}/{index}" for index in mine]
        while not self._sum_gradients([parts[index] for index in mine], seeds):
            self._use_less_memory(max(map(_rows, parts)))
        self._group.sum_in_place(self.optimizer.sums)
        dtype = torch.float64 if self._on_cpu else torch.float32
        self.optimizer.step(upload(torch.tensor(rate, dtype=dtype), self._device))
        self._in_flight.append((Outcome(step, math.nan, tokens, rate), *self._loss_on_its_way()))
        return self.finish(leaving=0 if self._on_cpu else _UPDATES_IN_FLIGHT)

    def finish(self, leaving: int = 0) -> list[Outcome]:
        outcomes = []
        while len(self._in_flight) > leaving:
            outcome, loss, arrived = self._in_flight.popleft()
            if arrived:
                arrived.synchronize()
            outcomes.append(outcome._replace(loss=float(loss) / outcome.tokens))
        return outcomes

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        if isinstance(self.stream, PackedStream):
            self.stream.close()

    def _sum_gradients(self, parts: Sequence[Part], seeds: Sequence[str]) -> bool:
        """False if the memory ran out."""
        self.optimizer.sums.zero_()
        try:
            if self._pool:  # added in a fixed order, whichever thread ends first
                for found in self._pool.map(self._in_worker_thread, parts, seeds):
                    self.optimizer.accumulate(*found)
            else:
                for part, seed in zip(parts, seeds, strict=True):
                    with self._dropout_from(seed):
                        self._add_in_pieces(part)
        except RuntimeError as error:  # MPS has no class of its own for it
            if self._on_cpu or "out of memory" not in str(error):
                raise
            return False
        return True

    def _in_worker_thread(self, part: list[Example], seed: str) -> tuple[Tensor, Sequence[Tensor]]:
        with self._dropout_from(seed):
            return self._loss_and_gradients(make_batch(part, self._device))

    def _add_in_pieces(self, part: Part) -> None:
        if isinstance(part, PackedBatch):
            for piece in torch.from_numpy(part.array).chunk(self._pieces, 2):
                self._add(upload(piece, self._device))
        else:
            for start in range(min(self._pieces, len(part))):
                self._add(make_batch(part[start :: self._pieces], self._device))

    def _add(self, batch: Batch | Tensor) -> None:
        self.optimizer.accumulate(*self._loss_and_gradients(batch))

    def _loss_and_gradients(self, batch: Batch | Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        """The summed loss, and this batch's share in the gradient of the update's mean loss."""
        precision: AbstractContextManager[object] = nullcontext()
        if self.native:
            precision = kernels.NativeKernels(self._instructions)
        elif has_bfloat16(self._device):
            precision = torch.autocast(self._device.type, torch.bfloat16)
        with precision:
            loss = self._loss(batch)
        weights = self.optimizer.weights
        gradients = torch.autograd.grad(loss / self._tokens, weights, materialize_grads=True)
        return loss.detach(), gradients

    def _dropout_from(self, seed: str) -> AbstractContextManager[None]:
        """Dropout follows from `seed`, so a checkpoint needs no random state."""
        if self._device.type == "cuda":  # `torch.manual_seed` goes through every back end
            torch.cuda.manual_seed(zlib.crc32(seed.encode()))
        elif not self._on_cpu:
            torch.manual_seed(zlib.crc32(seed.encode()))
        return self._noise.in_use(seed) if self._noise else nullcontext()

    def _use_less_memory(self, rows: int) -> None:
        require(
            self._pieces < rows,
            f"{self._device} runs out of memory even on one row of a batch.",
            "Choose a smaller model or {max_length}, or use {device:cpu}.",
        )
        self._pieces *= 2
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
        log.warning(
            "%s ran out of memory, so each batch now goes through in %d pieces. The updates stay "
            "the same size.",
            *(self._device, self._pieces),
        )

    def _loss_on_its_way(self) -> tuple[Tensor, torch.cuda.Event | None]:
        if self._device.type != "cuda":
            return self.optimizer.loss.clone(), None
        loss = self.optimizer.loss.to("cpu", non_blocking=True)  # into pinned memory
        return loss, torch.cuda.current_stream().record_event()


def _target_tokens(part: Part) -> int:
    return part.tokens if isinstance(part, PackedBatch) else sum(len(t) for _, t in part)


def _rows(part: Part) -> int:
    return part.array.shape[2] if isinstance(part, PackedBatch) else len(part)
