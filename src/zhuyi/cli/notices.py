"""Progress and warnings go to standard error."""

import logging
import sys

from zhuyi.errors import as_flag, worded


class StandardError(logging.Handler):
    """Looks the stream up each time, because a progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "note: " if record.levelno >= logging.WARNING else ""
        text = record.getMessage() if record.args else worded(record.msg, as_flag)
        print(label + text, file=sys.stderr, flush=True)
