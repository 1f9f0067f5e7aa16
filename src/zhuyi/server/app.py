"""The routes, their limits, and the metrics. No user's text is ever logged."""

import asyncio
import hmac
import json
import logging
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from zhuyi import __version__
from zhuyi.errors import UserError
from zhuyi.server.requests import (
    DetectFields,
    ExplainFields,
    Fields,
    TranslateFields,
    documented,
    read_fields,
)
from zhuyi.server.service import Service
from zhuyi.server.settings import ServerSettings
from zhuyi.system import installed
from zhuyi.translation.translator import TextTranslator

MAX_TEXTS = 5000  # in one request

_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "A missing or wrong field, or too much text."},
    403: {"description": "A wrong API key."},
    413: {"description": "The body is too large."},
    429: {"description": "The queue is full."},
}

log = logging.getLogger(__name__)


def _json(content: object, status: int = 200, headers: Any = None) -> Response:
    body = json.dumps(content, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return Response(body, status, headers, "application/json")


class _Gate:
    """Every request with text passes here: limits, the key, errors and metrics."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings, self._in_hand = settings, 0
        self.registry = registry = prometheus.CollectorRegistry()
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
        queue = prometheus.Gauge("zhuyi_queue_depth", "Requests in hand.", registry=registry)
        queue.set_function(lambda: self._in_hand)

    async def handle(
        self, request: Request, kind: type[Fields], work: Callable[[Fields], Awaitable[object]]
    ) -> Response:
        started, route = time.perf_counter(), request.scope["route"].path
        try:
            fields = await read_fields(request, kind, self._settings.max_body_bytes)
            self._admit(fields)  # type: ignore[arg-type]
            self._in_hand += 1
            try:
                result = await work(fields)
            finally:
                self._in_hand -= 1
            response = result if isinstance(result, Response) else _json(result)
        except HTTPException as error:
            response = _json({"error": error.detail}, error.status_code, error.headers)
        except UserError as error:
            response = _json({"error": str(error)}, 400)
        except Exception as error:  # its message might quote the text, so log only where it arose
            log.error(
                "%s in %s\n%s",
                type(error).__name__,
                route,
                "".join(traceback.format_tb(error.__traceback__)),
            )
            response = _json({"error": "The server failed. Its log says where."}, 500)
        self._requests.labels(route, response.status_code).inc()
        self._seconds.labels(route).observe(time.perf_counter() - started)
        return response

    def _admit(self, fields: DetectFields) -> None:
        settings, size = self._settings, sum(map(len, fields.texts))
        given, key = (
            (text or "").encode("utf-8", "replace") for text in (fields.api_key, settings.api_key)
        )
        if key and not hmac.compare_digest(given, key):
            raise HTTPException(403, "The API key is missing or wrong.")
        if size > settings.max_characters or len(fields.texts) > MAX_TEXTS:
            raise HTTPException(
                400, f"The limit is {settings.max_characters:,} characters in {MAX_TEXTS:,} texts."
            )
        if self._in_hand >= settings.max_queue:
            raise HTTPException(429, "The queue is full. Try again shortly.", {"Retry-After": "1"})
        self._characters.inc(size)


def create_app(translators: Sequence[TextTranslator], settings: ServerSettings) -> FastAPI:
    service, gate = Service(translators, settings.beam), _Gate(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(service.close)

    app = FastAPI(title="Zhuyi", version=__version__, lifespan=lifespan, redoc_url=None)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return _json({"error": error.detail}, error.status_code, error.headers)

    @app.post("/translate", openapi_extra=documented(TranslateFields), responses=_REFUSALS)
    async def translate(request: Request) -> Response:
        """Gives `translatedText`, shaped like `q`; `detectedLanguage` for auto; `alternatives`."""
        return await gate.handle(request, TranslateFields, service.translate)

    @app.post("/detect", openapi_extra=documented(DetectFields), responses=_REFUSALS)
    async def detect(request: Request) -> Response:
        """Gives a list with the likeliest `language` and its `confidence`, from 0 to 100."""

        async def work(fields: DetectFields) -> object:
            return [await asyncio.to_thread(service.detect, " ".join(fields.texts))]

        return await gate.handle(request, DetectFields, work)

    @app.post(
        "/explain",
        openapi_extra=documented(ExplainFields),
        responses=_REFUSALS,
        response_class=HTMLResponse,
    )
    async def explain(request: Request) -> Response:
        """Gives the explainer's page for one sentence. It needs PyTorch."""

        async def work(fields: ExplainFields) -> Response:
            return HTMLResponse(await service.explain(fields))

        return await gate.handle(request, ExplainFields, work)

    @app.post("/languages", include_in_schema=False)  # some clients post
    @app.get("/languages")
    async def languages() -> list[dict[str, Any]]:
        """Each language's `code`, `name` and `targets`."""
        return service.languages()

    @app.get("/frontend/settings")
    async def frontend_settings() -> dict[str, Any]:
        """What a page needs to know about this server."""
        return {
            "keyRequired": bool(settings.api_key),
            "charLimit": settings.max_characters,
            "explainer": installed("torch"),
        }

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus's text format."""
        return Response(
            prometheus.generate_latest(gate.registry), media_type=prometheus.CONTENT_TYPE_LATEST
        )

    async def page_file(request: Request) -> Response:
        name, media_type = _PAGE_FILES[request.scope["route"].path]
        policy = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
        return Response(
            (files("zhuyi.server") / "page" / name).read_bytes(), 200, policy, media_type
        )

    for path in _PAGE_FILES:
        app.get(path, include_in_schema=False)(page_file)
    return app
