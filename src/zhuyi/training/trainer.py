"""One update: gradients over the parts of a batch, clipping, and the optimiser's step."""

import math
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from zhuyi.engines.devices import has_bfloat16
from zhuyi.nn import Transformer
from zhuyi.nn.dropout import NoisePool
from zhuyi.training import kernels
from zhuyi.training.batches import BatchStream, Pools, make_batch
from zhuyi.training.dataset import Example
from zhuyi.training.loss import TranslationLoss
from zhuyi.training.optimizers import Optimizer
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.process_group import ProcessGroup


class Outcome(NamedTuple):
    step: int
    loss: float  # a token; NaN if the update was skipped
    tokens: int
    rate: float


class Trainer:
    """A batch is `plan.accumulate` parts, dealt out to threads or to processes.

    A small model's operations are too short to split over cores well. So on a CPU each part
    runs on a worker thread of its own, which meets the others only once an update.
    """

    def __init__(
        self,
        model: Transformer,
        pools: Pools,
        plan: Plan,
        hardware: Hardware,
        group: ProcessGroup,
    ) -> None:
        self.model, self._plan, self._group = model, plan, group
        part_tokens = max(1, plan.batch_tokens // plan.accumulate)
        self.stream = BatchStream(pools, part_tokens)
        self._parameters = [weight for weight in model.parameters() if weight.requires_grad]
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
        self._loss: torch.nn.Module = TranslationLoss(model, plan.label_smoothing, matmul)
        if group.size > 1:
            self._loss = DistributedDataParallel(self._loss, broadcast_buffers=False)
        self._noise = None
        if hardware.on_cpu and plan.dropout:
            rows = max(4 * part_tokens, pools.longest)
            self._noise = NoisePool(plan.dropout, rows * model.config.d_model, plan.seed)
        self.optimizer = Optimizer(model, plan, self._pool.map if self._pool else map, matmul)

    def update(self, step: int, rate: float) -> list[Outcome]:
        """A non-finite loss changes nothing."""
        torch.set_num_threads(self._threads_per_worker)
        self.model.train()
        parts = [self.stream.take() for _ in range(self._plan.accumulate)]
        tokens = sum(len(target) for part in parts for _, target in part)
        seeds = [f"{self._plan.seed}/{step}/{index}" for index in range(len(parts))]
        gather = self._gradients_in_threads if self._pool else self._gradients_in_sequence
        loss = gather(parts, seeds, tokens) / tokens
        norm = torch.nn.utils.clip_grad_norm_(
            self._parameters,
            self._plan.clip_norm or math.inf,
            foreach=self._group.device.type == "cpu" or None,
        )
        if not math.isfinite(loss + float(norm)):
            return [Outcome(step, math.nan, tokens, rate)]
        self.optimizer.step(rate)
        return [Outcome(step, loss, tokens, rate)]

    def finish(self) -> list[Outcome]:
        return []

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()

    def _gradients_in_threads(
        self, parts: list[list[Example]], seeds: list[str], tokens: int
    ) -> float:
        def work(part: list[Example], seed: str) -> tuple[float, tuple[Tensor, ...]]:
            loss = self._part_loss(part, seed)
            return loss.item(), torch.autograd.grad(
                loss / tokens, self._parameters, materialize_grads=True
            )

        assert self._pool
        results = self._pool.map(work, parts, seeds)
        total, gradients = next(results)
        for loss, more in results:  # added in a fixed order, whichever thread ends first
            total += loss
            torch._foreach_add_(gradients, more)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        return total

    def _gradients_in_sequence(
        self, parts: list[list[Example]], seeds: list[str], tokens: int
    ) -> float:
        group = self._group
        # A worker with no part still has to join the exchange, so it runs one at weight zero.
        mine = range(group.rank, len(parts), group.size) or range(1)
        weight = float(group.rank < len(parts))
        total = torch.zeros((), device=group.device)
        self.model.zero_grad()
        for index in mine:
            with self._exchange(now=index == mine[-1]):
                loss = weight * self._part_loss(parts[index], seeds[index])
                # The exchange averages over workers; undo that to average over tokens.
                torch.autograd.backward(loss * (group.size / tokens))
            total += loss.detach()
        return float(group.sum_in_place(total))

    def _exchange(self, now: bool) -> AbstractContextManager[None]:
        if isinstance(self._loss, DistributedDataParallel) and not now:
            return self._loss.no_sync()
        return nullcontext()

    def _part_loss(self, part: list[Example], seed: str) -> Tensor:
        """Dropout follows from `seed`, so a checkpoint needs no random state."""
        device = self._group.device
        batch = make_batch(part, device)
        if device.type != "cpu":
            torch.manual_seed(zlib.crc32(seed.encode()))
        precision: AbstractContextManager[object] = nullcontext()
        if self.native:
            precision = kernels.NativeKernels(self._instructions)
        elif has_bfloat16(device):
            precision = torch.autocast("cuda", torch.bfloat16)
        with self._noise.in_use(seed) if self._noise else nullcontext(), precision:
            loss: Tensor = self._loss(batch)
        return loss
