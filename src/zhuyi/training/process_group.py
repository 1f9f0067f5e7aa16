"""The processes that torchrun started for one run, or just this one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from zhuyi.engines.torch_engine import choose_device
from zhuyi.errors import UserError

_LONGEST_WAIT = timedelta(hours=6)  # the others wait while the leader tokenises or validates


class ProcessGroup:
    """Rank 0 leads: it alone writes files, reads the clock and decides."""

    def __init__(self, device_name: str) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.size > 1 else 0
        self.device = choose_device(device_name)
        if self.size > 1 and self.device.type == "cuda":
            self.device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
            torch.cuda.set_device(self.device)

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        backend = "nccl" if self.device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=_LONGEST_WAIT)
        try:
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

    def broadcast(self, value: Any = None) -> Any:
        """The leader's `value`, on every worker."""
        if self.size == 1:
            return value
        box = [value]
        dist.broadcast_object_list(box, src=0)
        return box[0]

    def sum(self, tensor: torch.Tensor) -> float:
        if self.size > 1:
            dist.all_reduce(tensor)
        return float(tensor)
