"""The rule for files, and writes that happen whole or not at all.

Zhuyi deletes or replaces a file only if it wrote that file and nobody has changed it since, or the
user named exactly that file as the output, or gave --overwrite. `check_output` guards the files
that are named, and `documents/projects/lock.py` tells whose the others are.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from zhuyi.errors import UserError, require

if sys.platform == "win32":
    import _winapi
    import msvcrt
else:
    import fcntl

PARTIAL_SUFFIX = ".partial"


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn a failed write into a message that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Can't write {path}: {error.strerror or error}.") from error


def is_a_stream(path: Path) -> bool:
    """A device, a pipe, or a name such as /dev/stdout for a file that is already open."""
    while path.is_symlink() and not re.fullmatch(r"/(dev|proc/\w+)/fd", str(path.parent.resolve())):
        if not path.exists():
            return False
        path = path.parent / path.readlink()
    return (
        path.is_symlink()
        or path.parent == Path("/dev/fd")
        or (path.exists() and not path.is_file())
    )


def is_within(path: Path, place: Path) -> bool:
    """Whether `path` is the file or folder `place`, or lies in it, however either is spelt."""
    real = Path(os.path.realpath(path))
    if real.is_relative_to(os.path.realpath(place)):
        return True
    for each in (real, *real.parents):  # a hard link, or a disk that ignores case
        with suppress(OSError):
            if each.samefile(place):
                return True
    return False


def check_output(output: Path | None, *inputs: Path | None, setting: str = "output") -> None:
    """Before any work, refuse a named output that is one of the inputs, or can't be written.

    `inputs` are files, or folders whose files are all inputs.
    """
    if output and str(output) != "-":
        # A folder's files are checked one by one, since a model's are often links into a cache.
        files = (each for path in inputs if path for each in [path, *path.glob("*")])
        is_a_file = os.path.isfile(output)  # noqa: PTH113 (never raises)
        require(
            not (is_a_file and any(is_within(output, each) for each in files)),
            f"The {setting} would overwrite the input {output}.",
            f"Choose another {{{setting}}}.",
        )
        require_writable(output)
        is_read_only = output.exists() and not os.access(output, os.W_OK)
        require(not is_read_only, f"Can't write {output}: it is read-only.")
        if sys.platform == "win32" and is_a_file:
            try:
                output.open("r+b").close()
            except PermissionError:
                raise UserError(
                    f"Can't write {output}. Close any program that has it open."
                ) from None


def require_writable(path: Path) -> None:
    with naming_failures(path):
        with suppress(FileNotFoundError):
            path.stat()  # fails for a name that is too long, or a loop of links
        require(not path.is_dir(), f"Can't write {path}: it is a folder.")
        if not is_a_stream(path):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def held(path: Path, wait: bool = True) -> Iterator[bool]:
    """Lock a file or a folder against other processes. Gives False if that couldn't be done."""
    with ExitStack() as stack:
        is_held = False
        with suppress(OSError):
            if sys.platform == "win32":  # which locks no folder, and keeps all out of a locked file
                import hashlib

                import filelock

                name = hashlib.sha256(os.fsencode(path.resolve()).lower()).hexdigest()[:32]
                lock = filelock.FileLock(Path(tempfile.gettempdir(), f"zhuyi-{name}.lock"))
                stack.enter_context(lock.acquire(blocking=wait))
            else:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        yield is_held


def remove_leftovers(folder: Path) -> None:
    """Delete the partial files and folders of killed processes. A live process holds its own."""
    for path in folder.glob(f".*.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        with suppress(OSError), held(path, wait=False) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


_remove_leftovers_once = cache(remove_leftovers)  # one folder may be given thousands of files


def _partial_beside(path: Path) -> Path:
    # 40 characters are at most 160 of the 255 bytes that a name may have.
    return path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")


def _unnamed_file(folder: Path) -> BinaryIO | None:
    """Linux can give a file its name after it is written, so that even kill -9 leaves nothing."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only if the block ends without an error."""
    with naming_failures(path), ExitStack() as stack:
        if is_a_stream(path):  # it can't be replaced, and may be a log that the shell appends to
            yield stack.enter_context(path.open("ab"))
            return
        path = path.resolve()  # write through a link, not over it
        _remove_leftovers_once(path.parent)
        partial, unnamed = _partial_beside(path), _unnamed_file(path.parent)
        stack.callback(partial.unlink, missing_ok=True)
        with unnamed or partial.open("wb") as stream:
            written = Path(f"/proc/self/fd/{stream.fileno()}") if unnamed else partial
            stack.enter_context(held(written))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if unnamed:  # without a src_dir_fd, Python doesn't follow the link in /proc
                os.link(written, partial, src_dir_fd=stream.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        _replace(partial, path)


def _replace(new: Path, path: Path) -> None:
    try:
        new.replace(path)
    except PermissionError:
        if sys.platform != "win32" or not path.is_file():
            raise
        # Windows replaces no open file, but renames one that `open_replaceable` has opened.
        old = path.rename(new.with_suffix(".old"))
        try:
            new.rename(path)
        except BaseException:
            old.rename(path)
            raise
        with suppress(OSError):
            old.unlink()


def open_replaceable(path: Path) -> BufferedReader:
    """Open a file to read, and let others replace or delete it meanwhile, even on Windows."""
    if sys.platform == "win32":
        share_read_write_delete = 7
        handle = _winapi.CreateFile(
            str(path), _winapi.GENERIC_READ, share_read_write_delete, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT), "rb")
    return path.open("rb")


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as stream:
        stream.write(content)


def require_new_folder(path: Path) -> None:
    with naming_failures(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"{path} already exists and is not an empty folder. Choose another.")
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.resolve().parents))).close()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that appears at `path` only if the block ends without an error."""
    require_new_folder(path)
    with naming_failures(path):
        partial = _partial_beside(path.resolve())
        remove_leftovers(partial.parent)
        try:
            partial.mkdir(parents=True)
            with held(partial):
                yield partial
                if path.exists():
                    path.resolve().rmdir()
                partial.rename(path.resolve())
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def cache_folder(name: str) -> Path:
    """Where to keep things that can be made again. A cache in ~/.cache serves on any system."""
    if chosen := os.environ.get("ZHUYI_CACHE"):
        return Path(chosen) / name
    first = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "zhuyi")
    if os.path.isdir(first):  # noqa: PTH112 (never raises)
        return first / name
    import platformdirs

    return platformdirs.user_cache_path("zhuyi", appauthor=False) / name


def file_digest(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
