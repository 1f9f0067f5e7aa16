"""The metrics and the request log. Neither ever holds a user's text, file name, link or key."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Reading = tuple[str, str, Callable[[], float]]  # a gauge's name, description and value

log = logging.getLogger(__name__)

_record: ContextVar[dict[str, Any]] = ContextVar("record")


def note(**facts: str | int) -> None:
    """Adds to the record of the request that is being served."""
    _record.get({}).update(facts)


class Recorder:
    """The middleware that counts and logs each request."""

    def __init__(
        self, app: ASGIApp, registry: CollectorRegistry, readings: Sequence[Reading], logs: bool
    ) -> None:
        self._app, self._logs = app, logs
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "zhuyi", "registry": registry}
        self._requests = Counter("requests", "Requests answered.", ["route", "status"], **ours)
        self._seconds = Histogram("request_seconds", "Time to answer.", ["route"], **ours)
        self._characters = Counter("characters", "Characters accepted.", **ours)
        for name, description, read in readings:
            Gauge(name, description, **ours).set_function(read)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, record = time.perf_counter(), dict[str, Any](status=500)
        _record.set(record)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                record["status"] = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            # The route's pattern: the path itself may hold a link's secret, or anything at all.
            route = getattr(scope.get("route"), "path", "other")
            record = {"route": route, "seconds": round(time.perf_counter() - started, 5), **record}
            self._requests.labels(route, record["status"]).inc()
            self._seconds.labels(route).observe(record["seconds"])
            self._characters.inc(record.get("characters", 0))
            if self._logs:
                now = datetime.now(UTC).isoformat(timespec="milliseconds")
                client = scope["client"][0] if scope.get("client") else None
                start = {"time": now, "client": client, "method": scope["method"]}
                log.info("%s", json.dumps(start | record))
