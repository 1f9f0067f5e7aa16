"""Run blocking work from asyncio, in such a way that cancelling the caller stops the work."""

import contextvars
import functools
import os
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

MAX_CONCURRENT_CALLS = 256  # their threads mostly wait for the scheduler; further calls queue

# Done once the work that runs in this context is no longer wanted.
cancellation: contextvars.ContextVar[Future[None] | None] = contextvars.ContextVar(
    "cancellation", default=None
)


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:  # a forked process has none of its parent's
    return ThreadPoolExecutor(MAX_CONCURRENT_CALLS, "zhuyi-call")


def check_cancelled() -> None:
    """Long loops call this, so that they end soon after their caller has gone."""
    if (cancelled := cancellation.get()) and cancelled.done():
        raise CancelledError


async def run_cancellable(work: Callable[[], Result]) -> Result:
    """Cancelling this aborts whatever `work` has in a scheduler, and whatever it adds later."""
    import asyncio  # here, since it takes a tenth of the command's start-up

    context, cancelled = contextvars.copy_context(), Future[None]()
    context.run(cancellation.set, cancelled)
    try:
        return await asyncio.wrap_future(_threads(os.getpid()).submit(context.run, work))
    finally:
        cancelled.set_result(None)
