"""The processes that torchrun started for one run, or just this one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

from zhuyi.engines.devices import choose_device
from zhuyi.errors import UserError

Value = TypeVar("Value")

STOP, UPDATE, VALIDATE = range(3)  # the leader's orders

_TIMEOUT = timedelta(minutes=10)
_PREPARATION_TIMEOUT = timedelta(days=7)  # a teacher may take long; a dead leader shows at once


class ProcessGroup:
    """Rank 0 leads: it alone writes files, reads the clock and decides."""

    def __init__(self, device_name: str, alone: bool = False) -> None:
        self.size = 1 if alone else int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.size > 1 else 0
        self.device = choose_device(device_name)
        if self.size > 1 and self.device.type == "cuda":
            self.device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        # Orders go between the hosts, so that reading one never waits for a GPU.
        backend = "cpu:gloo,cuda:nccl" if self.device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=_TIMEOUT)
        try:
            self._patient = dist.new_group(backend="gloo", timeout=_PREPARATION_TIMEOUT)
            yield
        except RuntimeError as error:
            if not isinstance(error, dist.DistError) and "gloo" not in str(error):
                raise
            raise UserError(
                f"Worker {self.rank} lost contact with another worker, which has stopped. "
                "The last checkpoint is safe: run the same command to resume."
            ) from None
        finally:
            dist.destroy_process_group()

    def wait_for_preparation(self) -> None:
        if self.size > 1:
            dist.barrier(self._patient)

    def order(self, kind: int = STOP, step: int = 0, rate: float = 0) -> tuple[int, int, float]:
        """The leader's arguments, on every worker."""
        if self.size == 1:
            return kind, step, rate
        values = torch.tensor([kind, step, rate], dtype=torch.float64)
        dist.broadcast(values, src=0)
        return int(values[0]), int(values[1]), float(values[2])

    def gather(self, value: Value) -> list[Value]:
        """Every worker's `value`, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def copy_from_leader(self, tensors: Iterable[torch.Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                dist.broadcast(tensor, src=0)

    def sum_in_place(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor
