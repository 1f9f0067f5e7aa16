"""Progress and warnings go to standard error."""

import logging
import sys


class StandardError(logging.Handler):
    """Looks the stream up each time, because a progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "note: " if record.levelno >= logging.WARNING else ""
        print(label + record.getMessage(), file=sys.stderr, flush=True)
