"""Listen until a signal comes, then finish what was accepted."""

import logging
import signal
import socket
from collections.abc import Sequence

import uvicorn

from zhuyi.errors import UserError
from zhuyi.server.app import create_app
from zhuyi.server.settings import ServerSettings
from zhuyi.translation.translator import TextTranslator

log = logging.getLogger(__name__)


def run(translators: Sequence[TextTranslator], settings: ServerSettings) -> None:
    is_v6 = ":" in settings.host
    try:
        family = socket.AF_INET6 if is_v6 else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(
            f"Can't listen on {settings.host}, port {settings.port}: {error.strerror}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for translator in translators:
        log.info("%s: %s", translator.model.name, translator.engine.description)
    # The access log is off, because some clients put their text in the query string.
    config = uvicorn.Config(
        create_app(translators, settings),
        access_log=False,
        log_level="warning",
        h11_max_incomplete_event_size=settings.max_body_bytes,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has drained; that must not count as a failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    host = f"[{settings.host}]" if is_v6 else settings.host
    log.info("Serving on http://%s:%d", host, listener.getsockname()[1])
    server.run([listener])
