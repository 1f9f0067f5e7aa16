"""Cut a request short: when it takes too long, when its client leaves, or at shutdown."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from zhuyi.server.refusals import Refusal, shutting_down


@dataclass(eq=False)
class Deadline:
    timeout: asyncio.Timeout
    refuse: Callable[[], Refusal]
    is_final: bool = False

    def extend(self, seconds: float) -> None:
        if not self.is_final and not self.timeout.expired():
            self.timeout.reschedule((self.timeout.when() or 0) + seconds)

    def cut(self, when: float, refuse: Callable[[], Refusal]) -> None:
        """`when` is by the event loop's clock. A deadline that comes sooner stands."""
        self.is_final = True
        if not self.timeout.expired() and when < (self.timeout.when() or 0):
            self.refuse = refuse
            self.timeout.reschedule(when)


class Deadlines:
    """Those of all the requests that are at one stage."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._running = seconds, set[Deadline]()
        self._closes_at: float | None = None

    @asynccontextmanager
    async def limit(self, refuse: Callable[[], Refusal]) -> AsyncIterator[Deadline]:
        """At the deadline, cancels whatever the block awaits, and raises the refusal."""
        deadline = Deadline(asyncio.timeout(self._seconds), refuse)
        self._running.add(deadline)
        try:
            async with deadline.timeout:
                if self._closes_at is not None:
                    deadline.cut(self._closes_at, shutting_down)
                yield deadline
        except TimeoutError:
            raise deadline.refuse() from None
        finally:
            self._running.remove(deadline)

    def close(self, seconds: float) -> None:
        self._closes_at = asyncio.get_running_loop().time() + seconds
        for deadline in self._running:
            deadline.cut(self._closes_at, shutting_down)
