"""Writes that either happen whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from zhuyi.errors import UserError

PARTIAL_SUFFIX = ".partial"


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn a failed write into a message that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Can't write {path}: {error.strerror or error}.") from error


def _is_a_stream(path: Path) -> bool:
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


def require_not_an_input(output: Path | None, *inputs: Path | None, flag: str = "--output") -> None:
    """`inputs` are files, or folders whose files are all inputs."""
    if output and output.is_file():
        for path in filter(None, inputs):
            for file in path.iterdir() if path.is_dir() else [path]:
                if file.exists() and output.samefile(file):
                    raise UserError(f"{flag} would overwrite the input {file}. Choose another.")


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only if the block ends without an error."""
    with naming_failures(path):
        if _is_a_stream(path):  # it can't be replaced, and may be a log that the shell appends to
            with path.open("ab") as stream:
                yield stream
            return
        path = path.resolve()  # write through a link, not over it
        partial = _partial_beside(path)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as stream:
        stream.write(content)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that appears at `path` only if the block ends without an error."""
    with naming_failures(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"{path} already exists and is not an empty folder. Choose another.")
        partial = _partial_beside(path.resolve())
        try:
            partial.mkdir(parents=True)
            yield partial
            if path.exists():
                path.resolve().rmdir()
            partial.rename(path.resolve())
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def cache_folder(name: str) -> Path:
    """Where to keep things that can be made again."""
    general = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Path(os.environ.get("ZHUYI_CACHE") or general / "zhuyi") / name


def file_digest(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
