"""Progress for work that is usually over before anyone would look."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 2

log = logging.getLogger(__name__)


@contextmanager
def progress_if_slow(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. A terminal gets a bar, and a log one line."""
    started, show = time.monotonic(), None
    with ExitStack() as stack:

        def report(share: float) -> None:
            nonlocal show
            if show is None and time.monotonic() - started > QUIET_SECONDS:
                show = _start(description, stack)
            if show:
                show(share)

        yield report


def _start(description: str, stack: ExitStack) -> Callable[[float], None]:
    if not (sys.stderr and sys.stderr.isatty()):
        log.info("%s.", description)
        return lambda share: None
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
    task = bar.add_task(escape(description), total=1)
    return lambda share: bar.update(task, completed=share)
