"""Takes one destination's events from the outbox, in order, until each has arrived."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn, Protocol, TypeAlias

from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import DeliveryHealth, DeliveryState, Destination
from driftline.domain.errors import NotFoundError, StorageError
from driftline.domain.events import Event
from driftline.outputs.delivery import DeliveryError
from driftline.storage.outbox import OutboxEntry
from driftline.storage.store import Store

log = logging.getLogger(__name__)

FIRST_WAIT_S = 1.0
LONGEST_WAIT_S = 60.0
LONGEST_ASKED_WAIT_S = 3600.0
_LONGEST_REFUSED_WAIT_S = 5.0
"""Short, since the receiver is up, and may take the next event."""
_STINT_S = 1.0

Send: TypeAlias = Callable[[Event, bytes | None], Awaitable[None]]
Deliver: TypeAlias = Callable[[Send], Awaitable[NoReturn]]


class Link(Protocol):
    """One way of reaching a destination. Every failure is a `DeliveryError`."""

    async def run(self, deliver: Deliver) -> None:
        """Connect, and call `deliver` for as long as the connection lasts."""

    async def test(self) -> str:
        """Send a test message on a connection of its own, and say what became of it."""

    async def withdraw(self) -> None:
        """Clear whatever the receiver still shows of this site."""


def back_off_s(failures: int, chance: float) -> float:
    """Doubles with each failure. `chance`, from 0 to 1, keeps senders out of step."""
    return min(FIRST_WAIT_S * 2.0 ** min(failures - 1, 30), LONGEST_WAIT_S) * (1 - chance / 4)


class Sender:
    """Each has a task and a connection of its own, so that none waits for another."""

    def __init__(self, destination: Destination, store: Store, link: Link) -> None:
        self.destination = destination
        self.health = DeliveryHealth(DeliveryState.CONNECTING)
        self._name = destination.name
        self._store = store
        self._link = link
        self._news = asyncio.Event()
        self._retry = asyncio.Event()
        self._sent = self._recorded = 0
        """The last entry that arrived, and the last that the outbox knows to have arrived."""
        self._sent_at = 0.0
        self._streak = 0
        self._offered = self._overtaker = 0
        """The last entry that was tried past a refused one, and the last that arrived that way."""
        self._stopping = False
        self._task = asyncio.create_task(self._run())

    def wake(self) -> None:
        """There may be something new in the outbox."""
        self._news.set()

    def retry_now(self) -> None:
        self._retry.set()

    async def stop(self) -> None:
        # A task group can lose a cancellation that comes together with a failure.
        self._stopping = True
        self._task.cancel()
        await asyncio.wait([self._task])
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await self._record()

    async def _run(self) -> None:
        while not self._stopping:
            try:
                await self._link.run(self._deliver)
            except Exception as error:
                if not self._stopping:
                    await self._back_off(error)

    async def _deliver(self, send: Send) -> NoReturn:
        while True:
            self._news.clear()
            await self._record()
            try:
                entries = await in_thread(self._store.outbox.waiting, self._name, self._sent)
            except StorageError:
                # The connection stays up. The poll reports this, and wakes us when it is over.
                entries = []
            else:
                if not entries:
                    self._working()
            # Arrivals are recorded together, but soon: a crash repeats those that were not.
            until = time.monotonic() + _STINT_S
            for entry in entries:
                await self._send(send, entry)
                if time.monotonic() > until:
                    break
            if not entries:
                await self._news.wait()

    async def _send(self, send: Send, entry: OutboxEntry) -> None:
        """A refused event is dropped only once the receiver has taken a later one.

        Until then the fault may be the receiver's, and dropping would cost every event.
        """
        try:
            if entry.number != self._overtaker:
                await send(*await self._with_snapshot(entry.event))
        except DeliveryError as error:
            if error.refused and entry.number > self._overtaker:
                await self._overtake(send, entry)
            elif error.refused and await self._record():
                await in_thread(self._store.outbox.drop, self._name, entry.number)
                self._log(logging.ERROR, f"Dropped the event {entry.event.id}. {error}")
                return
            raise
        self._sent = entry.number
        self._sent_at = time.time()
        self._offered = 0
        self._working()

    async def _overtake(self, send: Send, refused: OutboxEntry) -> None:
        """Offer later entries, each once, until one is taken."""
        after = max(refused.number, self._offered)
        for entry in await in_thread(self._store.outbox.waiting, self._name, after):
            try:
                await send(*await self._with_snapshot(entry.event))
            except DeliveryError as error:
                if not error.refused:
                    raise
                self._offered = entry.number
            else:
                self._overtaker = entry.number
                self._streak = 0
                return

    async def _with_snapshot(self, event: Event) -> tuple[Event, bytes | None]:
        if self.destination.target.snapshots and event.snapshot_key:
            with suppress(NotFoundError, StorageError):
                # A better picture may have come since it was queued, with the object elsewhere.
                now, jpeg = await in_thread(self._store.events.with_snapshot, event.id)
                return replace(event, box=now.box, score=now.score), jpeg
        return event, None

    async def _record(self) -> bool:
        """On a full disk this fails, and delivery goes on from `_sent` without repeats."""
        if (sent := self._sent) > self._recorded:
            with suppress(StorageError):
                await in_thread(self._store.outbox.mark_delivered, self._name, sent, self._sent_at)
                self._recorded = sent
        return self._recorded == sent

    def _working(self) -> None:
        if self.health.state is DeliveryState.RETRYING:
            self._log(logging.INFO, "Delivering again.")
        self._streak = 0
        self.health = replace(self.health, state=DeliveryState.OK, retry_at=None)

    async def _back_off(self, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        expected = isinstance(error, DeliveryError | StorageError)
        message = str(error) if expected else "Delivery failed. See the server's log."
        if self.health.state is not DeliveryState.RETRYING or message != self.health.last_error:
            self._log(logging.WARNING, f"{message} Retrying.", None if expected else error)
        self._streak += 1
        wait_s = back_off_s(self._streak, random.random())
        if isinstance(error, DeliveryError):
            wait_s = min(wait_s, _LONGEST_REFUSED_WAIT_S) if error.refused else wait_s
            wait_s = max(wait_s, min(error.retry_after_s, LONGEST_ASKED_WAIT_S))
        now = time.time()
        failures = self.health.failures + 1
        self.health = DeliveryHealth(DeliveryState.RETRYING, failures, message, now, now + wait_s)
        self._retry.clear()
        await self._record()
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await self._retry.wait()

    def _log(self, level: int, message: str, error: Exception | None = None) -> None:
        fields = {"destination": self._name}
        log.log(level, "Destination %r: %s", self._name, message, exc_info=error, extra=fields)
