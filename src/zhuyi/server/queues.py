"""Bounds on the work in hand."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from zhuyi.server.refusals import busy
from zhuyi.translation.cancellation import check_cancelled


@dataclass
class Quota:
    """An amount that requests share. Only the event loop's thread may change it."""

    limit: int
    reason: str
    used: int = 0

    @property
    def is_full(self) -> bool:
        return self.used >= self.limit

    @contextmanager
    def holding(self, amount: int, spare: int = 0) -> Iterator[None]:
        """A request that is alone may go over the limit, since waiting could never help it."""
        if self.used and self.used + amount + spare > self.limit:
            raise busy(self.reason)
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount


class OneAtATime:
    """A lock for steps that take much memory. A thread whose client has left stops waiting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        check_cancelled()
        while not self._lock.acquire(timeout=0.05):
            check_cancelled()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
