"""Read a request's fields, whether they came as JSON, as a form or in the query string."""

import json
from collections.abc import AsyncGenerator, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from zhuyi.server.fields import Fields, FileFields
from zhuyi.server.refusals import Refusal
from zhuyi.server.settings import MAX_TEXTS

Kind = TypeVar("Kind", bound=Fields)
Pairs = list[tuple[str, Any]]

_MAX_FORM_FIELDS = MAX_TEXTS + 100


async def parse_fields(request: Request, body: bytes, kinds: Sequence[type[Kind]]) -> Kind:
    """Of several kinds, the first whose required fields are all there."""
    try:
        pairs = _url_pairs(request.scope["query_string"])
        pairs += await _body_pairs(request, body, has_file=FileFields in kinds)
        values = dict(pairs)
        for repeatable in ("q", "translation", "text", "columns"):
            if len(texts := [value for name, value in pairs if name == repeatable]) > 1:
                values[repeatable] = texts
        kind = next((each for each in kinds if _required(each) <= values.keys()), kinds[0])
        required = _required(kind)
        given = {k: v for k, v in values.items() if k in required or v not in (None, "")}
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else "request"
        problem = "is missing" if first["type"] == "missing" else f"is invalid: {first['msg']}"
        message = f"The field '{name}' {problem}."
    except UnicodeError:
        message = "The request's text is not valid UTF-8."
    except MultiPartException as error:
        message = f"The form is invalid: {error.message}"
    except (ValueError, TypeError, LookupError, RecursionError, FormParserError):
        message = "The body is neither a JSON object nor a form."
    raise Refusal(400, "invalid", message)


def _required(kind: type[Fields]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if field.is_required()}


def _url_pairs(encoded: bytes) -> Pairs:
    """Takes raw UTF-8 too, as curl sends it."""
    if encoded.count(b"&") > _MAX_FORM_FIELDS:
        raise Refusal(400, "invalid", f"The limit is {MAX_TEXTS:,} texts in a request.")
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")


async def _body_pairs(request: Request, body: bytes, has_file: bool) -> Pairs:
    if not body:
        return []
    media_type = request.headers.get("content-type", "").lower()
    if "form" not in media_type or body.lstrip()[:1] == b"{":  # curl -d calls JSON a form
        return list({**json.loads(body)}.items())
    if "urlencoded" in media_type:
        return _url_pairs(body)

    async def chunks() -> AsyncGenerator[bytes]:
        yield body

    parser = MultiPartParser(
        request.headers,
        chunks(),
        max_files=int(has_file),
        max_fields=_MAX_FORM_FIELDS,
        max_part_size=len(body),
    )
    parser.spool_max_size = len(body)  # so that no user's file reaches the disk
    form = await parser.parse()
    pairs: Pairs = []
    try:
        for name, value in form.multi_items():
            if isinstance(value, str):
                pairs.append((name, value))
            else:
                pairs[:0] = [(name, await value.read()), ("name", value.filename)]
    finally:
        await form.close()
    return pairs
