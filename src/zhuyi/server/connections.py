"""uvicorn's HTTP protocol, with long query strings, and with limits on a request's head."""

import asyncio
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from zhuyi.server.refusals import Refusal, too_large, too_slow
from zhuyi.server.settings import ServerSettings

_HEADER_BYTES = 2**16  # besides the query string


class Connection(HttpToolsProtocol):
    def __init__(self, settings: ServerSettings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings = settings
        self._head_bytes: int | None = None  # None unless a head is arriving
        self._is_refused = False
        self._timer: asyncio.TimerHandle | None = None  # runs while the app has no request

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > self._settings.max_body_bytes + _HEADER_BYTES:
                self._refuse(too_large(self._settings.max_body_bytes))
        if self.cycle is None or self.cycle.response_complete:
            self._start_timer()  # also for the rest of a body that has been refused

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        """httptools can't parse a URL of over 65,535 bytes, so it is given only the path."""
        self._head_bytes = None
        self._stop_timer()
        self.url, _, query = self.url.partition(b"?")
        super().on_headers_complete()
        self.scope["query_string"] = query

    def send_400_response(self, msg: str) -> None:
        message = "That is not valid HTTP. Is all the text in its URL percent-encoded?"
        self._refuse(Refusal(400, "invalid", message))

    def _refuse(self, refusal: Refusal) -> None:
        """Closes only our side, or a client that is still sending would see a reset."""
        if self._is_refused or self.transport.is_closing():
            return
        self._is_refused = True
        if self.cycle and not self.cycle.response_complete:  # the app is still writing here
            self.transport.close()
            return
        body, status = refusal.response().body, HTTPStatus(refusal.status)
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.write_eof()

    def _start_timer(self) -> None:
        if not self._timer:
            self._timer = self.loop.call_later(self._settings.body_timeout, self._time_out)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _time_out(self) -> None:
        if self._head_bytes is not None:
            self._refuse(too_slow())
        self.transport.close()
