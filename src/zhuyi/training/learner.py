"""One update: gradients over the parts of a batch, clipping, and the optimiser's step."""

import math
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from zhuyi.nn import Transformer
from zhuyi.nn.dropout import NoisePool
from zhuyi.search.engine import Ids
from zhuyi.training import kernels
from zhuyi.training.batches import BatchStream, make_batch
from zhuyi.training.dataset import Dataset
from zhuyi.training.loss import TranslationLoss
from zhuyi.training.optimizers import Optimizer
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.process_group import Team


class Learner:
    """A batch is `plan.accumulate` parts, dealt out to threads or to processes.

    A small model's operations are too short to split over cores well. So on a CPU each part
    runs in a lane: a thread of its own, which meets the others only once an update.
    """

    def __init__(
        self,
        model: Transformer,
        dataset: Dataset,
        weights: Sequence[float],
        plan: Plan,
        hardware: Hardware,
        team: Team,
    ) -> None:
        self.model, self._dataset, self._plan, self._team = model, dataset, plan, team
        part_tokens = max(1, plan.batch_tokens // plan.accumulate)
        self.stream = BatchStream(dataset, weights, part_tokens, plan.seed)
        self._parameters = list(model.parameters())
        lanes = min(hardware.lanes, plan.accumulate)
        self._lanes = ThreadPoolExecutor(lanes) if lanes > 1 else None
        self._threads_a_lane = max(1, hardware.threads // lanes)
        # The kernels use one thread each, so with more to a lane PyTorch's are kept.
        self.native = (
            plan.kernels and hardware.on_cpu and self._threads_a_lane == 1 and kernels.available()
        )
        product = kernels.product if self.native else kernels.plain_product
        self._loss: torch.nn.Module = TranslationLoss(model, plan.label_smoothing, product)
        if team.size > 1:
            self._loss = DistributedDataParallel(self._loss, broadcast_buffers=False)
        self._noise = None
        if hardware.on_cpu and plan.dropout:
            rows = max(4 * part_tokens, int(dataset.lengths.max()))
            self._noise = NoisePool(plan.dropout, rows * model.config.d_model, plan.seed)
        self.optimizer = Optimizer(model, plan, self._lanes.map if self._lanes else map, product)

    def update(self, step: int, rate: float) -> tuple[float, int]:
        """Returns the loss a token and the token count. A non-finite loss changes nothing."""
        torch.set_num_threads(self._threads_a_lane)
        self.model.train()
        parts = [self.stream.take() for _ in range(self._plan.accumulate)]
        tokens = sum(int(self._dataset.lengths[part, 1].sum()) for part in parts)
        seeds = [f"{self._plan.seed}/{step}/{index}" for index in range(len(parts))]
        gather = self._gradients_in_lanes if self._lanes else self._gradients_in_turn
        loss = gather(parts, seeds, tokens) / tokens
        norm = torch.nn.utils.clip_grad_norm_(
            self._parameters, self._plan.clip_norm or math.inf, foreach=True
        )
        if not math.isfinite(loss + float(norm)):
            return math.nan, tokens
        self.optimizer.step(rate)
        return loss, tokens

    def close(self) -> None:
        if self._lanes:
            self._lanes.shutdown()

    def _gradients_in_lanes(self, parts: list[Ids], seeds: list[str], tokens: int) -> float:
        def work(part: Ids, seed: str) -> tuple[float, tuple[Tensor, ...]]:
            loss = self._part_loss(part, seed)
            return loss.item(), torch.autograd.grad(loss / tokens, self._parameters)

        assert self._lanes
        results = self._lanes.map(work, parts, seeds)
        total, gradients = next(results)
        for loss, more in results:  # added in a fixed order, whichever lane ends first
            total += loss
            torch._foreach_add_(gradients, more)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        return total

    def _gradients_in_turn(self, parts: list[Ids], seeds: list[str], tokens: int) -> float:
        team = self._team
        # A worker with no part still has to join the exchange, so it runs one at weight zero.
        mine = range(team.rank, len(parts), team.size) or range(1)
        weight = float(team.rank < len(parts))
        total = torch.zeros((), device=team.device)
        self.model.zero_grad()
        for index in mine:
            with self._exchange(now=index == mine[-1]):
                loss = weight * self._part_loss(parts[index], seeds[index])
                # The exchange averages over workers; undo that to average over tokens.
                torch.autograd.backward(loss * (team.size / tokens))
            total += loss.detach()
        return team.total(total)

    def _exchange(self, now: bool) -> AbstractContextManager[None]:
        if isinstance(self._loss, DistributedDataParallel) and not now:
            return self._loss.no_sync()
        return nullcontext()

    def _part_loss(self, part: Ids, seed: str) -> Tensor:
        """Dropout follows from `seed`, so a checkpoint needs no random state."""
        device = self._team.device
        batch = make_batch([self._dataset[index] for index in part], device)
        if device.type != "cpu":
            torch.manual_seed(zlib.crc32(seed.encode()))
        precision: AbstractContextManager[object] = nullcontext()
        if self.native:
            precision = kernels.NativeKernels()
        elif device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
            precision = torch.autocast("cuda", torch.bfloat16)
        with self._noise.in_use(seed) if self._noise else nullcontext(), precision:
            loss: Tensor = self._loss(batch)
        return loss
