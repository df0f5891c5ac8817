"""Replies and calls that go on until the client leaves, or may no longer have them."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine, Mapping
from contextlib import aclosing, suppress
from typing import Any

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from driftline.api.context import Context
from driftline.domain.errors import UserError

_RECHECK_S = 2
"""How long a stream can outlast its token or its camera. Each check reads the database."""
_LAST_WRITE_S = 0.5
"""A client that has stopped reading would hold up the end of its reply for ever."""


class EndlessResponse(Response):
    """The next of `parts` is asked for only once the client has room for it."""

    def __init__(
        self,
        context: Context,
        request: Request,
        camera: str | None,
        parts: AsyncGenerator[bytes, None],
        headers: Mapping[str, str],
    ) -> None:
        super().__init__()
        self.raw_headers = Headers(headers).raw
        self._context = context
        self._request = request
        self._camera = camera
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def stream() -> None:
            async with aclosing(self._parts):
                async for part in self._parts:
                    await write(part)

        async def left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        with suppress(OSError):
            await first(stream(), left(), dismissed(self._context, self._request, self._camera))
            await asyncio.wait_for(write(b"", more=False), _LAST_WRITE_S)


async def dismissed(context: Context, connection: HTTPConnection, camera: str | None) -> None:
    """Returns when the server stops, the camera goes, or the client's login is revoked."""
    with suppress(UserError, HTTPException):
        while await context.access.identify(connection):
            if camera is not None:
                context.camera(camera)
            with suppress(TimeoutError):
                await asyncio.wait_for(context.closing.wait(), _RECHECK_S)
                return


async def first(*jobs: Coroutine[Any, Any, None]) -> None:
    """Run the jobs until one ends."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
