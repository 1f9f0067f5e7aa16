"""Listen until a signal comes, then finish what was accepted, within the grace period."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Sequence
from functools import partial

import uvicorn

from zhuyi.errors import UserError
from zhuyi.server.app import create_app
from zhuyi.server.connections import Connection
from zhuyi.server.gate import Gate
from zhuyi.server.settings import ServerSettings
from zhuyi.translation.checking.detector import known_languages
from zhuyi.translation.translator import TextTranslator

# The end of the grace period is kept for sending the last refusals, and for exiting.
_LAST_REPLIES_SECONDS = 0.4
_EXIT_SECONDS = 0.4
_UNREAD_MILLISECONDS = 60_000

log = logging.getLogger(__name__)


def configure(
    translators: Sequence[TextTranslator], settings: ServerSettings, threads: int | None = None
) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(translators, settings, threads),
        http=partial(Connection, settings),  # type: ignore[arg-type]
        ws="none",
        access_log=False,  # some clients put their text in the query string
        log_level="error",
    )


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, grace_period: float) -> None:
        super().__init__(config)
        self._gate: Gate = config.app.state.gate  # type: ignore[union-attr]
        self._grace_period = grace_period

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A client that doesn't read its reply, or a thread in a long step, can't hold the process.
        last_resort = threading.Timer(self._grace_period - _EXIT_SECONDS, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()
        self._gate.close(self._grace_period - _EXIT_SECONDS - _LAST_REPLIES_SECONDS)
        await super().shutdown(sockets)


def run(
    translators: Sequence[TextTranslator], settings: ServerSettings, threads: int | None
) -> None:
    listener = _listen(settings)
    for translator in translators:
        log.info("%s: %s", translator.model.name, translator.engine.description)
    known_languages()  # loads the detector now, so that no request waits for it
    server = _Server(configure(translators, settings, threads), settings.grace_period)
    # uvicorn raises the signal again once it has drained; that must not count as a failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    if settings.makes_a_key:
        log.info("No API key was given, so clients need this one: %s", settings.keys[0])
        log.info("Set ZHUYI_API_KEY to keep a key across restarts, or pass --no-require-key.")
    log.info("Serving on http://%s:%d", host, listener.getsockname()[1])
    server.run([listener])


def _listen(settings: ServerSettings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        address = f"{settings.host}, port {settings.port}"
        raise UserError(f"Can't listen on {address}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # drops a client that has stopped reading its reply
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MILLISECONDS)
    return listener
