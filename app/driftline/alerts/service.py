"""A site's destinations, and a sender for each. It runs once, beside the web server."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import NoReturn

from driftline.alerts.live_settings import LiveSettings
from driftline.alerts.mqtt_link import MqttLink
from driftline.alerts.phone_link import PhoneLink
from driftline.alerts.reports import Recorded, Reporter, read_recorded
from driftline.alerts.sender import Link, Sender
from driftline.alerts.webhook_link import WebhookLink
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.config.destinations import MAX_DESTINATIONS
from driftline.config.names import quoted
from driftline.domain.destinations import (
    DeliveryCounts,
    DeliveryHealth,
    DeliveryState,
    Destination,
    DestinationStatus,
    Transport,
)
from driftline.domain.errors import ConflictError, NotFoundError, StorageError
from driftline.domain.site import Site
from driftline.outputs.delivery import DeliveryError
from driftline.outputs.topics import CameraReport
from driftline.storage.store import Store

log = logging.getLogger(__name__)

POLL_S = 1.0
"""Other processes also store events, and cannot wake this one."""
_RECOUNT_S = 10.0
_WITHDRAW_S = 10.0
_NO_FILE = "It is from a site file. Start the server with that --config, or remove it."


class Alerts:
    """Create it on the event loop, and use it with `async with`.

    `declared` are the site file's destinations, whose secrets the store does not have.
    """

    def __init__(self, site: Site, store: Store, declared: Sequence[Destination] = ()) -> None:
        self.settings = LiveSettings(store.site_settings)
        self._site = site
        self._store = store
        self._declared = {destination.name: destination for destination in declared}
        self._known: dict[str, tuple[Destination, DeliveryCounts]] = {}
        self._senders: dict[str, Sender] = {}
        self._reporters: dict[str, Reporter] = {}
        self._reports: dict[str, CameraReport] = {}
        self._recorded: dict[str, Recorded] = {}
        self._recount_at = 0.0
        self._changing = asyncio.Lock()
        self._tasks = Tasks()

    async def __aenter__(self) -> Alerts:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop may close just as an event is stored.
                loop.call_soon_threadsafe(self._wake)

        self._store.outbox.on_wake = wake
        with suppress(StorageError):
            await self._poll()
        # Apart, so that a hung database does not freeze the readings.
        for task in (self._poll, self._recount, self._refresh_reports):
            self._tasks.start(_repeat(task))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._store.outbox.on_wake = None
        await self._tasks.cancel()
        await asyncio.gather(*(sender.stop() for sender in self._senders.values()))

    def statuses(self) -> list[DestinationStatus]:
        """From memory, so it answers while the database is away."""
        return [self.status(name) for name in self._known]

    def status(self, name: str) -> DestinationStatus:
        if name not in self._known:
            raise NotFoundError(f"There is no destination named {quoted(name)}. See the list.")
        destination, tally = self._known[name]
        if self._lacks_file(destination):
            health = DeliveryHealth(DeliveryState.UNCONFIGURED, last_error=_NO_FILE)
        elif not destination.rules.enabled:
            health = DeliveryHealth(DeliveryState.DISABLED)
        else:
            sender = self._senders.get(name)
            health = sender.health if sender else DeliveryHealth(DeliveryState.CONNECTING)
        return DestinationStatus(destination, tally, health)

    async def add(self, destination: Destination) -> None:
        async with self._changing:
            await self._load()
            if destination.name in self._known:
                raise ConflictError(
                    f"There is already a destination named {quoted(destination.name)}. "
                    "Choose another name."
                )
            if len(self._known) >= MAX_DESTINATIONS:
                raise ConflictError(
                    f"A site has at most {MAX_DESTINATIONS} destinations. Remove one."
                )
            await in_thread(self._store.destinations.save, destination)
            await self._load()

    async def change(self, name: str, edit: Callable[[Destination], Destination]) -> None:
        """It keeps its backlog, which goes to the new address. `edit` runs on another thread."""
        async with self._changing:
            await self._load()
            old = self.status(name).destination
            if old.from_file:
                raise _belongs_to_file(name)
            new = await in_thread(edit, old)
            if new == old:
                return
            # Stopped first, or it could note the old address's failure against the new one.
            if sender := self._senders.pop(name, None):
                await sender.stop()
                new = replace(new, failure=sender.failure if new.target == old.target else None)
            await in_thread(self._store.destinations.save, new)
            await self._load()

    def resume(self, name: str) -> None:
        """Try at once, even a receiver that said it was gone."""
        self.status(name)
        if sender := self._senders.get(name):
            sender.retry_now()

    async def remove(self, name: str) -> None:
        async with self._changing:
            destination = self.status(name).destination
            if name in self._declared:
                raise _belongs_to_file(name)
            if sender := self._senders.pop(name, None):
                await sender.stop()
            if not self._lacks_file(destination):
                with suppress(DeliveryError, TimeoutError):
                    async with asyncio.timeout(_WITHDRAW_S):
                        await self._link(destination).withdraw()
            await in_thread(self._store.destinations.remove, name)
            await self._load()

    async def discard_backlog(self, name: str) -> None:
        async with self._changing:
            self.status(name)
            # Stopped first, since it may be holding some of those events.
            if sender := self._senders.pop(name, None):
                await sender.stop()
            await in_thread(self._store.outbox.drop, name)
            await self._load()

    async def test(self, destination: Destination) -> str:
        """Says what happened, or raises `DeliveryError`. It need not be a stored destination."""
        if self._lacks_file(destination):
            raise DeliveryError(_NO_FILE)
        try:
            outcome = await self._link(destination).test()
        except DeliveryError as error:
            self._note_test(destination, error)
            raise
        self._note_test(destination, None)
        return outcome

    @asynccontextmanager
    async def changing_filters(self) -> AsyncIterator[None]:
        """For a write to the stored filters from elsewhere, which no edit must then undo."""
        async with self._changing:
            yield
            await self._load()

    def _note_test(self, tested: Destination, error: DeliveryError | None) -> None:
        sender = self._senders.get(tested.name)
        if sender and sender.destination.target == tested.target:
            sender.note_test(error)

    async def _poll(self) -> None:
        async with self._changing:
            await self._load()

    async def _load(self) -> None:
        """Read the destinations, and start, stop or wake their senders to match."""
        await self.settings.refresh()
        known = {}
        for stored, tally in await in_thread(self._store.destinations.list):
            declared = self._declared.get(stored.name) if stored.from_file else None
            destination = replace(stored, target=declared.target) if declared else stored
            known[stored.name] = destination, tally
            if stored.name in self._known:
                _warn_of_overflow(stored.name, self._known[stored.name][1], tally, self._store)
        self._known = known
        active = {
            name: destination
            for name, (destination, _) in known.items()
            if destination.rules.enabled and not self._lacks_file(destination)
        }
        for name, sender in list(self._senders.items()):
            if active.get(name) != sender.destination:
                await self._senders.pop(name).stop()
        for name, destination in active.items():
            if name not in self._senders:
                self._senders[name] = Sender(destination, self._store, self._link(destination))
                await self._refresh_reports()
            sender = self._senders[name]
            if known[name][1].backlog or sender.health.state is not DeliveryState.OK:
                sender.wake()

    def _wake(self) -> None:
        self._recount_at = 0.0
        for sender in self._senders.values():
            sender.wake()

    async def _recount(self) -> None:
        if self._has_broker and time.monotonic() >= self._recount_at:
            self._recount_at = time.monotonic() + _RECOUNT_S
            self._recorded = await in_thread(read_recorded, self._store, self._site.cameras())

    async def _refresh_reports(self) -> None:
        latest = await self._site.latest_results() if self._has_broker else {}
        cameras = {c.spec.name: c for c in self._site.cameras()} if self._has_broker else {}
        if cameras.keys() - self._recorded.keys():
            self._recount_at = 0.0
        self._reporters = {name: self._reporters.get(name) or Reporter() for name in cameras}
        reports = {}
        for name, camera in cameras.items():
            recorded = self._recorded.get(name)
            reports[name] = self._reporters[name].report(camera, latest.get(name), recorded)
        self._reports = reports

    def _link(self, destination: Destination) -> Link:
        if destination.target.transport is Transport.WEBHOOK:
            return WebhookLink(destination.target, self.settings)
        if destination.target.transport is Transport.PHONE:
            return PhoneLink(destination.target, self.settings)
        return MqttLink(destination, self._store.destinations, lambda: self._reports, self.settings)

    def _lacks_file(self, destination: Destination) -> bool:
        return destination.from_file and destination.name not in self._declared

    @property
    def _has_broker(self) -> bool:
        targets = (destination.target for destination, _ in self._known.values())
        return any(target.transport is Transport.MQTT for target in targets)


async def _repeat(task: Callable[[], Awaitable[None]]) -> NoReturn:
    has_failed = False
    while True:
        try:
            await task()
            has_failed = False
        except StorageError:
            pass  # The store reports its own outages.
        except Exception:
            if not has_failed:
                log.exception("Looking after the destinations failed")
            has_failed = True
        await asyncio.sleep(POLL_S)


def _warn_of_overflow(name: str, before: DeliveryCounts, now: DeliveryCounts, store: Store) -> None:
    if before.backlog < store.outbox.limit <= now.backlog:
        log.error(
            "Destination %r: its backlog is full, so its oldest events are being dropped.",
            name,
            extra={"destination": name},
        )


def _belongs_to_file(name: str) -> ConflictError:
    return ConflictError(f"{quoted(name)} is from the site file. Change it there, and restart.")
