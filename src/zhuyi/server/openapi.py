"""What FastAPI can't find out by itself for the OpenAPI description."""

from typing import Any

from pydantic import TypeAdapter

from zhuyi.server import replies
from zhuyi.server.fields import Fields

_ERRORS = {
    400: "A missing or wrong field, a language that isn't loaded, or too much text.",
    403: "A missing or wrong API key, or a page from an origin that isn't allowed.",
    404: "A link that has expired, or an explainer that is off.",
    408: "The request didn't arrive in time.",
    413: "The request is too large.",
    429: "The server is busy. `Retry-After` says when to try again.",
    503: "The server is shutting down, or isn't ready.",
    504: "The work took too long.",
}


def described(kind: type[Fields], reply: object, *other_errors: int) -> dict[str, Any]:
    """For a route that reads its own body, since FastAPI can't take one in several forms."""
    errors = described_errors(400, 403, 408, 413, 429, 503, 504, *other_errors)
    content = {name: {"schema": kind.model_json_schema()} for name in kind.media_types}
    body = {"requestBody": {"required": True, "content": content}}
    return {"openapi_extra": body, "response_model": reply, "responses": errors}


def described_errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": TypeAdapter(replies.Error).json_schema()}}
    return {status: {"description": _ERRORS[status], "content": content} for status in statuses}


_ANY_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
DOWNLOAD_RESPONSES = {200: {"content": _ANY_FILE}, **described_errors(404)}
