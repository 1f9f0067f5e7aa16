"""The `zhuyi` command: arguments in, results out."""

import errno
import gc
import importlib
import io
import logging
import os
import signal
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from zhuyi import UserError, __version__
from zhuyi.cli import clock  # noqa: F401 (starts the clock before the slow imports)
from zhuyi.errors import as_flag, worded

_COMMANDS = (
    "translate",
    "train",
    "evaluate",
    "score",
    "explain",
    "serve",
    "export",
    "average",
    "info",
    "models",
)


class _StandardError(logging.Handler):
    """For progress and warnings. It looks the stream up each time, as a progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "note: " if record.levelno >= logging.WARNING else ""
        text = record.getMessage() if record.args else worded(record.msg, as_flag)
        print(label + text, file=sys.stderr, flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0; 2 for a user's mistake; 130 after Ctrl-C; 143 after SIGTERM; else 1."""
    try:
        if arguments is None:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, and so tidies up
            return _run(sys.argv[1:], owns_process=True)
        return _run(list(map(str, arguments)), owns_process=False)
    except KeyboardInterrupt:
        return 130


@contextmanager
def _offline_process() -> Iterator[None]:
    """The variable reaches every thread, and every process that the command starts."""
    before, os.environ["ZHUYI_OFFLINE"] = os.environ.get("ZHUYI_OFFLINE", "0"), "1"
    try:
        yield
    finally:
        os.environ["ZHUYI_OFFLINE"] = before


def _is_closed_pipe(error: OSError) -> bool:
    if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _run(arguments: list[str], owns_process: bool) -> int:
    if owns_process:  # imports make many objects and no garbage, so collecting only slows the start
        gc.disable()
    import cyclopts

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("zhuyi"), _StandardError()
    log.setLevel(logging.INFO)
    log.addHandler(handler)

    app = cyclopts.App(
        name="zhuyi",
        help="Train, run and look inside Transformer translators.",
        version=__version__,
        help_epilogue="With --offline, no command contacts anything.",
        help_format="plaintext",
        default_parameter=cyclopts.Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    # It is taken here, so that it holds for every command and for whatever one may load.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    is_offline = "--offline" in arguments[:end]
    arguments = [each for each in arguments[:end] if each != "--offline"] + arguments[end:]
    named = [name for name in _COMMANDS if arguments[:1] == [name]]
    for name in named or _COMMANDS:  # only the command in use is imported
        app.command(getattr(importlib.import_module(f"zhuyi.cli.{name}"), name))
    if owns_process:
        gc.freeze()
        gc.enable()
    try:
        with _offline_process() if is_offline else nullcontext():
            status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return int(status or 0)
    except (UserError, cyclopts.CycloptsError) as error:
        message = error.message if isinstance(error, UserError) else error
        print(f"error: {worded(message, as_flag)}", file=sys.stderr)
        return 2
    except OSError as error:
        if _is_closed_pipe(error):  # the reader has seen enough; keep Python's last flush quiet too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
