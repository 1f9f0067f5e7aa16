"""Read lines from users' files, however they were saved, in bounded memory."""

import importlib
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

from zhuyi.errors import UserError, require_within
from zhuyi.reading.encodings import Notify, decode

MAX_LINE_CHARACTERS = 1_000_000
MAX_WHOLE_FILE_CHARACTERS = 200_000_000  # for files that are held in memory

_CHUNK_BYTES = 2**18
_COMPRESSION = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ": "lzma"}
# chardet reads the declarations of HTML and XML itself.
_PO_CHARSET = re.compile(rb'"Content-Type:[^"]*charset\s*=\s*([\w-]+)', re.I)


def read_lines(path: Path, encoding: str | None = None, *, quiet: bool = False) -> Iterator[str]:
    """A file's lines, without their ends. `quiet` drops the notice of a guessed encoding."""
    with open_binary(path) as stream:
        for block in line_blocks(stream, str(path), encoding, quiet=quiet):
            yield from block


def read_all_lines(
    path: Path, encoding: str | None = None, limit: int = MAX_WHOLE_FILE_CHARACTERS
) -> list[str]:
    lines, size = [], 0
    for line in read_lines(path, encoding):
        size += len(line) + 1
        require_within(path, size, limit, "characters")
        lines.append(line)
    return lines


def read_bytes(stream: BufferedIOBase, name: str, limit: int) -> bytes:
    content = bytearray()
    for chunk in chunks(stream, name):
        content += chunk
        require_within(name, len(content) / 2**20, limit // 2**20, "MB")
    return bytes(content)


def whole_text(content: bytes, name: str, encoding: str | None, notify: Notify | None) -> str:
    """A document's text, however long its lines are. It may declare its encoding."""
    # Editors save as UTF-8 and leave the declaration stale, so it counts only for other bytes.
    if not encoding and (found := _PO_CHARSET.search(content[:4096])):
        try:
            content.decode()
        except UnicodeError:
            with suppress(LookupError, UnicodeError):
                content.decode(found[1].decode())
                encoding = found[1].decode()
    try:
        text = "".join(decode([content], name, encoding, notify))
    except UnicodeError as error:
        raise _undecodable(name, 0, error) from None
    _refuse_zero_bytes(text, name, 0)
    return text.lstrip("\ufeff")


def extension(path: Path) -> str:
    """`.po` for both `a.po` and `a.po.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedIOBase]:
    """Open a file, decompressing it if its first bytes say so."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from None
    with file:
        yield decompressed(file, file.peek(10))


def decompressed(stream: BufferedIOBase, head: bytes) -> BufferedIOBase:
    """`head` is what the stream starts with."""
    modules = [name for magic, name in _COMPRESSION.items() if re.match(magic, head)]
    return importlib.import_module(modules[0]).open(stream) if modules else stream


def line_blocks(
    stream: BufferedIOBase, name: str, encoding: str | None = None, *, quiet: bool = False
) -> Iterator[list[str]]:
    """Yield the whole lines that have arrived, never waiting for more than the next one.

    A line ends at LF or CRLF, or at CR in a file with no LF.
    """
    pending, line_end, count = "", "", 0
    notify = None if quiet else logging.getLogger(__name__).warning
    try:
        for text in decode(chunks(stream, name), name, encoding, notify):
            _refuse_zero_bytes(text, name, count)
            pending += text
            if "\n" in text:
                if line_end == "\r":  # so all that came before was a single line
                    raise _too_long(name, 1)
                line_end = "\n"
            elif not line_end and len(pending) > MAX_LINE_CHARACTERS:
                line_end = "\r"
            if line_end:
                *lines, pending = pending.split(line_end)
                for index, candidate in enumerate(chain(lines, [pending])):
                    if len(candidate) > MAX_LINE_CHARACTERS:
                        raise _too_long(name, count + index + 1)
                count += len(lines)
                if lines:
                    yield _trimmed(lines)
    except UnicodeError as error:
        raise _undecodable(name, count, error) from None
    if pending.lstrip("\ufeff"):
        yield _trimmed([pending] if line_end == "\n" else pending.removesuffix("\r").split("\r"))


def _trimmed(lines: list[str]) -> list[str]:
    # Files joined with `cat` carry a byte-order mark at each seam, not only at the start.
    return [line.rstrip("\r").lstrip("\ufeff") for line in lines]


def _refuse_zero_bytes(text: str, name: str, lines_before: int) -> None:
    if "\x00" in text:
        line = lines_before + text.count("\n", 0, text.index("\x00")) + 1
        raise UserError(
            "a zero byte, so this is not plain text.",
            "If it is UTF-16, say so with {encoding}.",
            code="encoding",
            place=f"{name}, line {line}",
        )


def _undecodable(name: str, lines_before: int, error: UnicodeError) -> UserError:
    seen = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
    line = lines_before + seen.count(b"\n") + 1
    return UserError(
        f"these bytes are not {getattr(error, 'encoding', 'text')}.",
        "Mend the line, or name the file's encoding with {encoding}.",
        code="encoding",
        place=f"{name}, line {line}",
    )


def _too_long(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: over the limit of {MAX_LINE_CHARACTERS:,} characters.",
        code="line_too_long",
    )


def chunks(stream: BufferedIOBase, name: str) -> Iterator[bytes]:
    import lzma

    try:
        read = stream.read if stream.seekable() else stream.read1  # read1 doesn't wait on a pipe
        while chunk := read(_CHUNK_BYTES):
            yield chunk
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"Can't read {name}; it may be cut off or damaged: {error}") from None
