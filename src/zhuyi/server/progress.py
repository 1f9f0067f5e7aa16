"""A reply in lines of JSON: how far the work has come, again and again, and then its result."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from zhuyi.server.monitoring import note
from zhuyi.server.refusals import as_refusal

MEDIA_TYPE = "application/x-ndjson"

_INTERVAL_SECONDS = 0.25


class ProgressResponse(Response):
    """Its status goes out first, so it is 200 even if the last line is an error."""

    def __init__(
        self, answer: Callable[[], Awaitable[Response]], progress: Callable[[], object]
    ) -> None:
        self._answer, self._progress, self.background = answer, progress, None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_line(line: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": line + b"\n", "more_body": more})

        # The second header asks nginx to pass each line on at once.
        headers = [(b"content-type", MEDIA_TYPE.encode()), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        answering = asyncio.create_task(self._final_response())
        try:
            while not answering.done():
                await send_line(json.dumps({"progress": self._progress()}).encode())
                await asyncio.wait([answering], timeout=_INTERVAL_SECONDS)
        finally:
            answering.cancel()
        note(status=answering.result().status_code)
        await send_line(bytes(answering.result().body), more=False)

    async def _final_response(self) -> Response:
        try:
            return await self._answer()
        except Exception as error:
            return as_refusal(error).response()
