"""Keeps a crowd of clients from taking the event loop, which every frame needs several times."""

import asyncio
from collections.abc import Callable

_AT_ONCE = 4
_TURN_S = 3e-4
_BYTE_S = 1.5e-9
"""Roughly what reading and parsing cost, even of a request that is then refused."""
_SLACK_SHARE = 0.5


class Turns:
    """Lets a few reads through in each pass of the loop, and fewer as the cameras need more.

    The other clients wait in TCP's buffers. A turn ends by the clock, so none can hold on to one.
    """

    def __init__(self, slack_cores: Callable[[], float]) -> None:
        self._slack_cores = slack_cores
        self._free = asyncio.Semaphore(_AT_ONCE)

    async def take(self, size_bytes: int) -> None:
        await self._free.acquire()
        loop = asyncio.get_running_loop()
        cores = max(self._slack_cores() * _SLACK_SHARE, 0.05)
        if cores >= 1:
            loop.call_soon(self._free.release)
        else:
            loop.call_later(_AT_ONCE * (_TURN_S + size_bytes * _BYTE_S) / cores, self._free.release)
