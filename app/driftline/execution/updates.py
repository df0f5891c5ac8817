"""Short updates of a model, which a frame with time to spare waits for and is then served by."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from driftline.scheduling.actions import RunUpdate
from driftline.scheduling.events import Event, OfferUpdate, StepFinished

_PATIENCE_S = 0.3


class Updates:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send
        self._offers: dict[tuple[str, str], asyncio.Future[str]] = {}

    @asynccontextmanager
    async def turn(self, stream: str, stage: str, cost_ns: int) -> AsyncIterator[bool]:
        """Yields whether a partition stands aside for the block, for `cost_ns` at most."""
        loop = asyncio.get_running_loop()
        key = (stream, stage)
        granted = self._offers[key] = loop.create_future()
        returned = False
        timer = None

        def give_back() -> None:
            nonlocal returned
            if self._offers.get(key) is granted:
                del self._offers[key]
            if granted.done() and not returned:
                returned = True
                self._send(StepFinished(granted.result()))

        try:
            self._send(OfferUpdate(stream, stage, cost_ns))
            await asyncio.wait([granted], timeout=_PATIENCE_S)
            timer = loop.call_later(cost_ns / 1e9 if granted.done() else 0, give_back)
            yield granted.done()
        finally:
            if timer:
                timer.cancel()
            give_back()

    def grant(self, action: RunUpdate) -> None:
        if offer := self._offers.pop((action.stream, action.stage), None):
            offer.set_result(action.partition)
        else:  # It has stopped waiting.
            asyncio.get_running_loop().call_soon(self._send, StepFinished(action.partition))
