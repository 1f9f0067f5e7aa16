"""What browsers load: our page, the viewer of the API, and an error that opens in its own tab."""

import html
import json
from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, Request
from starlette.responses import HTMLResponse, Response

from zhuyi.server.refusals import Refusal

_PAGE = files("zhuyi.server") / "page"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that no script of an older release runs beside newer ones
}


def add_pages(app: FastAPI) -> None:
    """Their links are relative, so they work under any path that a proxy gives them."""
    routes = {"/": _PAGE / "index.html", "/docs": _PAGE / "docs.html"}
    routes |= {f"/{f.name}": f for f in _PAGE.iterdir() if f.name.endswith((".css", ".js", ".svg"))}
    for name in ("swagger-ui-bundle.js", "swagger-ui.css"):
        routes[f"/docs/{name}"] = files("fastapi_swagger.resources") / name

    async def send(request: Request) -> Response:
        file = routes[request.scope["route"].path]
        return Response(file.read_bytes(), 200, _HEADERS, _MEDIA_TYPES[PurePath(file.name).suffix])

    for path in routes:
        app.add_api_route(path, send, methods=["GET", "HEAD"], include_in_schema=False)


def error_page(refusal: Refusal) -> Response:
    """The page's script words it in the reader's language, from the same JSON as any error's."""
    message, reply = html.escape(str(refusal)), html.escape(json.dumps(refusal.body))
    content = (_PAGE / "error.html").read_text("utf-8").format(message=message, reply=reply)
    return HTMLResponse(content.encode("utf-8", "replace"), refusal.status, _HEADERS)
