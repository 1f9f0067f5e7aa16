"""Keep the engine at work while the caller prepares its next batch and checks its last."""

import contextvars
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from zhuyi.translation.scheduling.cancellation import cancellation, check_cancelled

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_IN_FLIGHT = 2  # so that one batch's requests take the places that the other's leave
_AHEAD = 4
_CHECK_SECONDS = 0.05


@contextmanager
def overlapped(
    work: Callable[[Batch], Result], batches: Iterable[Batch]
) -> Iterator[Iterator[Result]]:
    """As `map`, with `work` on other threads. Leaving the block aborts what is unfinished."""
    context, ended = contextvars.copy_context(), Future[None]()
    context.run(cancellation.set, ended)

    def results(threads: ThreadPoolExecutor) -> Iterator[Result]:
        started = deque[Future[Result]]()
        for batch in batches:
            started.append(threads.submit(context.copy().run, work, batch))
            if len(started) == _AHEAD:
                yield _result(started.popleft())
        while started:
            yield _result(started.popleft())

    with ThreadPoolExecutor(_IN_FLIGHT, "zhuyi-batch") as threads:
        try:
            yield results(threads)
        finally:
            ended.set_result(None)


def _result(future: Future[Result]) -> Result:
    while not wait([future], _CHECK_SECONDS).done:
        check_cancelled()
    return future.result()
