"""Whatever goes wrong with a request, as a status and a message for an HTTP client."""

import json
import logging
import traceback
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from zhuyi.errors import UserError, worded

_FIELDS = {
    "columns": "columns",
    "encoding": "encoding",
    "source_lang": "source",
    "target_lang": "target",
}

log = logging.getLogger(__name__)


class Refusal(Exception):
    """`code` and `details` let a client, such as our page, word the message in its own way."""

    def __init__(self, status: int, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": message, "code": code, **details}

    def response(self) -> Response:
        headers = {"Retry-After": "1"} if self.status in (429, 503) else {}
        if self.status in (408, 503):
            headers["Connection"] = "close"
        return json_response(self.body, self.status, headers)


def busy(reason: str) -> Refusal:
    return Refusal(429, "busy", f"{reason} Try again shortly.")


def too_large(limit: int, what: str = "request") -> Refusal:
    message = f"The {what} is over the limit of {limit:,} bytes."
    return Refusal(413, "too_large", message, limit=limit)


def too_slow() -> Refusal:
    return Refusal(408, "too_slow", "The request didn't arrive in time.")


def hung_up() -> Refusal:
    """Only the log and the metrics see this one. Its status is nginx's."""
    return Refusal(499, "hung_up", "The client has left.")


def shutting_down() -> Refusal:
    return Refusal(503, "shutting_down", "The server is shutting down. Try again shortly.")


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, UserError):
        return Refusal(400, error.message.code, for_clients(error.message))
    # The message might quote the user's text, so only the place is logged.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "failed", "The server failed. Its log says where.")


async def refuse(request: Request, error: Exception) -> Response:
    """The handler of every error. Starlette would log its message, which may quote a user."""
    if isinstance(error, HTTPException):  # there is no such route, or no such method
        body = {"error": error.detail, "code": "route"}
        return json_response(body, error.status_code, error.headers)
    refusal = as_refusal(error)
    if request.url.path.startswith("/v2/"):  # where DeepL's clients look for it
        refusal.body["message"] = str(refusal)
    return refusal.response()


def for_clients(message: object) -> str:
    """Without advice on the settings that an HTTP client doesn't have."""
    return worded(message, lambda name, _: f"'{_FIELDS[name]}'")


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps(content, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return Response(body, status, headers, "application/json")
