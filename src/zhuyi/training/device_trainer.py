"""Updates on a GPU. The host only queues work, and reads each loss a few updates later."""

import logging
import math
import zlib
from collections import deque
from collections.abc import Sequence

import torch
from torch import Tensor

from zhuyi.engines.cuda_graphs import Captured
from zhuyi.engines.devices import has_bfloat16
from zhuyi.errors import require
from zhuyi.nn import Transformer
from zhuyi.system import installed
from zhuyi.training.batches import Pools
from zhuyi.training.flat_optimizer import FlatOptimizer
from zhuyi.training.packed_loss import PackedLoss
from zhuyi.training.packing import PackedBatch, PackedStream, Packer
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.process_group import ProcessGroup
from zhuyi.training.trainer import Outcome

_UPDATES_IN_FLIGHT = 4

log = logging.getLogger(__name__)


class DeviceTrainer:
    def __init__(
        self, model: Transformer, pools: Pools, plan: Plan, hardware: Hardware, group: ProcessGroup
    ) -> None:
        self.model, self._plan, self._group, self._device = model, plan, group, group.device
        # However many workers the run began with, each of today's gets as many parts as the others.
        self._parts = group.size * math.ceil(plan.accumulate / group.size)
        self._packer = Packer(pools, plan.batch_tokens // self._parts)
        self.stream = PackedStream(self._packer, hardware.threads - 1)
        self.optimizer = FlatOptimizer(model, plan)
        dtype = torch.bfloat16 if has_bfloat16(self._device) else torch.float32
        compiles = plan.compile and self._device.type == "cuda" and installed("triton")
        self._usual_loss = PackedLoss(model, plan.label_smoothing, dtype, compiles)
        self._rare_loss = PackedLoss(model, plan.label_smoothing, dtype)  # not worth compiling
        self._accumulate = Captured(self._add_gradients, self._device, plan.cuda_graphs)
        self._step = Captured(self.optimizer.step, self._device, plan.cuda_graphs)
        self._pieces = 1  # that each part is cut into, to fit in memory
        self._in_flight: deque[tuple[Outcome, Tensor, torch.cuda.Event | None]] = deque()

    def update(self, step: int, rate: float) -> list[Outcome]:
        """Returns the outcomes of earlier updates, once enough others are queued behind them."""
        if not self.model.training:
            self.model.train()
        parts = [self.stream.take() for _ in range(self._parts)]
        while not self._gradients(parts, step):
            self._use_less_memory(max(part.array.shape[2] for part in parts))
        self._group.sum_in_place(self.optimizer.sums)
        tokens = sum(part.tokens for part in parts)
        self._step(torch.tensor([rate, tokens], dtype=torch.float32))
        self._in_flight.append((Outcome(step, math.nan, tokens, rate), *self._loss_on_its_way()))
        return self.finish(leaving=_UPDATES_IN_FLIGHT)

    def finish(self, leaving: int = 0) -> list[Outcome]:
        outcomes = []
        while len(self._in_flight) > leaving:
            outcome, loss, arrived = self._in_flight.popleft()
            if arrived:
                arrived.synchronize()
            outcomes.append(outcome._replace(loss=float(loss)))
        return outcomes

    def close(self) -> None:
        self.stream.close()

    def _gradients(self, parts: Sequence[PackedBatch], step: int) -> bool:
        """False if the memory ran out."""
        try:
            for index in range(self._group.rank, len(parts), self._group.size):
                self._seed(zlib.crc32(f"{self._plan.seed}/{step}/{index}".encode()))
                for piece in torch.from_numpy(parts[index].array).chunk(self._pieces, 2):
                    self._accumulate(piece)
        except RuntimeError as error:  # MPS has no class of its own for it
            if "out of memory" not in str(error):
                raise
            return False
        return True

    def _seed(self, seed: int) -> None:
        if self._device.type == "cuda":  # `torch.manual_seed` goes through every back end
            torch.cuda.manual_seed(seed)
        else:
            torch.manual_seed(seed)

    def _add_gradients(self, batch: Tensor) -> None:
        is_usual = batch.size(3) == self._packer.width
        self.optimizer.accumulate(*(self._usual_loss if is_usual else self._rare_loss)(batch))

    def _use_less_memory(self, rows: int) -> None:
        require(
            self._pieces < rows,
            f"{self._device} runs out of memory even on one row of a batch. Choose a smaller "
            "model or --max-length, or use --device cpu.",
        )
        self._pieces *= 2
        self._accumulate = Captured(self._add_gradients, self._device, self._plan.cuda_graphs)
        self.optimizer.sums.zero_()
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
