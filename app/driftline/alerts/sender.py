"""Takes one destination's events from the outbox, in order, until each has arrived."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NoReturn, Protocol, TypeAlias

from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import DeliveryHealth, DeliveryState, Destination, Failure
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

_STALE_S = 600.0
"""An alert that is this old is too late to act on."""
_MOST_STALE = 5
"""More than these are summed up, so that they neither bury nor hold up what is happening now."""
_SUMMARY_LIMIT = 1000

Send: TypeAlias = Callable[[OutboxEntry, bytes | None], Awaitable[None]]
SendSummary: TypeAlias = Callable[[Sequence[Event]], Awaitable[None]]


class Deliver(Protocol):
    async def __call__(self, send: Send, send_summary: SendSummary | None = None) -> NoReturn: ...


class Link(Protocol):
    """One way of reaching a destination. Every failure is a `DeliveryError`."""

    stays_connected: bool
    """If so, its connection shows that the receiver is well. Otherwise only a delivery does."""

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
        self.failure = destination.failure
        self._stored_failure = destination.failure
        if failure := self.failure:
            state = DeliveryState.GONE if failure.is_gone else DeliveryState.FAILING
            self.health = DeliveryHealth(state, 0, failure.message, failure.at)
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
        """Also resumes a receiver that was gone. The last failure stands until a try succeeds."""
        if self.failure and self.failure.is_gone:
            self.failure = replace(self.failure, is_gone=False)
            self.health = replace(self.health, state=DeliveryState.FAILING)
        self._retry.set()

    def note_test(self, error: DeliveryError | None) -> None:
        """A test of this very receiver says as much about it as a delivery."""
        if self._link.stays_connected:
            if error is None:
                self.retry_now()
        elif error is None:
            self._working()
            self.retry_now()
        elif self.health.state in (DeliveryState.OK, DeliveryState.FAILING):
            self._failing(str(error), is_gone=False)
        self.wake()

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
            while self.failure and self.failure.is_gone:
                self._retry.clear()
                await self._retry.wait()
            try:
                await self._link.run(self._deliver)
            except Exception as error:
                if not self._stopping:
                    await self._back_off(error)

    async def _deliver(self, send: Send, send_summary: SendSummary | None = None) -> NoReturn:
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
                    self._idle()
            if send_summary and len(_stale(entries)) > _MOST_STALE:
                await self._sum_up(send_summary)
                continue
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
                await send(*await self._with_snapshot(entry))
        except DeliveryError as error:
            if error.refused and entry.number > self._overtaker:
                await self._overtake(send, entry)
            elif error.refused and await self._record():
                await in_thread(self._store.outbox.drop, self._name, entry.number)
                self._log(logging.ERROR, f"Dropped the event {entry.event.id}. {error}")
                return
            raise
        self._arrived(entry)

    async def _sum_up(self, send_summary: SendSummary) -> None:
        waiting = self._store.outbox.waiting
        if stale := _stale(await in_thread(waiting, self._name, self._sent, _SUMMARY_LIMIT)):
            await send_summary([entry.event for entry in stale])
            self._arrived(stale[-1])

    def _arrived(self, entry: OutboxEntry) -> None:
        self._sent = entry.number
        self._sent_at = time.time()
        self._offered = 0
        self._working()

    async def _overtake(self, send: Send, refused: OutboxEntry) -> None:
        """Offer later entries, each once, until one is taken."""
        after = max(refused.number, self._offered)
        for entry in await in_thread(self._store.outbox.waiting, self._name, after):
            try:
                await send(*await self._with_snapshot(entry))
            except DeliveryError as error:
                if not error.refused:
                    raise
                self._offered = entry.number
            else:
                self._overtaker = entry.number
                self._streak = 0
                return

    async def _with_snapshot(self, entry: OutboxEntry) -> tuple[OutboxEntry, bytes | None]:
        event = entry.event
        if self.destination.target.snapshots and event.snapshot_key:
            with suppress(NotFoundError, StorageError):
                # A better picture may have come since it was queued, with the object elsewhere.
                now, jpeg = await in_thread(self._store.events.with_snapshot, event.id)
                return replace(entry, event=replace(event, box=now.box, score=now.score)), jpeg
        return entry, None

    async def _record(self) -> bool:
        """On a full disk this fails, and delivery goes on from `_sent` without repeats."""
        if (sent := self._sent) > self._recorded:
            with suppress(StorageError):
                await in_thread(self._store.outbox.mark_delivered, self._name, sent, self._sent_at)
                self._recorded = sent
        if (failure := self.failure) != self._stored_failure:
            with suppress(StorageError):
                await in_thread(self._store.destinations.note_failure, self._name, failure)
                self._stored_failure = failure
        return self._recorded == sent

    def _idle(self) -> None:
        if self.failure is None or self._link.stays_connected:
            self._working()
        else:
            self.health = replace(self.health, state=DeliveryState.FAILING, retry_at=None)

    def _failing(self, message: str, *, is_gone: bool) -> None:
        now = time.time()
        # The same failure again is not written again.
        since = self.failure.at if self.failure and self.failure.message == message else now
        self.failure = Failure(message, since, is_gone)
        state = DeliveryState.GONE if is_gone else DeliveryState.FAILING
        self.health = DeliveryHealth(state, self.health.failures + 1, message, now)

    def _working(self) -> None:
        if self.health.state is DeliveryState.RETRYING:
            self._log(logging.INFO, "Delivering again.")
        self.failure = None
        self._streak = 0
        self.health = replace(self.health, state=DeliveryState.OK, retry_at=None)

    async def _back_off(self, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        expected = isinstance(error, DeliveryError | StorageError)
        message = str(error) if expected else "Delivery failed. See the server's log."
        if isinstance(error, DeliveryError) and error.gone:
            message += " Nothing more is tried until you resume it or change its address."
            self._log(logging.ERROR, message)
            self._failing(message, is_gone=True)
            await self._record()
            return
        if self.health.state is not DeliveryState.RETRYING or message != self.health.last_error:
            self._log(logging.WARNING, f"{message} Retrying.", None if expected else error)
        self._streak += 1
        wait_s = back_off_s(self._streak, random.random())
        if isinstance(error, DeliveryError):
            wait_s = min(wait_s, _LONGEST_REFUSED_WAIT_S) if error.refused else wait_s
            wait_s = max(wait_s, min(error.retry_after_s, LONGEST_ASKED_WAIT_S))
        self._failing(message, is_gone=False)
        retry_at = time.time() + wait_s
        self.health = replace(self.health, state=DeliveryState.RETRYING, retry_at=retry_at)
        self._retry.clear()
        await self._record()
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await self._retry.wait()

    def _log(self, level: int, message: str, error: Exception | None = None) -> None:
        fields = {"destination": self._name}
        log.log(level, "Destination %r: %s", self._name, message, exc_info=error, extra=fields)


def _stale(entries: Sequence[OutboxEntry]) -> list[OutboxEntry]:
    before = time.time() - _STALE_S
    return list(takewhile(lambda entry: entry.event.at < before, entries))
