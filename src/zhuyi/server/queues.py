"""Bounds on the work in flight."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from zhuyi.server.deadlines import Deadline
from zhuyi.server.refusals import busy
from zhuyi.translation.scheduling.cancellation import check_cancelled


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


class UnadmittedUploads:
    """Bodies whose key, if they have one, is a field that is yet to be read.

    When they take too much memory, the one that has been silent longest is refused, not the newest.
    So clients with no key can't shut out one that has a key.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._sizes = limit, dict[Deadline, int]()
        self._total = 0

    def update(self, upload: Deadline, size: int) -> None:
        self.remove(upload)
        self._sizes[upload] = size
        self._total += size
        while self._total > self._limit:
            self.remove(stalled := next(iter(self._sizes)))
            stalled.cut(0, partial(busy, "Too many uploads are under way."))

    def remove(self, upload: Deadline) -> None:
        self._total -= self._sizes.pop(upload, 0)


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
