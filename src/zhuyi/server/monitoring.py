"""The metrics and the request log. Neither ever holds a user's text, file name, link or key."""

import json
import logging
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import prometheus_client as prometheus
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

_record: ContextVar[dict[str, Any]] = ContextVar("record")


def note(**facts: str | int) -> None:
    """Adds to the record of the request that is being served."""
    _record.get({}).update(facts)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "zhuyi_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "zhuyi_request_seconds", "Time to answer.", ["route"], registry=registry
        )
        self._characters = prometheus.Counter(
            "zhuyi_characters", "Characters accepted.", registry=registry
        )

    def add_gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        prometheus.Gauge(name, description, registry=self._registry).set_function(read)

    def count(self, record: dict[str, Any]) -> None:
        self._requests.labels(record["route"], record["status"]).inc()
        self._seconds.labels(record["route"]).observe(record["seconds"])
        self._characters.inc(record.get("characters", 0))

    def response(self) -> Response:
        content = prometheus.generate_latest(self._registry)
        return Response(content, media_type=prometheus.CONTENT_TYPE_LATEST)


class Recorder:
    """The middleware that counts and logs each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics, logs: bool) -> None:
        self._app, self._metrics, self._logs = app, metrics, logs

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
            self._metrics.count(record)
            if self._logs:
                now = datetime.now(UTC).isoformat(timespec="milliseconds")
                client = scope["client"][0] if scope.get("client") else None
                start = {"time": now, "client": client, "method": scope["method"]}
                log.info("%s", json.dumps(start | record))
