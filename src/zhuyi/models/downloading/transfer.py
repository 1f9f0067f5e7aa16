"""A file over HTTP: through any proxy, tried again when the server fails, and resumed."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from zhuyi.errors import require_within
from zhuyi.files import naming_failures
from zhuyi.models.hub_errors import NoAccess, NoNetwork, NoSuchModel, ServerFailure
from zhuyi.system import is_offline

Value = TypeVar("Value")
Report = Callable[[int, int | None], None]  # takes the bytes so far, and the total if it is known

TIMEOUT_SECONDS = 10.0
PAUSES = (1.0, 2.0)  # in seconds, before the second try and the third
_CHUNK_BYTES = 2**16


def is_transient(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def with_retries(attempt: Callable[[], Value]) -> Value:
    for pause in PAUSES:
        try:
            return attempt()
        except ServerFailure:
            time.sleep(pause)
    return attempt()


def megabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{size / 1e6:.3g} MB"


def download(url: str, path: Path, limit: int, report: Report = lambda *_: None) -> None:
    """Fill `path`, going on from what it already holds. The caller checks the content."""

    def size() -> int:
        return path.stat().st_size if path.exists() else 0

    def while_it_grows() -> None:
        """A connection that breaks after it has brought something doesn't count as a try."""
        while True:
            before = size()
            try:
                return _download_once(url, path, before, limit, report)
            except ServerFailure:
                if size() <= before:
                    raise

    with_retries(while_it_grows)


def _download_once(url: str, path: Path, start: int, limit: int, report: Report) -> None:
    if is_offline():
        raise NoNetwork(f"Zhuyi is told to stay offline, so it doesn't fetch {url}.")
    import ssl
    import urllib.error
    import urllib.request

    import truststore  # Python's own installer for macOS brings no certificates

    https = urllib.request.HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    headers = {"User-Agent": "zhuyi"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    with _explaining_failures(url):
        try:  # a new opener reads the proxy settings as they are now
            request = urllib.request.Request(url, headers=headers)
            response = urllib.request.build_opener(https).open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            if start and error.code == 416:  # nothing is left to send
                return
            raise
    with response:
        if not re.match(f"bytes {start}-", response.headers.get("Content-Range", "")):
            start = 0  # this server sends only whole files
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        with naming_failures(path), path.open("ab" if start else "wb") as file:
            while chunk := _next_chunk(response, url):
                file.write(chunk)
                require_within(url, max(file.tell(), total or 0), limit, "bytes")
                report(file.tell(), total)
            if total and file.tell() < total:
                raise ServerFailure(f"Can't download {url}: the connection keeps breaking.")


def _next_chunk(response: Any, url: str) -> bytes:
    with _explaining_failures(url):
        return bytes(response.read1(_CHUNK_BYTES))


@contextmanager
def _explaining_failures(url: str) -> Iterator[None]:
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError

    lead = f"Can't download {url}"
    try:
        yield
    except HTTPError as error:
        answer = f"{lead}: the server answers HTTP {error.code}"
        if is_transient(error.code):
            raise ServerFailure(f"{answer}; try again later.") from None
        raise (NoSuchModel if error.code in (404, 410) else NoAccess)(f"{answer}.") from None
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if isinstance(error, URLError) else error
        if isinstance(reason, FileNotFoundError):  # in a mirror that is a folder
            raise NoSuchModel(f"{lead}: there is no such file.") from None
        # A proxy's refusal to connect has its status only in the message.
        status = re.match(r"Tunnel connection failed: (\d+)", str(reason))
        may_pass = isinstance(reason, TimeoutError) or (status and is_transient(int(status[1])))
        if isinstance(error, URLError) and not may_pass:  # no connection
            raise NoNetwork(f"{lead} ({reason}). Check the network.") from None
        raise ServerFailure(f"{lead} ({reason}); try again later.") from None


@contextmanager
def progress_bar(description: str) -> Iterator[Report]:
    """Only a terminal gets one."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.DownloadColumn(), progress.TransferSpeedColumn()
    columns_before = "{task.description}", progress.BarColumn()
    with progress.Progress(
        *columns_before, *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
