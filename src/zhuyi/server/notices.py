"""What readers log about a file may quote it. So it goes to its user, and not to the log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGERS = ("zhuyi.documents", "zhuyi.reading")
_notices: ContextVar[list[str]] = ContextVar("notices")


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notices.get([]).append(record.getMessage())


@contextmanager
def diverted_notices() -> Iterator[None]:
    """For as long as the server runs."""
    collector, loggers = _Collector(), [logging.getLogger(name) for name in _LOGGERS]
    propagated = [logger.propagate for logger in loggers]
    for logger in loggers:
        logger.addHandler(collector)
        logger.propagate = False
    try:
        yield
    finally:
        for logger, propagate in zip(loggers, propagated, strict=True):
            logger.removeHandler(collector)
            logger.propagate = propagate


def collect_notices() -> list[str]:
    """The list that this request's notices will be added to."""
    _notices.set(notices := list[str]())
    return notices
