"""A sender's way to a broker. Beside events, it keeps the cameras' readings retained there."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from driftline.alerts.live_settings import LiveSettings
from driftline.alerts.sender import Deliver
from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import Destination
from driftline.domain.errors import StorageError
from driftline.outputs import home_assistant
from driftline.outputs.delivery import DeliveryError, alert_json, encode, tls_context, trial_json
from driftline.outputs.mqtt import Broker, connect
from driftline.outputs.topics import (
    ARM_COMMAND,
    ARMED,
    EVENT,
    OFF,
    OFFLINE,
    ON,
    ONLINE,
    SNAPSHOT,
    CameraReport,
    Quantity,
    Reading,
    digest,
    topic,
)
from driftline.storage.destinations import Destinations
from driftline.storage.outbox import OutboxEntry

log = logging.getLogger(__name__)

_REFRESH_S = 1.0
_ECHO_S = 5.0

Messages = dict[str, bytes | None]
"""By topic. None leaves what the broker has."""


class MqttLink:
    stays_connected = True

    def __init__(
        self,
        destination: Destination,
        stored: Destinations,
        cameras: Callable[[], Mapping[str, CameraReport]],
        site: LiveSettings,
    ) -> None:
        self._site = site
        self._name = destination.name
        self._target = destination.target
        self._rules = destination.rules
        self._stored = stored
        self._cameras = cameras
        self._topic = partial(topic, self._target.topic_prefix)
        # Always the same, so that the broker ends a dead session, and sends its will, before
        # the new one says that it is online.
        self._client_id = f"driftline{digest(self._target.topic_prefix, self._name)}"
        self._published: dict[str, bytes] = {}
        self._owned: set[str] | None = None
        """The topics that the broker may be retaining for us, as the database has them."""
        self._entries: dict[tuple[str, Reading], tuple[str, dict[str, bytes]]] = {}
        self._last_tried = ""

    async def run(self, deliver: Deliver) -> None:
        tls = await in_thread(tls_context, self._target)
        will = self._topic("available"), OFFLINE.encode()
        async with (
            connect(self._target, tls, self._client_id, will) as broker,
            asyncio.TaskGroup() as group,
        ):
            # A broker that has restarted may have forgotten everything.
            self._published.clear()
            group.create_task(self._listen(broker))
            await self._refresh(broker)
            group.create_task(self._keep_refreshing(broker))
            await deliver(partial(self._send, broker))

    async def test(self) -> str:
        """MQTT 3.1.1 acknowledges even what an access list forbids, so it listens for an echo."""
        id = uuid.uuid4().hex
        where = self._topic("test")
        origin = self._target.origin
        message = encode(trial_json(id, time.time()))
        tls = await in_thread(tls_context, self._target)
        async with connect(self._target, tls, f"driftline{id[:14]}") as broker:
            await broker.subscribe(where)
            await broker.publish(where, message)
            with suppress(TimeoutError):
                async with asyncio.timeout(_ECHO_S):
                    while (await broker.receive()).payload != message:
                        pass
                    return f"{origin} passed a test message on, under {where}."
        raise DeliveryError(
            f"{origin} took a test message but did not pass it on. "
            f"Let this user read and write {self._topic()}/#."
        )

    async def withdraw(self) -> None:
        if owned := await in_thread(self._stored.retained_topics, self._name):
            tls = await in_thread(tls_context, self._target)
            async with connect(self._target, tls, self._client_id) as broker:
                await _clear(broker, owned)

    async def _send(self, broker: Broker, entry: OutboxEntry, snapshot: bytes | None) -> None:
        event = entry.event
        # A broker hangs up on a message over its size limit, so a second try has no picture.
        is_retry = self._last_tried == event.id
        self._last_tried = event.id
        # Nobody would clear the picture of a camera that is gone.
        is_shown = (event.camera, SNAPSHOT) in self._entries
        if snapshot and is_shown and not is_retry:
            # First, so that an automation which the event sets off finds its picture.
            await broker.publish(self._topic(event.camera, *SNAPSHOT.path), snapshot, retain=True)
        data = alert_json(event, self._site.now, notify=entry.notify)
        await broker.publish(self._topic("events"), encode(data))
        if self._target.home_assistant:
            typed = encode({"event_type": event.kind.value} | data)
            await broker.publish(self._topic(event.camera, *EVENT.path), typed)

    async def _listen(self, broker: Broker) -> NoReturn:
        """Also the first to notice a lost connection."""
        if self._target.home_assistant:
            await broker.subscribe(home_assistant.birth_topic(self._target))
        commands = self._topic(*ARM_COMMAND)
        if self._target.arming_switch:
            await broker.subscribe(commands)
        while True:
            message = await broker.receive()
            if message.topic.value != commands:
                if message.payload == ONLINE.encode():
                    self._published.clear()
            # A retained command is old, and at each connection would undo any later change.
            elif not message.retain:
                await self._obey(message.payload)

    async def _obey(self, command: bytes) -> None:
        word = command.decode(errors="replace").strip().upper()
        if word in (ON, OFF):
            try:
                await self._site.change(lambda site: site.with_arming(word == ON, time.time()))
            except StorageError as error:
                log.error("The arming switch stays as it was. %s", error)
        elif word:
            log.warning("Destination %r: an arming command must be ON or OFF.", self._name)

    async def _keep_refreshing(self, broker: Broker) -> NoReturn:
        while True:
            await asyncio.sleep(_REFRESH_S)
            await self._refresh(broker)

    async def _refresh(self, broker: Broker) -> None:
        wanted, unsure = self._wanted()
        # Without the database, readings stay current and only the tidying waits.
        with suppress(StorageError):
            await self._tidy(broker, set(wanted), unsure)
        self._published = {key: self._published[key] for key in wanted.keys() & self._published}
        for where, payload in wanted.items():
            if payload is not None and self._published.get(where) != payload:
                self._published[where] = payload
                await broker.publish(where, payload, retain=True)

    async def _tidy(self, broker: Broker, wanted: set[str], unsure: tuple[str, ...]) -> None:
        """Clear what is no longer wanted, and note what is before it is published."""
        if self._owned is None:
            self._owned = await in_thread(self._stored.retained_topics, self._name)
        stale = {where for where in self._owned - wanted if not any(u in where for u in unsure)}
        await _clear(broker, stale)
        if (owned := (self._owned | wanted) - stale) != self._owned:
            await in_thread(self._stored.note_retained_topics, self._name, owned)
            self._owned = owned

    def _wanted(self) -> tuple[Messages, tuple[str, ...]]:
        """Also the marks of the topics of those cameras that cannot list their readings now."""
        messages: Messages = {}
        entries = {}
        unsure: list[str] = []
        for camera, report in self._cameras().items():
            if not self._rules.covers(camera):
                continue
            if not report.complete:
                unsure += f"{self._topic(camera)}/", home_assistant.device_id(self._target, camera)
            for reading, value in report.values.items():
                if self._takes(reading):
                    key = camera, reading
                    where, announced = entries[key] = self._entries.get(key) or self._entry(*key)
                    messages |= announced
                    messages[where] = None if value is None else value.encode()
        self._entries = entries
        if self._target.arming_switch:
            if self._target.home_assistant:
                messages |= home_assistant.arming_announcement(self._target)
            messages[self._topic(ARMED)] = (ON if self._site.now.armed else OFF).encode()
        # Last, so that nobody takes an old reading for a current one.
        messages[self._topic("available")] = ONLINE.encode()
        return messages, tuple(unsure)

    def _takes(self, reading: Reading) -> bool:
        if reading.quantity is Quantity.CONFIRMED:
            return self._rules.confirmed_only
        return reading != SNAPSHOT or self._target.snapshots

    def _entry(self, camera: str, reading: Reading) -> tuple[str, dict[str, bytes]]:
        announced = {}
        if self._target.home_assistant:
            announced = home_assistant.announcements(
                self._target, camera, reading, confirmed_only=self._rules.confirmed_only
            )
        return self._topic(camera, *reading.path), announced


async def _clear(broker: Broker, topics: set[str]) -> None:
    # Entities go first, so that none is sent an empty state.
    for where in sorted(topics, key=lambda each: not each.endswith("/config")):
        await broker.publish(where, b"", retain=True)
