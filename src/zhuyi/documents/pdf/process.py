"""Run the PDF libraries in a child process, so that a crash or a hang ends only that.

Arguments and results go through pipes, and nothing touches the disk.
"""

import faulthandler
import gc
import logging
import os
import pickle
import pkgutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.translation.scheduling.cancellation import check_cancelled

MAX_MEMORY_BYTES = 4 * 2**30
MAX_STEP_SECONDS = 60.0  # to open a file, to read or write one page, or to save the file

_step_seconds: float | None = None  # set in the child alone


def run_apart(function: str, name: str, *arguments: object) -> Any:
    """`function`, as in "module:function", gets the file's name and then the arguments."""
    request = pickle.dumps((function, MAX_STEP_SECONDS, MAX_MEMORY_BYTES, name, arguments))
    command = [sys.executable, "-P", "-c", f"import {__name__} as process; process.serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as child,
        ThreadPoolExecutor(1) as thread,
    ):
        exchange = thread.submit(child.communicate, request)
        try:
            while not wait([exchange], timeout=0.1).done:
                check_cancelled()
        finally:
            child.kill()
    reply, complaints = exchange.result()
    if child.returncode:
        require(
            b"Timeout (" not in complaints,
            f"{name} is damaged or too complex: a page took over {MAX_STEP_SECONDS:g} seconds.",
        )
        raise UserError(f"{name} stopped the PDF library (status {child.returncode}).")
    result, error = pickle.loads(reply)
    if error:
        text, *advice = error
        raise UserError(text, *advice)
    return result


def start_step() -> None:
    """Ends the child unless the next step starts in time, even if it hangs in native code."""
    if _step_seconds:
        faulthandler.dump_traceback_later(_step_seconds, exit=True)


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
        error = [refusal.message.text, *refusal.message.advice]
    except MemoryError:
        error = [f"{name} needs more than the limit of {memory // 2**20:,} MB of memory."]
    except Exception as failure:  # a damaged file can make the libraries raise anything
        cause = f"{type(failure).__name__}: {failure}"[:200]
        error = [f"{name} is a damaged PDF ({cause}). Save it again from a PDF viewer."]
    pickle.dump((result, error), replies)
    replies.flush()
    os._exit(0)  # freeing a long file's objects one by one would only take time
