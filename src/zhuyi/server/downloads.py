"""Translated files that wait to be downloaded. They are in memory, so none outlives the server."""

import asyncio
import re
import secrets
from dataclasses import dataclass
from urllib.parse import quote

from starlette.responses import Response

from zhuyi.server.refusals import Refusal, busy, too_large

_ENTRY_BYTES = 1000  # what an entry costs besides its content, so that tiny files are bounded too


@dataclass
class _File:
    name: str
    content: bytes
    expiry: asyncio.TimerHandle


class Downloads:
    """Only the event loop's thread may use this."""

    def __init__(self, max_bytes: int, lifetime: float) -> None:
        self._max_bytes, self._lifetime = max_bytes, lifetime
        self._files: dict[str, _File] = {}
        self._fetched: dict[str, None] = {}  # their tokens, oldest first
        self.stored_bytes = 0

    def make_room(self, size: int) -> None:
        """A file that has been fetched may go early. One that hasn't is never dropped."""
        if size + _ENTRY_BYTES > self._max_bytes:
            raise too_large(self._max_bytes, "file to be stored")
        while self.stored_bytes + size + _ENTRY_BYTES > self._max_bytes:
            if not self._fetched:
                raise busy("The store of translated files is full.")
            self._remove(next(iter(self._fetched)))

    def add(self, name: str, content: bytes) -> str:
        """Returns the token that fetches the file."""
        self.make_room(len(content))
        token = secrets.token_urlsafe(24)
        expiry = asyncio.get_running_loop().call_later(self._lifetime, self._remove, token)
        self._files[token] = _File(name, content, expiry)
        self.stored_bytes += len(content) + _ENTRY_BYTES
        return token

    def fetch(self, token: str) -> Response:
        if not (file := self._files.get(token)):
            raise Refusal(404, "expired", "The link has expired, or is wrong.")
        self._fetched[token] = None
        plain_name = re.sub(r"[^A-Za-z0-9 .()-]", "_", file.name)
        names = f"filename=\"{plain_name}\"; filename*=UTF-8''{quote(file.name, safe='')}"
        headers = {  # an uploaded page must never run as one of this server's
            "Content-Disposition": f"attachment; {names}",
            "Content-Security-Policy": "sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(file.content, 200, headers, "application/octet-stream")

    def _remove(self, token: str) -> None:
        file = self._files.pop(token)
        file.expiry.cancel()
        self._fetched.pop(token, None)
        self.stored_bytes -= len(file.content) + _ENTRY_BYTES
