"""Every request with text passes here: its origin, its body, its key, the queue and a deadline."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from zhuyi.server.bodies import Kind, parse_fields
from zhuyi.server.deadlines import Deadline, Deadlines
from zhuyi.server.fields import Fields, FileFields
from zhuyi.server.monitoring import note
from zhuyi.server.queues import Quota, UnadmittedUploads
from zhuyi.server.refusals import Refusal, hung_up, json_response, too_large, too_slow
from zhuyi.server.settings import MAX_TEXTS, ServerSettings
from zhuyi.translation.scheduling.cancellation import run_cancellable

_SLOWEST_BYTES_PER_SECOND = 100_000
_FILES_IN_FLIGHT = 16  # of the largest size, arriving or being translated
_SMALL_BODY_BYTES = 2**16  # always taken, so that stalled uploads can't shut sentences out
_LAST_UPLOAD_SECONDS = 2  # at shutdown, for bodies that are still arriving


class Gate:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._keys = [key.encode("utf-8", "replace") for key in settings.keys]
        self._arriving = Deadlines(settings.body_timeout)
        self._working = Deadlines(settings.request_timeout)
        self.requests = Quota(settings.max_queue, "The queue is full.")
        self.characters = Quota(settings.max_queue_characters, "The queue is full.")
        self.explanations = Quota(settings.max_explanations, "The explainer is busy.")
        largest = settings.max_file_bytes + settings.max_body_bytes
        self.upload_bytes = Quota(_FILES_IN_FLIGHT * largest, "Too many uploads are under way.")
        self._unadmitted = UnadmittedUploads(self.upload_bytes.limit)

    def close(self, seconds: float) -> None:
        """Whatever isn't answered within `seconds` is refused."""
        self._arriving.close(min(seconds, _LAST_UPLOAD_SECONDS))
        self._working.close(seconds)

    async def read(self, request: Request, *kinds: type[Kind]) -> Kind:
        """The request's fields, if it may be served."""
        settings = self._settings
        self._check_origin(request)
        if len(request.scope["query_string"]) > settings.max_body_bytes:
            raise too_large(settings.max_body_bytes)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if has_header_key := scheme.lower() in ("bearer", "deepl-auth-key"):
            self._check_key(token.encode("latin-1"))  # the header's own bytes again
        is_admitted = has_header_key or not self._keys
        body = await self._body(request, FileFields in kinds, is_admitted)
        fields = await parse_fields(request, body, kinds)
        if not is_admitted:
            self._check_key((fields.api_key or "").encode("utf-8", "replace"))
        if isinstance(fields, FileFields) and len(fields.file) > settings.max_file_bytes:
            raise too_large(settings.max_file_bytes, "file")
        if len(fields.texts) > MAX_TEXTS or sum(map(len, fields.texts)) > settings.max_characters:
            message = f"The limit is {settings.max_characters:,} characters in {MAX_TEXTS:,} texts."
            raise Refusal(400, "too_long", message, limit=settings.max_characters)
        return fields

    async def answer_queued(
        self, request: Request, fields: Fields, work: Callable[[], object]
    ) -> Response:
        """`work` blocks, so it runs in a thread."""
        with self.requests.holding(1), self.holding_text(sum(map(len, fields.texts))):
            return await self.answer(request, partial(run_cancellable, work))

    @contextmanager
    def holding_text(self, characters: int, spare: int = 0) -> Iterator[None]:
        """A file leaves `spare` characters free, so that a few large ones can't shut texts out."""
        with self.characters.holding(characters, spare):
            note(characters=characters)
            yield

    async def answer(self, request: Request, work: Callable[[], Awaitable[object]]) -> Response:
        """Cancels the work if the client leaves, or at the deadline."""
        async with self._working.limit(self._timed_out) as deadline:
            watcher = asyncio.create_task(_cut_on_hang_up(request, deadline))
            try:
                result = await work()
            finally:
                watcher.cancel()
        return result if isinstance(result, Response) else json_response(result)

    def _timed_out(self) -> Refusal:
        seconds = self._settings.request_timeout
        message = f"The work was given up after {seconds:g} seconds. Send less at once."
        return Refusal(504, "timed_out", message)

    def _check_origin(self, request: Request) -> None:
        """CORS only hides the reply from another site's page. This spares the work as well."""
        origin, allowed = request.headers.get("origin", ""), self._settings.origins
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_a_page = origin.startswith(("http:", "https:", "null"))  # not a browser's extension
        if is_foreign and is_a_page and origin not in allowed and "*" not in allowed:
            raise Refusal(403, "origin", "This server takes no requests from that page's origin.")

    def _check_key(self, offered: bytes) -> None:
        for number, key in enumerate(self._keys, 1):
            if hmac.compare_digest(offered.strip(), key):
                note(key=number)
                return
        if self._keys:
            raise Refusal(403, "key", "Invalid API key: it is missing or wrong.")

    async def _body(self, request: Request, has_file: bool, is_admitted: bool) -> bytes:
        settings = self._settings
        limit = settings.max_body_bytes + (settings.max_file_bytes if has_file else 0)
        stated = (settings.max_file_bytes, "file") if has_file else (limit, "request")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large(*stated)
        body = bytearray()
        try:
            async with self._arriving.limit(too_slow) as deadline:
                with ExitStack() as held:
                    held.callback(self._unadmitted.remove, deadline)
                    async for chunk in request.stream():
                        body += chunk
                        if len(body) > limit:
                            raise too_large(*stated)
                        if len(body) <= _SMALL_BODY_BYTES:
                            continue
                        deadline.extend(len(chunk) / _SLOWEST_BYTES_PER_SECOND)
                        if is_admitted:
                            held.enter_context(self.upload_bytes.holding(len(chunk)))
                        else:
                            self._unadmitted.update(deadline, len(body))
        except ClientDisconnect:
            raise hung_up() from None
        return bytes(body)


async def _cut_on_hang_up(request: Request, deadline: Deadline) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    deadline.cut(asyncio.get_running_loop().time(), hung_up)
