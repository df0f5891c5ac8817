"""A sender's way to a person's phone."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from driftline.alerts.live_settings import LiveSettings
from driftline.alerts.messages import event_message, summary_message
from driftline.alerts.sender import Deliver
from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import Recipient
from driftline.domain.errors import SourceError
from driftline.domain.events import Event
from driftline.media.boxed_picture import boxed_picture, trial_picture
from driftline.outputs.delivery import unreachable
from driftline.outputs.phone import Message, send_message, takes_pictures
from driftline.storage.outbox import OutboxEntry

_LONGEST_EXCHANGE_S = 90.0
"""Apprise limits each wait, but a reply can trickle for ever. A message is up to four requests."""


class PhoneLink:
    stays_connected = False

    def __init__(self, target: Recipient, site: LiveSettings) -> None:
        self._target = target
        self._site = site
        self._is_pictured = target.snapshots and takes_pictures(target)

    async def run(self, deliver: Deliver) -> None:
        await deliver(self._send, self._send_summary)

    async def test(self) -> str:
        jpeg = await in_thread(trial_picture) if self._is_pictured else None
        text = "Alerts will arrive like this one."
        message = Message("A test from Driftline", text, self._site.now.link(), jpeg)
        taken = f"{self._target.title} took a test message"
        if await self._post(message):
            return f"{taken} with a picture."
        if jpeg:
            return f"{taken}, but refused its picture. Let it take attachments."
        return f"{taken}."

    async def withdraw(self) -> None:
        """What a person has been sent is theirs."""

    async def _send(self, entry: OutboxEntry, snapshot: bytes | None) -> None:
        message = event_message(entry.event, self._site.now, time.time())
        if snapshot and self._is_pictured:
            with suppress(SourceError):
                jpeg = await in_thread(boxed_picture, snapshot, entry.event.box)
                message = replace(message, jpeg=jpeg)
        await self._post(message)

    async def _send_summary(self, events: Sequence[Event]) -> None:
        await self._post(summary_message(events, self._site.now))

    async def _post(self, message: Message) -> bool:
        try:
            async with asyncio.timeout(_LONGEST_EXCHANGE_S):
                return await in_thread(send_message, self._target, message)
        except TimeoutError as error:
            raise unreachable(self._target, error) from None
