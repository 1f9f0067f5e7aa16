"""A request's fields, whether they came as JSON, as a form or in the query string."""

import json
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError, field_validator
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from zhuyi.server.settings import MAX_ALTERNATIVES

Fields = TypeVar("Fields", bound=BaseModel)


class DetectFields(BaseModel):
    q: str | list[str] = Field(description="A text or, in JSON, a list of texts.")
    api_key: str | None = None

    @field_validator("q")
    @classmethod
    def _not_empty(cls, q: str | list[str]) -> str | list[str]:
        if not q:
            raise ValueError("it is empty")
        return q

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class TranslateFields(DetectFields):
    source: str = Field(min_length=1, max_length=40, description="A language code, or auto.")
    target: str = Field(min_length=1, max_length=40, description="A language code.")
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES)
    glossary: dict[str, str] = Field(
        {}, description="Source terms and the target terms that must appear. In a form, as JSON."
    )

    @field_validator("glossary", mode="before")
    @classmethod
    def _from_a_form(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value


class ExplainFields(TranslateFields):
    translation: str | None = Field(None, max_length=10_000, description="The one to explain.")


async def read_fields(request: Request, kind: type[Fields], max_bytes: int) -> Fields:
    try:
        values = dict(request.query_params) | await _body_values(request, max_bytes)
        optional = {name for name, field in kind.model_fields.items() if not field.is_required()}
        return kind(**{k: v for k, v in values.items() if k not in optional or v not in (None, "")})
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else "request"
        problem = "is missing" if first["type"] == "missing" else f"is invalid: {first['msg']}"
        raise HTTPException(400, f"The field '{name}' {problem}.") from None
    except (ValueError, TypeError, LookupError, RecursionError, FormParserError, ClientDisconnect):
        raise HTTPException(400, "The body is neither a JSON object nor a form.") from None


async def _body_values(request: Request, max_bytes: int) -> dict[str, Any]:
    too_large = HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    if not body:
        return {}
    media_type = request.headers.get("content-type", "").lower()
    if "form" not in media_type or body.lstrip()[:1] == b"{":  # curl -d calls JSON a form
        return {**json.loads(body)}

    if "urlencoded" in media_type:  # raw UTF-8 too, as curl sends it
        return dict(parse_qsl(body.decode(), keep_blank_values=True, errors="strict"))

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": bytes(body)}

    async with Request(request.scope, replay).form(max_files=0, max_part_size=max_bytes) as form:
        return dict(form)


def documented(kind: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI description of a body that `read_fields` takes."""
    media_types = ("application/json", "application/x-www-form-urlencoded")
    content = {name: {"schema": kind.model_json_schema()} for name in media_types}
    return {"requestBody": {"required": True, "content": content}}
