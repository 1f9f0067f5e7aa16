"""Run the PDF libraries in a child process, so that a crash or a hang ends only that.

Arguments and results go through pipes, and nothing touches the disk.
"""

import faulthandler
import gc
import logging
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.system import usable_cores
from zhuyi.translation.scheduling.cancellation import check_cancelled

MAX_MEMORY_BYTES = 4 * 2**30
MAX_STEP_SECONDS = 60.0  # to open a file, to read or write one page, or to save the file
_POLL_SECONDS = 0.1

_children = threading.Semaphore(usable_cores())  # a server may have many files at once
_step_seconds: float | None = None  # set in the child alone


def run_apart(function: str, name: str, *arguments: object) -> Any:
    """`function`, as in "module:function", gets the file's name and then the arguments."""
    request = pickle.dumps((function, MAX_STEP_SECONDS, MAX_MEMORY_BYTES, name, arguments))
    command = [sys.executable, "-P", "-c", f"import {__name__} as process; process.serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe = subprocess.PIPE
    with (
        _turn(),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as child,
        ThreadPoolExecutor(1) as thread,
    ):
        exchange = thread.submit(child.communicate, request)
        try:
            while not wait([exchange], timeout=_POLL_SECONDS).done:
                check_cancelled()
        finally:
            child.kill()
    reply, complaints = exchange.result()
    if child.returncode:
        require(
            child.returncode != -getattr(signal, "SIGPROF", 0) and b"Timeout (" not in complaints,
            f"{name} is damaged or too complex: a page took over {MAX_STEP_SECONDS:g} seconds.",
        )
        raise UserError(f"{name} stopped the PDF library (status {child.returncode}).")
    result, error = pickle.loads(reply)
    if error:
        code, text, *advice = error
        raise UserError(text, *advice, code=code)
    return result


@contextmanager
def _turn() -> Iterator[None]:
    while not _children.acquire(timeout=_POLL_SECONDS):
        check_cancelled()
    try:
        yield
    finally:
        _children.release()


def start_step() -> None:
    """Ends the child unless the next step starts in time, even if it hangs in native code."""
    if _step_seconds and sys.platform == "win32":
        faulthandler.dump_traceback_later(_step_seconds, exit=True)
    elif _step_seconds:  # in CPU time, which a busy machine or a paused run doesn't use up
        signal.setitimer(signal.ITIMER_PROF, _step_seconds)


def serve() -> None:
    """The child's part."""
    global _step_seconds
    function, _step_seconds, memory, name, arguments = pickle.load(sys.stdin.buffer)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    logging.disable()  # the libraries log each flaw that they work around
    gc.set_threshold(200_000)  # a page makes many small objects, and hardly any cycles
    sys.setrecursionlimit(20_000)  # pypdf copies linked objects by recursion
    with suppress(ImportError, ValueError, OSError):  # not every system has such a limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    work = pkgutil.resolve_name(function)
    result, error = None, None
    start_step()
    try:
        result = work(name, *arguments)
    except UserError as refusal:
        error = [refusal.message.code, refusal.message.text, *refusal.message.advice]
    except MemoryError:
        error = [
            "over_limit",
            f"{name} needs more than the limit of {memory // 2**20:,} MB of memory.",
        ]
    except Exception as failure:  # a damaged file can make the libraries raise anything
        cause = f"{type(failure).__name__}: {failure}"[:200]
        error = ["invalid", f"{name} is a damaged PDF ({cause}). Download or save it again."]
    pickle.dump((result, error), replies)
    replies.flush()
    os._exit(0)  # freeing a long file's objects one by one would only take time
